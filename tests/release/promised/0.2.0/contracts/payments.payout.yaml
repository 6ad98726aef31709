# A bulk call. Recipients whose names start with "closed" are not paid, which makes it partial.
name: payments.payout
description: Pay out the balances of several accounts.
summary: "Pay out to {{ args.recipients | length }} accounts"
owner: payments team
effect: financial
arguments:
  type: object
  required: [recipients]
  properties:
    recipients: {type: array, minItems: 1, items: {type: string}}
http:
  base_url: ${PAYMENTS_URL}
  headers: {Authorization: "Bearer ${PAYMENTS_KEY}"}
call:
  method: POST
  path: /v1/payouts
  json:
    recipients: "{{ args.recipients }}"
    metadata: {operation: "{{ operation.tag }}"}
  timeout: 5s
  object_id: response.json.id
  done: response.json.paid
  not_done: response.json.unpaid
  outcomes:
    - {status: 200, when: "response.json.status == 'succeeded'", is: succeeded}
    - {status: 200, when: "response.json.status == 'partial'", is: partial}
    - {status: 200, when: "response.json.status == 'failed'", is: failed}
idempotency: {header: Idempotency-Key, window: 24h}
approval: {when: "args.recipients | length > 10"}
sandbox:
  http:
    base_url: ${PAYMENTS_SANDBOX_URL}
    headers: {Authorization: "Bearer ${PAYMENTS_SANDBOX_KEY}"}
  arguments: {recipients: ["acct_{{ drill.id }}"]}
  ledger:
    path: /sandbox/ledger
    items: response.json
    match: item.metadata.operation == operation.tag and item.status != 'failed'
    more: false
    settle: 0
