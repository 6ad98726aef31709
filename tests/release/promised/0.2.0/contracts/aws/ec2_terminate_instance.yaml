name: aws.ec2_terminate_instance
description: Terminate one EC2 instance, for good, with the volumes that are set to go with it.
summary: "Terminate {{ args.instance_id }}"
effect: destructive
arguments:
  type: object
  required: [instance_id]
  properties:
    instance_id: {type: string, pattern: "^i-[0-9a-f]+$"}
target: "ec2:{{ args.instance_id }}"

include: _aws.yaml
aws: {service: ec2}
call:
  action: TerminateInstances
  parameters: {InstanceIds: ["{{ args.instance_id }}"]}
  timeout: 60s
  object_id: response.json.TerminatingInstances[0].InstanceId
  object: false
  outcomes:
    - status: 200
      when: response.json.TerminatingInstances[0].CurrentState.Name in ['shutting-down', 'terminated']
      is: succeeded

lookup:
  # By id, so that an instance that is no longer listed is an error, and not an absence.
  action: DescribeInstances
  parameters: {InstanceIds: ["{{ args.instance_id }}"]}
  items: response.json.Reservations[0].Instances
  match: item.State.Name in ['shutting-down', 'terminated']
  more: false
  settle: 5m

recovery:
  dashboard: "https://console.aws.amazon.com/ec2/home#InstanceDetails:instanceId={{ args.instance_id }}"
runbook: >-
  If the instance is running, sending again is harmless. If it is no longer listed, CloudTrail's
  TerminateInstances events show who ended it.
