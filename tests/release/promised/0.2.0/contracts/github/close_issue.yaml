name: github.close_issue
description: Close an issue in a GitHub repository.
summary: "Close {{ args.owner }}/{{ args.repo }}#{{ args.issue_number }}"
effect: write
arguments:
  type: object
  required: [owner, repo, issue_number]
  properties:
    owner: {type: string, pattern: "^[A-Za-z0-9_-]+$", description: The user or organisation.}
    repo: {type: string, pattern: "^[A-Za-z0-9_.-]+$", description: "The repository, without its owner."}
    issue_number: {type: integer, minimum: 1}
    reason: {type: string, enum: [completed, not_planned], default: completed}
target: "github:{{ args.owner | lower }}/{{ args.repo | lower }}#{{ args.issue_number }}"

include: _github.yaml
call:
  method: PATCH
  path: "/repos/{{ args.owner }}/{{ args.repo }}/issues/{{ args.issue_number }}"
  json: {state: closed, state_reason: "{{ args.reason }}"}
  timeout: 20s
  object_id: response.json.number
  outcomes:
    - {status: 200, when: "response.json.state == 'closed'", is: succeeded}
    - status: [301, 307, 308]
      is: failed
      cause: rejected
      detail: "'The repository was renamed or moved, and nothing was done. Ask again under its new name.'"
    # A rate limit comes as 403 or 429. Any other 403 is a lack of permission.
    - status: [403, 429]
      when: response.headers.get('x-ratelimit-remaining') == '0'
      is: retry
      cause: rate_limited
      retry_at: response.headers['x-ratelimit-reset']
    - status: [403, 429]
      when: response.status == 429 or 'retry-after' in response.headers or 'rate limit' in response.text
      is: retry
      cause: rate_limited
      retry_after: response.headers.get('retry-after', 60)

lookup:
  path: "/repos/{{ args.owner }}/{{ args.repo }}/issues/{{ args.issue_number }}"
  items: "[response.json] if response.json.state in ['open', 'closed']"
  match: item.state == 'closed'
  more: false
  settle: 15m

recovery:
  dashboard: "https://github.com/{{ args.owner }}/{{ args.repo }}/issues/{{ args.issue_number }}"
runbook: >-
  The issue's timeline shows whether the token's user closed it. If it is open and was never
  closed, sending again is harmless.
