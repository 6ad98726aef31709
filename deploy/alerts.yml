# Prometheus alert rules. Each has a runbook under its name in docs/monitoring.md.
# Every web process reports the whole installation, so each rule first merges them with `max`.
groups:
  - name: oncely-service
    rules:
      - alert: OncelyUnreachable
        expr: absent(oncely_alive)
        for: 2m
        labels: {severity: page}
        annotations:
          summary: No Oncely web process is giving metrics; it or its database is down.
      - alert: OncelyWorkerSilent
        expr: max by (job) (oncely_alive{part="worker"}) == 0
        for: 1m
        labels: {severity: page}
        annotations:
          summary: No worker is running, so nothing is sent or checked.
      - alert: OncelyBeatSilent
        expr: >
          max by (job) (oncely_alive{part="beat"}) == 0
          and max by (job) (oncely_alive{part="worker"}) == 1
        for: 2m
        labels: {severity: page}
        annotations:
          summary: Periodic work is not running; beat or Redis is down.
      - alert: OncelyQueueLagging
        expr: >
          max by (job, tenant, tool, work) (oncely_queue_lag_seconds) > 300
          unless on (job, tenant, tool, work)
          (oncely_queue_lag_seconds{work="send"} and on (job, tenant, tool) oncely_paused == 1)
        for: 5m
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.tool }}: due work ({{ $labels.work }}) has waited over 5 minutes."
      - alert: OncelyAuditLagging
        expr: max by (job, reader) (oncely_audit_lag_seconds) > 1800
        for: 10m
        labels: {severity: ticket}
        annotations:
          summary: "The {{ $labels.reader }} are over 30 minutes behind the audit events."
      - alert: OncelyDeliveriesFailing
        expr: max by (job, kind) (oncely_destinations_failing) > 0
        for: 15m
        labels: {severity: ticket}
        annotations:
          summary: "Some {{ $labels.kind }} are not getting through."

  - name: oncely-tools
    rules:
      - alert: OncelyGuaranteeBroken
        expr: >
          max by (job, tenant, tool, reason) (oncely_operations{state="manual_review",
          reason=~"duplicate_effect|conflicting_evidence|effect_missing|late_effect|unexpected_object"}) > 0
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.tool }}: the provider contradicts its contract ({{ $labels.reason }})."
      - alert: OncelyLookupDistrusted
        expr: max by (job, tenant, tool) (oncely_incident_open{kind=~"lookup_distrusted|key_withdrawn"}) > 0
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.tool }}: its lookup or key was seen to be wrong, and is withdrawn."
      - alert: OncelyCredentialsRefused
        expr: max by (job, tenant, tool) (oncely_incident_open{kind="credentials_refused"}) > 0
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.tool }}: the provider refuses Oncely's credentials."
      - alert: OncelyCircuitOpen
        expr: max by (job, tenant, tool) (oncely_incident_open{kind="circuit_open"}) > 0
        for: 5m
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.tool }}: calls keep failing, so sends are held back."
      - alert: OncelyCallStuck
        expr: max by (job, tenant, tool) (oncely_incident_open{kind="processing_failed"}) > 0
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.tool }}: Oncely keeps failing on a call, and can open no case."
      - alert: OncelyDoubtRising
        expr: >
          sum by (job, tenant, tool) (max without (instance, pod)
            (increase(oncely_moves_total{source="dispatching", state="outcome_unknown"}[15m])))
          > 2 + 0.05 * sum by (job, tenant, tool) (max without (instance, pod)
            (increase(oncely_moves_total{state="dispatching"}[15m])))
        for: 5m
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.tool }}: over 5% of attempts end in doubt."
      - alert: OncelyCompensationStuck
        expr: >
          max by (job, tenant, tool)
          (oncely_oldest_operation_seconds{state=~"compensation_pending|compensating"}) > 1800
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.tool }}: a compensation has been under way for over 30 minutes."
      - alert: OncelyPaused
        expr: max by (job, tenant) (oncely_paused) == 1
        for: 1h
        labels: {severity: ticket}
        annotations:
          summary: "Sends have been paused in tenant {{ $labels.tenant }} for an hour."

  - name: oncely-people
    rules:
      - alert: OncelyUrgentCaseOverdue
        expr: max by (job, tenant, tool) (oncely_cases_overdue{priority="urgent"}) > 0
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.tool }}: an urgent case is past its service target."
      - alert: OncelyCaseOverdue
        expr: max by (job, tenant, tool) (oncely_cases_overdue{priority!="urgent"}) > 0
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.tool }}: a case is past its service target."
      - alert: OncelyStatementDiffers
        expr: max by (job, tenant, tool) (oncely_statement_differences) > 0
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.tool }}: the provider's statement differs from Oncely's records."
      - alert: OncelyBooksNotClosed
        expr: max by (job, tenant, tool) (oncely_statement_overdue_seconds) > 10800
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.tool }}: a complete statement is over 3 hours late."
      - alert: OncelyApprovalWaiting
        expr: >
          max by (job, tenant, tool)
          (oncely_oldest_operation_seconds{state="awaiting_approval"}) > 14400
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.tool }}: an approval has waited for over 4 hours."
