name: aws.ec2_run_instance
description: Launch one EC2 instance. It costs money until it is terminated.
summary: "Launch {{ args.name }}, a {{ args.instance_type }} from {{ args.image_id }}"
effect: financial
arguments:
  type: object
  required: [name, image_id, instance_type]
  properties:
    name: {type: string, minLength: 1, maxLength: 256, description: Its Name tag.}
    image_id: {type: string, pattern: "^ami-[0-9a-f]+$"}
    instance_type: {type: string, description: Such as t3.micro.}
    subnet_id: {type: string}
    security_group_ids: {type: array, items: {type: string}}
    key_name: {type: string}
duplicates: {same: [name], within: 1h, then: refuse}
approval: {when: true}

include: _aws.yaml
aws: {service: ec2}
call:
  action: RunInstances
  parameters:
    ImageId: "{{ args.image_id }}"
    InstanceType: "{{ args.instance_type }}"
    SubnetId: "{{ args.subnet_id }}"
    SecurityGroupIds: "{{ args.security_group_ids }}"
    KeyName: "{{ args.key_name }}"
    MinCount: 1
    MaxCount: 1
    TagSpecifications:
      - ResourceType: instance
        Tags:
          - {Key: Name, Value: "{{ args.name }}"}
          - {Key: oncely-operation, Value: "{{ operation.tag }}"}
  timeout: 60s
  object_id: response.json.Instances[0].InstanceId
  result: response.json.Instances[0]
  outcomes:
    - {status: 200, when: "response.json.Instances[0].InstanceId", is: succeeded}
# AWS states no lifetime for a token. This is how long it lists even a terminated instance.
idempotency: {field: ClientToken, window: 1h}

lookup:
  action: DescribeInstances
  parameters:
    Filters: [{Name: "tag:oncely-operation", Values: ["{{ operation.tag }}"]}]
  items: response.json.Reservations | map(attribute='Instances') | sum(start=[])
  match: operation.tag in item.Tags | selectattr('Key', 'eq', 'oncely-operation') | map(attribute='Value')
  more: response.json.get('NextToken', '') != ''
  next: {NextToken: "{{ response.json.NextToken }}"}
  # The list is eventually consistent, and drops terminated instances within about an hour.
  settle: 5m
  max_age: 30m

compensation:
  tool: aws.ec2_terminate_instance
  arguments: {instance_id: "{{ result.InstanceId }}"}
  residual: The time that the instance ran is billed.
recovery:
  dashboard: "https://console.aws.amazon.com/ec2/home#Instances:tag:oncely-operation={{ operation.tag }}"
runbook: >-
  In the tool's region, look for an instance whose tag oncely-operation is this operation's tag.
  A terminated one soon leaves the list, so if there is none, search CloudTrail's RunInstances
  events for that tag before marking this failed.
