# Also the compensation of a refund.
name: payments.charge
description: Charge the customer.
summary: "Charge {{ args.amount | money('usd') }}"
owner: payments team
effect: financial
arguments:
  type: object
  required: [amount]
  properties:
    amount: {type: integer, minimum: 1, description: In cents.}
    reverses: {type: string, description: The refund that this charge offsets.}
amount: args.amount
currency: usd
http:
  base_url: ${PAYMENTS_URL}
  headers: {Authorization: "Bearer ${PAYMENTS_KEY}"}
call:
  method: POST
  path: /v1/charges
  form:
    amount: "{{ args.amount }}"
    reverses: "{{ args.reverses }}"
    metadata: {operation: "{{ operation.tag }}"}
  timeout: 5s
  object_id: response.json.id
  order: response.json.sequence
  outcomes:
    - {status: 200, when: "response.json.status == 'succeeded'", is: succeeded}
    - {status: 200, when: "response.json.status == 'pending'", is: accepted}
    - {status: 200, when: "response.json.status == 'failed'", is: failed}
idempotency: {header: Idempotency-Key, window: 24h}
lookup:
  method: GET
  path: /v1/charges
  query: {"metadata[operation]": "{{ operation.tag }}"}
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
  path: /v1/charges/{{ object_id }}
  order: item.sequence
statement:
  path: /v1/charges
  query: {from: "{{ period.start }}", to: "{{ period.end }}", limit: 100}
  items: response.json.data
  tag: item.metadata.operation
  more: response.json.has_more
  next: {starting_after: "{{ response.json.data[-1].id }}"}
  outcomes: *states
  settle: 3s
approval: {when: "args.amount > 10000", approvers: 1, decide_within: 24h, valid_for: 1h}
sandbox:
  http:
    base_url: ${PAYMENTS_SANDBOX_URL}
    headers: {Authorization: "Bearer ${PAYMENTS_SANDBOX_KEY}"}
  arguments: {amount: 100}
  ledger:
    path: /sandbox/ledger
    items: response.json
    match: item.metadata.operation == operation.tag and item.status != 'failed'
    more: false
    settle: 0
