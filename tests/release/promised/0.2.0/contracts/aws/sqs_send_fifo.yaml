name: aws.sqs_send_fifo
description: Send one message to an SQS FIFO queue. A message cannot be taken back.
summary: "Send a message to {{ args.queue_url.split('/')[-1] }}, group {{ args.group_id }}"
effect: write
arguments:
  type: object
  required: [queue_url, group_id, body]
  properties:
    # A standard queue would not deduplicate.
    queue_url: {type: string, pattern: '^https?://\S+\.fifo$', description: A FIFO queue's URL.}
    group_id: {type: string, pattern: "^[!-~]{1,128}$", description: Order is kept within a group.}
    body: {type: string, minLength: 1}
# A later message must not overtake one that is in doubt.
target: "sqs:{{ args.queue_url.split('/')[-2:] | join('/') }}:{{ args.group_id }}"
duplicates: {same: [queue_url, group_id, body], within: 5m, then: refuse}

include: _aws.yaml
aws: {service: sqs}
call:
  action: SendMessage
  parameters:
    QueueUrl: "{{ args.queue_url }}"
    MessageGroupId: "{{ args.group_id }}"
    MessageBody: "{{ args.body }}"
    MessageAttributes:
      oncely-operation: {DataType: String, StringValue: "{{ operation.tag }}"}
  timeout: 10s
  object_id: response.json.MessageId
  outcomes:
    - {status: 200, when: response.json.MessageId, is: succeeded}
idempotency: {field: MessageDeduplicationId, window: 5m, margin: 1m}
# All resends must fit in the window.
retry: {attempts: 8, max_delay: 30s, deadline: 2m}
reconcile: {max_delay: 15s, deadline: 2m}

# There is no lookup: reading a queue takes messages from its consumers.
recovery:
  dashboard: https://console.aws.amazon.com/sqs/v3/home#/queues
runbook: >-
  Ask the queue's consumers whether they got a message whose attribute oncely-operation is this
  operation's tag. SQS stops deduplicating after five minutes, so a resend now may deliver it twice.
