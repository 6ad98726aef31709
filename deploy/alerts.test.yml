# `promtool test rules deploy/alerts.test.yml`. Two web processes are scraped, a and b.
rule_files: [alerts.yml]
evaluation_interval: 1m
tests:
  - name: healthy
    interval: 1m
    input_series:
      - {series: 'oncely_alive{job="oncely",part="worker"}', values: 1+0x70}
      - {series: 'oncely_alive{job="oncely",part="beat"}', values: 1+0x70}
      - {series: 'oncely_moves_total{job="oncely",tenant="default",tool="pay",source="ready",state="dispatching",instance="a"}', values: 0+100x70}
      - {series: 'oncely_moves_total{job="oncely",tenant="default",tool="pay",source="ready",state="dispatching",instance="b"}', values: 0+100x70}
      - {series: 'oncely_moves_total{job="oncely",tenant="default",tool="pay",source="dispatching",state="outcome_unknown",instance="a"}', values: 0+4x70}
      - {series: 'oncely_moves_total{job="oncely",tenant="default",tool="pay",source="dispatching",state="outcome_unknown",instance="b"}', values: 0+4x70}
      - {series: 'oncely_queue_lag_seconds{job="oncely",tenant="default",tool="pay",work="send"}', values: 2+0x70}
      - {series: 'oncely_cases_overdue{job="oncely",tenant="default",tool="pay",priority="urgent"}', values: 0+0x70}
      - {series: 'oncely_operations{job="oncely",tenant="default",tool="pay",state="manual_review",reason="unverifiable"}', values: 1+0x70}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples: []
  - name: nothing is scraped
    interval: 1m
    input_series:
      - {series: 'up{job="oncely"}', values: 0+0x70}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 5m
        exp_samples:
          - {labels: '{alertname="OncelyUnreachable"}', value: 1}
  - name: a dead worker is not also a dead beat
    interval: 1m
    input_series:
      - {series: 'oncely_alive{job="oncely",part="worker"}', values: 0+0x70}
      - {series: 'oncely_alive{job="oncely",part="beat"}', values: 0+0x70}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 5m
        exp_samples:
          - {labels: '{alertname="OncelyWorkerSilent"}', value: 1}
  - name: a dead beat
    interval: 1m
    input_series:
      - {series: 'oncely_alive{job="oncely",part="worker"}', values: 1+0x70}
      - {series: 'oncely_alive{job="oncely",part="beat"}', values: 0+0x70}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 5m
        exp_samples:
          - {labels: '{alertname="OncelyBeatSilent"}', value: 1}
  - name: a paused tool's sends may wait
    interval: 1m
    input_series:
      - {series: 'oncely_alive{job="oncely",part="worker"}', values: 1+0x70}
      - {series: 'oncely_alive{job="oncely",part="beat"}', values: 1+0x70}
      - {series: 'oncely_paused{job="oncely",tenant="default",tool="pay",instance="a"}', values: 1+0x70}
      - {series: 'oncely_paused{job="oncely",tenant="default",tool="pay",instance="b"}', values: 1+0x70}
      - {series: 'oncely_queue_lag_seconds{job="oncely",tenant="default",tool="pay",work="send",instance="a"}', values: 900+0x70}
      - {series: 'oncely_queue_lag_seconds{job="oncely",tenant="default",tool="pay",work="send",instance="b"}', values: 900+0x70}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 65m
        exp_samples:
          - {labels: '{alertname="OncelyPaused"}', value: 1}
  - name: each trouble fires once, however many processes report it
    interval: 1m
    input_series:
      - {series: 'oncely_alive{job="oncely",part="worker"}', values: 1+0x70}
      - {series: 'oncely_alive{job="oncely",part="beat"}', values: 1+0x70}
      - {series: 'oncely_moves_total{job="oncely",tenant="default",tool="pay",source="ready",state="dispatching",instance="a"}', values: 0+100x70}
      - {series: 'oncely_moves_total{job="oncely",tenant="default",tool="pay",source="ready",state="dispatching",instance="b"}', values: 0+100x70}
      - {series: 'oncely_moves_total{job="oncely",tenant="default",tool="pay",source="dispatching",state="outcome_unknown",instance="a"}', values: 0+10x70}
      - {series: 'oncely_moves_total{job="oncely",tenant="default",tool="pay",source="dispatching",state="outcome_unknown",instance="b"}', values: 0+10x70}
      - {series: 'oncely_queue_lag_seconds{job="oncely",tenant="default",tool="pay",work="check",instance="a"}', values: 900+0x70}
      - {series: 'oncely_queue_lag_seconds{job="oncely",tenant="default",tool="pay",work="check",instance="b"}', values: 900+0x70}
      - {series: 'oncely_operations{job="oncely",tenant="default",tool="pay",state="manual_review",reason="duplicate_effect",instance="a"}', values: 1+0x70}
      - {series: 'oncely_operations{job="oncely",tenant="default",tool="pay",state="manual_review",reason="duplicate_effect",instance="b"}', values: 1+0x70}
      - {series: 'oncely_audit_lag_seconds{job="oncely",reader="checkpoints"}', values: 4000+0x70}
      - {series: 'oncely_destinations_failing{job="oncely",kind="callbacks"}', values: 1+0x70}
      - {series: 'oncely_incident_open{job="oncely",tenant="default",tool="pay",kind="lookup_distrusted"}', values: 1+0x70}
      - {series: 'oncely_incident_open{job="oncely",tenant="default",tool="pay",kind="credentials_refused"}', values: 1+0x70}
      - {series: 'oncely_incident_open{job="oncely",tenant="default",tool="pay",kind="circuit_open"}', values: 1+0x70}
      - {series: 'oncely_incident_open{job="oncely",tenant="default",tool="pay",kind="processing_failed"}', values: 1+0x70}
      - {series: 'oncely_oldest_operation_seconds{job="oncely",tenant="default",tool="pay",state="compensating"}', values: 20000+0x70}
      - {series: 'oncely_oldest_operation_seconds{job="oncely",tenant="default",tool="pay",state="awaiting_approval"}', values: 20000+0x70}
      - {series: 'oncely_cases_overdue{job="oncely",tenant="default",tool="pay",priority="urgent"}', values: 1+0x70}
      - {series: 'oncely_statement_differences{job="oncely",tenant="default",tool="pay",kind="untagged"}', values: 1+0x70}
      - {series: 'oncely_statement_overdue_seconds{job="oncely",tenant="default",tool="pay"}', values: 20000+0x70}
      - {series: 'oncely_cases_overdue{job="oncely",tenant="default",tool="pay",priority="low"}', values: 1+0x70}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="OncelyDoubtRising"}', value: 1}
          - {labels: '{alertname="OncelyQueueLagging"}', value: 1}
          - {labels: '{alertname="OncelyGuaranteeBroken"}', value: 1}
          - {labels: '{alertname="OncelyAuditLagging"}', value: 1}
          - {labels: '{alertname="OncelyDeliveriesFailing"}', value: 1}
          - {labels: '{alertname="OncelyLookupDistrusted"}', value: 1}
          - {labels: '{alertname="OncelyCredentialsRefused"}', value: 1}
          - {labels: '{alertname="OncelyCircuitOpen"}', value: 1}
          - {labels: '{alertname="OncelyCallStuck"}', value: 1}
          - {labels: '{alertname="OncelyCompensationStuck"}', value: 1}
          - {labels: '{alertname="OncelyApprovalWaiting"}', value: 1}
          - {labels: '{alertname="OncelyUrgentCaseOverdue"}', value: 1}
          - {labels: '{alertname="OncelyCaseOverdue"}', value: 1}
          - {labels: '{alertname="OncelyStatementDiffers"}', value: 1}
          - {labels: '{alertname="OncelyBooksNotClosed"}', value: 1}
