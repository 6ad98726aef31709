name: stripe.refund
description: Refund part or all of a Stripe charge. A refund cannot be taken back.
summary: "Refund {{ args.amount | money(args.currency) }} of {{ args.charge }}"
effect: financial
arguments:
  type: object
  required: [charge, amount]
  properties:
    charge:
      type: string
      pattern: ^(ch|py)_\w+$
      description: The charge's id. A payment intent names it as latest_charge.
    amount:
      type: integer
      minimum: 1
      description: In the currency's smallest unit, such as cents.
    currency:
      type: string
      pattern: "^[A-Za-z]{3}$"
      description: The charge's, such as usd. Always state it, or a limit on amounts stops the refund.
    reason: {type: string, enum: [duplicate, fraudulent, requested_by_customer]}
amount: args.amount
currency: args.currency
target: "stripe:{{ args.charge }}"
duplicates: {same: [charge, amount], within: 24h, then: refuse}
approval: {when: true}

include: _stripe.yaml
call:
  method: POST
  path: /v1/refunds
  form:
    charge: "{{ args.charge }}"
    amount: "{{ args.amount }}"
    reason: "{{ args.reason }}"
    metadata: {oncely_operation: "{{ operation.tag }}"}
  timeout: 30s
  object_id: response.json.id
  outcomes:
    - {status: 200, when: "response.json.status == 'succeeded'", is: succeeded}
    - {status: 200, when: "response.json.status in ['pending', 'requires_action']", is: accepted}
    - {status: 200, when: "response.json.status in ['failed', 'canceled']", is: failed}
    # Stripe replays a 500 under the same key and may finish the work later, so finding nothing
    # proves nothing. The same holds for a 409, which needs no rule.
    - {status: [424, 500], is: unknown, cause: in_progress}
    - {status: 400, when: "'idempotency_error' in response.text", is: unknown, cause: in_progress}
    - {status: [400, 402], when: "response.headers.get('stripe-should-retry') == 'true'", is: retry}
# Stripe refunds in the charge's currency, whatever the agent says that it is.
precondition:
  when: args.currency is defined
  path: "/v1/charges/{{ args.charge }}"
  require: args.currency | lower == response.json.currency
  show: {currency: "{{ response.json.currency }}"}
idempotency: {header: Idempotency-Key, window: 24h}

lookup:
  path: /v1/refunds
  query: {charge: "{{ args.charge }}", limit: 100}
  items: response.json.data
  match: item.metadata.oncely_operation == operation.tag
  more: response.json.has_more
  next: {starting_after: "{{ response.json.data[-1].id }}"}
  outcomes:
    - {when: "item.status == 'succeeded'", is: succeeded}
    - {when: "item.status in ['pending', 'requires_action']", is: accepted}
    - {when: "item.status in ['failed', 'canceled']", is: failed}
  settle: 2m
status:
  path: "/v1/refunds/{{ object_id }}"
statement:
  # Newest first, back to the start of the period.
  path: /v1/refunds
  query: {limit: 100}
  items: response.json.data
  when: item.created >= period.start
  tag: item.metadata.oncely_operation
  more: response.json.has_more and response.json.data[-1].created >= period.start
  next: {starting_after: "{{ response.json.data[-1].id }}"}
webhook:
  style: stripe
  secret: "${STRIPE_REFUND_WEBHOOK_SECRET}"
  when: event.data.object.object == 'refund'
  tag: item.metadata.oncely_operation
# A customer who is asked for bank details has 45 days, and the transfer then takes some more.
reconcile: {pending: 60d, max_delay: 1h}
# A bank can return a refund that had succeeded. It then fails, or waits for the customer again.
recheck: [1d, 7d, 14d, 30d, 45d]

recovery:
  large_amount: {usd: 100000, eur: 100000, gbp: 100000}
  dashboard: "https://dashboard.stripe.com/payments/{{ args.charge }}"
runbook: >-
  Open the payment and look for a refund whose metadata oncely_operation is this operation's tag.
  If it is there, go by its status. If it is not and Stripe answered 500, the refund may still
  appear: ask Stripe support, quoting the request id, before marking it failed. A refund that
  went back to requires_action was returned by the bank, and still pays out if the customer gives
  new details within 45 days: cancel it at Stripe before refunding in another way.
