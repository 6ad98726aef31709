# The unverifiable tier: no key and no lookup, so a doubtful call goes to a person.
name: payments.refund_unverifiable
description: Refund a charge at a provider that cannot be asked what it did.
summary: "Refund {{ args.amount | money('usd') }} of {{ args.charge }}"
owner: payments team
runbook: >
  Open the provider's ledger and search it for the operation's tag.
  If a refund carries it, mark the operation succeeded; if none does, send it again.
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
  outcomes:
    - {status: 200, when: "response.json.status == 'succeeded'", is: succeeded}
    - {status: 200, when: "response.json.status == 'pending'", is: accepted}
    - {status: 200, when: "response.json.status == 'failed'", is: failed}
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
