name: stripe.payment_intent
description: Charge a saved card while its holder is away, by creating and confirming a payment intent.
summary: "Charge {{ args.amount | money(args.currency) }} to {{ args.customer }}"
effect: financial
arguments:
  type: object
  required: [customer, payment_method, amount, currency]
  properties:
    customer: {type: string, pattern: ^cus_\w+$}
    payment_method: {type: string, pattern: ^(pm|card)_\w+$, description: A card of that customer.}
    amount:
      type: integer
      minimum: 1
      description: In the currency's smallest unit, such as cents.
    currency: {type: string, pattern: "^[a-z]{3}$", description: "In lower case, such as usd."}
    description: {type: string, maxLength: 1000}
immaterial: [description]
sensitive_result: [client_secret, error.payment_intent.client_secret]
amount: args.amount
currency: args.currency
duplicates: {same: [customer, amount, currency], within: 24h, then: refuse}
approval: {when: true}

include: _stripe.yaml
call:
  method: POST
  path: /v1/payment_intents
  form:
    customer: "{{ args.customer }}"
    payment_method: "{{ args.payment_method }}"
    payment_method_types: [card]
    amount: "{{ args.amount }}"
    currency: "{{ args.currency }}"
    description: "{{ args.description }}"
    confirm: true
    off_session: true
    metadata: {oncely_operation: "{{ operation.tag }}"}
  timeout: 60s
  object_id: response.json.id
  outcomes:
    - {status: 200, when: "response.json.status == 'succeeded'", is: succeeded}
    - {status: 200, when: "response.json.status in ['processing', 'requires_action']", is: accepted}
    - {status: 200, when: "response.json.status in ['requires_payment_method', 'canceled']", is: failed}
    # Stripe replays a 500 under the same key and may finish the work later, so finding nothing
    # proves nothing. The same holds for a 409, which needs no rule.
    - {status: [424, 500], is: unknown, cause: in_progress}
    - {status: 400, when: "'idempotency_error' in response.text", is: unknown, cause: in_progress}
    - {status: [400, 402], when: "response.headers.get('stripe-should-retry') == 'true'", is: retry}
idempotency: {header: Idempotency-Key, window: 24h}

lookup:
  # Newest first, back to an hour before the operation. Search would lag.
  path: /v1/payment_intents
  query: {limit: 100}
  items: response.json.data
  match: item.metadata.oncely_operation == operation.tag
  more: response.json.has_more and response.json.data[-1].created > operation.created_epoch - 3600
  next: {starting_after: "{{ response.json.data[-1].id }}"}
  outcomes:
    - {when: "item.status == 'succeeded'", is: succeeded}
    - {when: "item.status in ['processing', 'requires_action']", is: accepted}
    # A declined intent stays listed, and has moved no money.
    - {when: "item.status == 'requires_payment_method' and item.last_payment_error", is: failed}
    - {when: "item.status == 'canceled'", is: failed}
  settle: 2m
status:
  path: "/v1/payment_intents/{{ object_id }}"
statement:
  # Newest first, back to the start of the period.
  path: /v1/payment_intents
  query: {limit: 100}
  items: response.json.data
  when: item.created >= period.start
  tag: item.metadata.oncely_operation
  more: response.json.has_more and response.json.data[-1].created >= period.start
  next: {starting_after: "{{ response.json.data[-1].id }}"}
webhook:
  style: stripe
  secret: "${STRIPE_PAYMENT_WEBHOOK_SECRET}"
  when: event.data.object.object == 'payment_intent'
  tag: item.metadata.oncely_operation

compensation:
  tool: stripe.refund
  arguments:
    charge: "{{ result.latest_charge }}"
    amount: "{{ args.amount }}"
    currency: "{{ args.currency }}"
  residual: The customer sees the charge and the refund, and Stripe keeps its fee.
recovery:
  large_amount: {usd: 100000, eur: 100000, gbp: 100000}
  dashboard: "https://dashboard.stripe.com/customers/{{ args.customer }}"
runbook: >-
  Among the customer's payments, look for one whose metadata oncely_operation is this operation's
  tag. If it is there, go by its status; one that waits for the customer can be cancelled there.
  If it is not and Stripe answered 500, the charge may still appear: ask Stripe support, quoting
  the request id, before marking it failed.
