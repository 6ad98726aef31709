name: slack.delete_message
description: Delete a Slack message that this app posted, for good.
summary: "Delete message {{ args.ts }} in Slack channel {{ args.channel }}"
effect: destructive
arguments:
  type: object
  required: [channel, ts]
  properties:
    channel: {type: string, pattern: "^[CGD][A-Z0-9]+$", description: "The channel's id, not its name."}
    ts: {type: string, pattern: ^\d+\.\d+$}
    thread_ts: {type: string, pattern: ^\d+\.\d+$, description: Required if the message is a reply.}
target: "slack:{{ args.channel }}:{{ args.ts }}"

include: _slack.yaml
# Slack's Tier 3.
limits:
  rate: {count: 50, per: 1m}
# The message must be listed first, or its absence from the list would prove nothing.
precondition:
  path: &listing "/conversations.{{ 'replies' if args.thread_ts else 'history' }}"
  query: &only_this_message
    channel: "{{ args.channel }}"
    ts: "{{ args.thread_ts }}"
    oldest: "{{ args.ts }}"
    latest: "{{ args.ts }}"
    inclusive: true
  require: args.ts in response.json.messages | map(attribute='ts')
  show:
    text: "{{ response.json.messages | selectattr('ts', 'eq', args.ts) | map(attribute='text') | join }}"
call:
  method: POST
  path: /chat.delete
  json: {channel: "{{ args.channel }}", ts: "{{ args.ts }}"}
  timeout: 20s
  object_id: response.json.ts
  object: false
  outcomes:
    - {status: 200, when: response.json.ok, is: succeeded}
    # Errors come as 200 too. Slack says that fatal_error and internal_error may have had an
    # effect, so those, and any that is not named here, are unknown.
    - status: 200
      when: response.json.error in ['ratelimited', 'rate_limited']
      is: retry
      cause: rate_limited
    - {status: 200, when: "response.json.error == 'request_timeout'", is: retry}
    - status: 200
      when: >-
        response.json.error in ['not_authed', 'invalid_auth', 'account_inactive', 'token_expired',
          'token_revoked', 'missing_scope', 'not_allowed_token_type', 'access_denied',
          'accesslimited', 'ekm_access_denied', 'team_access_not_granted']
      is: failed
      cause: unauthorized
    - status: 200
      when: >-
        response.json.error in ['channel_not_found', 'message_not_found', 'cant_delete_message',
          'compliance_exports_prevent_deletion', 'no_permission']
        or response.json.error.startswith('invalid_')
      is: failed
    - {status: 200, is: unknown, cause: server_error}

lookup:
  path: *listing
  query: *only_this_message
  # A deleted message that has replies stays listed, as a tombstone.
  items: >-
    [{'ts': args.ts,
      'deleted': not response.json.messages | selectattr('ts', 'eq', args.ts)
        | map(attribute='subtype', default='') | reject('eq', 'tombstone')}]
  match: item.deleted
  more: false
  settle: 2m

recovery:
  dashboard: "https://slack.com/app_redirect?channel={{ args.channel }}"
runbook: If the message is gone, mark this succeeded. If it is there, sending again is harmless.
