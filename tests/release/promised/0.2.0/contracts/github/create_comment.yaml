name: github.create_comment
description: Comment on a GitHub issue or pull request.
summary: "Comment on {{ args.owner }}/{{ args.repo }}#{{ args.issue_number }}"
effect: communication
arguments:
  type: object
  required: [owner, repo, issue_number, body]
  properties:
    owner: {type: string, pattern: "^[A-Za-z0-9_-]+$", description: The user or organisation.}
    repo: {type: string, pattern: "^[A-Za-z0-9_.-]+$", description: "The repository, without its owner."}
    issue_number: {type: integer, minimum: 1, description: Or the pull request's number.}
    body: {type: string, minLength: 1, maxLength: 65000, description: Markdown.}
duplicates: {same: [owner | lower, repo | lower, issue_number, body], within: 1h, then: refuse}

include: _github.yaml
call:
  method: POST
  path: "/repos/{{ args.owner }}/{{ args.repo }}/issues/{{ args.issue_number }}/comments"
  json:
    # The lookup finds this marker. One that came in copied text must not count.
    body: "{{ args.body | replace('<!-- oncely:', '<!-- copied:') }}\n\n<!-- oncely:{{ operation.tag }} -->"
  timeout: 20s
  object_id: response.json.id
  outcomes:
    - {status: 201, when: response.json.id, is: succeeded}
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
  path: "/repos/{{ args.owner }}/{{ args.repo }}/issues/{{ args.issue_number }}/comments"
  query: {since: "{{ (operation.created_epoch - 3600) | isotime }}", per_page: 100}
  items: response.json
  match: "'<!-- oncely:' ~ operation.tag in item.body"
  # Anyone can copy a marker. An app's token may not ask who it is, and is no person.
  author: &author
    path: /user
    match: >-
      item.user.type != 'User' if response.status in [403, 404]
      else item.user.login == response.json.login
  more: "'next' in response.links"
  next: {page: "{{ page + 1 }}"}
  # GitHub promises no bound, and its lists have been seen to lag by minutes.
  settle: 15m
statement:
  # Read for each repository that calls have gone to. `since` goes by the last change.
  path: "/repos/{{ args.owner }}/{{ args.repo }}/issues/comments"
  query: {since: "{{ period.start | isotime }}", sort: created, direction: asc, per_page: 100}
  items: response.json
  author: *author
  tag: item.body.split('<!-- oncely:')[1:]
  more: "'next' in response.links"
  next: {page: "{{ page + 1 }}"}

compensation:
  tool: github.delete_comment
  arguments:
    owner: "{{ args.owner }}"
    repo: "{{ args.repo }}"
    issue_number: "{{ args.issue_number }}"
    comment_id: "{{ result.id }}"
  residual: Subscribers were notified, and may have the text by mail.
recovery:
  dashboard: "https://github.com/{{ args.owner }}/{{ args.repo }}/issues/{{ args.issue_number }}"
runbook: >-
  Look for the comment in the conversation. Its source ends in a marker that holds this
  operation's tag. A 404 from GitHub may mean that the token lost access.
