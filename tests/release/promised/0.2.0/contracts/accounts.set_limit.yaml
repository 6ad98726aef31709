# A versioned target: the approval covers the account as the approver saw it.
name: accounts.set_limit
description: Set an account's spending limit.
summary: "Set the limit of {{ args.account }} to {{ args.limit }} cents"
owner: risk team
effect: permission
arguments:
  type: object
  required: [account, limit]
  properties:
    account: {type: string}
    limit: {type: integer, minimum: 0, description: In cents.}
target: "{{ args.account }}"
http:
  base_url: ${PAYMENTS_URL}
  headers: {Authorization: "Bearer ${PAYMENTS_KEY}"}
precondition:
  method: GET
  path: /v1/accounts/{{ args.account }}
  require: response.json.status == 'active'
  version: response.headers.etag
  show: {current_limit: "{{ response.json.limit }}"}
  if_match: true
call:
  method: POST
  path: /v1/accounts/{{ args.account }}
  json:
    limit: "{{ args.limit }}"
    metadata: {operation: "{{ operation.tag }}"}
  timeout: 5s
  object_id: response.json.id
idempotency: {header: Idempotency-Key, window: 24h}
sandbox:
  http:
    base_url: ${PAYMENTS_SANDBOX_URL}
    headers: {Authorization: "Bearer ${PAYMENTS_SANDBOX_KEY}"}
  arguments: {account: "acct_{{ drill.id }}", limit: 100}
  ledger:
    path: /sandbox/ledger
    items: response.json
    match: item.metadata.operation == operation.tag and item.status != 'failed'
    more: false
    settle: 0
