name: github.create_issue
description: Open an issue in a GitHub repository.
summary: "Open an issue in {{ args.owner }}/{{ args.repo }}: {{ args.title }}"
effect: communication
arguments:
  type: object
  required: [owner, repo, title]
  properties:
    owner: {type: string, pattern: "^[A-Za-z0-9_-]+$", description: The user or organisation.}
    repo: {type: string, pattern: "^[A-Za-z0-9_.-]+$", description: "The repository, without its owner."}
    title: {type: string, minLength: 1, maxLength: 256}
    body: {type: string, maxLength: 65000, default: "", description: Markdown.}
    labels: {type: array, items: {type: string}}
    assignees: {type: array, items: {type: string}}
duplicates: {same: [owner | lower, repo | lower, title | trim], within: 24h, then: refuse}

include: _github.yaml
call:
  method: POST
  path: "/repos/{{ args.owner }}/{{ args.repo }}/issues"
  json:
    title: "{{ args.title }}"
    # The lookup finds this marker. One that came in copied text must not count.
    body: "{{ args.body | replace('<!-- oncely:', '<!-- copied:') }}\n\n<!-- oncely:{{ operation.tag }} -->"
    labels: "{{ args.labels }}"
    assignees: "{{ args.assignees }}"
  timeout: 20s
  object_id: response.json.number
  # Without push access, GitHub opens the issue and drops its labels and assignees without a word.
  done: "['issue']"
  not_done: &dropped >-
    args.labels | default([]) | map('trim') | map('lower')
      | reject('in', response.json.labels | default([]) | select('string') | map('lower'))
      | reject('in', response.json.labels | default([]) | reject('string') | map(attribute='name') | map('lower'))
    + args.assignees | default([]) | map('lower')
      | reject('in', response.json.assignees | default([]) | map(attribute='login') | map('lower'))
  outcomes:
    - {status: 201, when: *dropped, is: partial}
    - {status: 201, when: response.json.number, is: succeeded}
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
  path: "/repos/{{ args.owner }}/{{ args.repo }}/issues"
  query:
    state: all
    since: "{{ (operation.created_epoch - 3600) | isotime }}"
    sort: created
    direction: asc
    per_page: 100
  items: response.json
  match: "'<!-- oncely:' ~ operation.tag in item.body and not item.pull_request"
  # Anyone can copy a marker. An app's token may not ask who it is, and is no person.
  author: &author
    path: /user
    match: >-
      item.user.type != 'User' if response.status in [403, 404]
      else item.user.login == response.json.login
  more: "'next' in response.links"
  next: {page: "{{ page + 1 }}"}
  done: "['issue']"
  not_done: >-
    args.labels | default([]) | map('trim') | map('lower')
      | reject('in', item.labels | default([]) | select('string') | map('lower'))
      | reject('in', item.labels | default([]) | reject('string') | map(attribute='name') | map('lower'))
    + args.assignees | default([]) | map('lower')
      | reject('in', item.assignees | default([]) | map(attribute='login') | map('lower'))
  outcomes:
    - is: succeeded
      when: >-
        not (
        args.labels | default([]) | map('trim') | map('lower')
          | reject('in', item.labels | default([]) | select('string') | map('lower'))
          | reject('in', item.labels | default([]) | reject('string') | map(attribute='name') | map('lower'))
        + args.assignees | default([]) | map('lower')
          | reject('in', item.assignees | default([]) | map(attribute='login') | map('lower'))
        )
    # If the issue was changed since, someone may have taken them off, and no rule can tell.
    - {when: item.updated_at == item.created_at, is: partial}
  # GitHub promises no bound, and its lists have been seen to lag by minutes.
  settle: 15m
statement:
  # Read for each repository that calls have gone to. `since` goes by the last change.
  path: "/repos/{{ args.owner }}/{{ args.repo }}/issues"
  query: {state: all, since: "{{ period.start | isotime }}", sort: created, direction: asc, per_page: 100}
  items: response.json
  author: *author
  tag: item.body.split('<!-- oncely:')[1:]
  when: item.pull_request is none
  # It shows that an issue exists, and leaves its labels to the lookup.
  outcomes: [{is: succeeded}]
  more: "'next' in response.links"
  next: {page: "{{ page + 1 }}"}

compensation:
  tool: github.close_issue
  arguments:
    owner: "{{ args.owner }}"
    repo: "{{ args.repo }}"
    issue_number: "{{ result.number }}"
    reason: not_planned
  residual: The closed issue stays visible, and watchers were notified.
recovery:
  dashboard: "https://github.com/{{ args.owner }}/{{ args.repo }}/issues?q=sort%3Acreated-desc"
runbook: >-
  Look among the newest issues, closed ones too, for this title. The source of its body ends in a
  comment that holds this operation's tag. A 404 from GitHub may mean that the token lost access.
  If only a part was done, the issue is open: add the missing labels and assignees by hand, and
  give the token push access.
