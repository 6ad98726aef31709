name: github.delete_comment
description: Delete a comment on a GitHub issue or pull request, for good.
summary: "Delete comment {{ args.comment_id }} on {{ args.owner }}/{{ args.repo }}#{{ args.issue_number }}"
effect: destructive
arguments:
  type: object
  required: [owner, repo, issue_number, comment_id]
  properties:
    owner: {type: string, pattern: "^[A-Za-z0-9_-]+$", description: The user or organisation.}
    repo: {type: string, pattern: "^[A-Za-z0-9_.-]+$", description: "The repository, without its owner."}
    issue_number: {type: integer, minimum: 1}
    comment_id: {type: integer, minimum: 1}
target: "github:comment:{{ args.comment_id }}"

include: _github.yaml
precondition:
  path: "/repos/{{ args.owner }}/{{ args.repo }}/issues/comments/{{ args.comment_id }}"
  require: response.json.issue_url.endswith('/' ~ args.issue_number)
  version: response.json.updated_at
  show: {author: "{{ response.json.user.login }}", body: "{{ response.json.body }}"}
call:
  method: DELETE
  path: "/repos/{{ args.owner }}/{{ args.repo }}/issues/comments/{{ args.comment_id }}"
  timeout: 20s
  object_id: args.comment_id
  outcomes:
    - {status: 204, is: succeeded}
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
  # A 404 could be a lack of access. Only a whole list without the comment shows that it is gone.
  path: "/repos/{{ args.owner }}/{{ args.repo }}/issues/{{ args.issue_number }}/comments"
  query: {per_page: 100}
  items: >-
    [{'id': args.comment_id,
      'deleted': 'next' not in response.links and args.comment_id not in response.json | map(attribute='id')}]
  match: item.deleted
  more: false
  settle: 15m

recovery:
  dashboard: "https://github.com/{{ args.owner }}/{{ args.repo }}/issues/{{ args.issue_number }}#issuecomment-{{ args.comment_id }}"
runbook: If the comment is gone, mark this succeeded. If it is there, sending again is harmless.
