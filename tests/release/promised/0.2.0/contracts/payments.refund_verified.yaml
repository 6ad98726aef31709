# The verified tier: no idempotency key, so a call is sent again only once a lookup proves it absent.
name: payments.refund_verified
description: Refund a charge at a provider that takes no idempotency key.
summary: "Refund {{ args.amount | money('usd') }} of {{ args.charge }}"
owner: payments team
effect: financial
arguments:
  type: object
  required: [charge, amount]
  properties:
    charge: {type: string, description: The charge's id.}
    amount: {type: integer, minimum: 1, description: In cents.}
    note: {type: string}
immaterial: [note]
amount: args.amount
currency: usd
http:
  base_url: ${PAYMENTS_URL}
  headers: {Authorization: "Bearer ${PAYMENTS_KEY}"}
call:
  method: POST
  path: /v1/refunds
  form:
    charge: "{{ args.charge }}"
    amount: "{{ args.amount }}"
    metadata: {operation: "{{ operation.tag }}"}
  timeout: 5s
  object_id: response.json.id
  order: response.json.sequence
  outcomes:
    - {status: 200, when: "response.json.status == 'succeeded'", is: succeeded}
    - {status: 200, when: "response.json.status == 'pending'", is: accepted}
    - {status: 200, when: "response.json.status == 'failed'", is: failed}
lookup:
  method: GET
  path: /v1/refunds
  query: {charge: "{{ args.charge }}"}
  items: response.json.data
  match: item.metadata.operation == operation.tag
  more: response.json.has_more
  next: {starting_after: "{{ response.json.data[-1].id }}"}
  order: item.sequence
  outcomes: &states
    - {when: "item.status == 'succeeded'", is: succeeded}
    - {when: "item.status == 'pending'", is: accepted}
    - {when: "item.status == 'failed'", is: failed}
  settle: 3s
status:
  method: GET
  path: /v1/refunds/{{ object_id }}
  order: item.sequence
statement:
  path: /v1/refunds
  query: {from: "{{ period.start }}", to: "{{ period.end }}", limit: 100}
  items: response.json.data
  tag: item.metadata.operation
  more: response.json.has_more
  next: {starting_after: "{{ response.json.data[-1].id }}"}
  outcomes: *states
  settle: 3s
approval: {when: "args.amount > 10000", approvers: 1, decide_within: 24h, valid_for: 1h}
compensation:
  tool: payments.charge
  arguments: {amount: "{{ args.amount }}", reverses: "{{ result.id }}"}
  residual: The customer sees both entries.
sandbox:
  http:
    base_url: ${PAYMENTS_SANDBOX_URL}
    headers: {Authorization: "Bearer ${PAYMENTS_SANDBOX_KEY}"}
  arguments: {charge: "ch_{{ drill.id }}", amount: 100}
  ledger:
    path: /sandbox/ledger
    items: response.json
    match: item.metadata.operation == operation.tag and item.status != 'failed'
    more: false
    settle: 0
