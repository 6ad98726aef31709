# The read tier: asking again does no harm.
name: payments.list_refunds
description: List the refunds of a charge.
summary: "List the refunds of {{ args.charge }}"
owner: payments team
effect: read
arguments:
  type: object
  required: [charge]
  properties:
    charge: {type: string, description: The charge's id.}
http:
  base_url: ${PAYMENTS_URL}
  headers: {Authorization: "Bearer ${PAYMENTS_KEY}"}
call:
  method: GET
  path: /v1/refunds
  query: {charge: "{{ args.charge }}"}
  timeout: 5s
sandbox:
  http:
    base_url: ${PAYMENTS_SANDBOX_URL}
    headers: {Authorization: "Bearer ${PAYMENTS_SANDBOX_KEY}"}
  arguments: {charge: "ch_{{ drill.id }}"}
