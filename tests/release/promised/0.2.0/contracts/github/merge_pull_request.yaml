name: github.merge_pull_request
description: Merge a pull request, only if its head is still the given commit. A merge cannot be taken back.
summary: "Merge {{ args.owner }}/{{ args.repo }}#{{ args.pull_number }} at {{ args.sha[:10] }}"
effect: write
arguments:
  type: object
  required: [owner, repo, pull_number, sha]
  properties:
    owner: {type: string, pattern: "^[A-Za-z0-9_-]+$", description: The user or organisation.}
    repo: {type: string, pattern: "^[A-Za-z0-9_.-]+$", description: "The repository, without its owner."}
    pull_number: {type: integer, minimum: 1}
    sha: {type: string, pattern: "^[0-9a-f]{40}$", description: The whole hash of the head commit.}
    merge_method: {type: string, enum: [merge, squash, rebase], default: merge}
target: "github:{{ args.owner | lower }}/{{ args.repo | lower }}#{{ args.pull_number }}"
duplicates: {same: [owner | lower, repo | lower, pull_number, sha], within: 24h, then: refuse}
approval: {when: true}

include: _github.yaml
precondition:
  path: "/repos/{{ args.owner }}/{{ args.repo }}/pulls/{{ args.pull_number }}"
  require: response.json.state == 'open' and response.json.head.sha == args.sha
  # A pull request can be pointed at another branch while its head stays the same.
  version: response.json.head.sha ~ ' into ' ~ response.json.base.ref
  show:
    title: "{{ response.json.title }}"
    from: "{{ response.json.head.ref }}"
    into: "{{ response.json.base.ref }}"
call:
  method: PUT
  path: "/repos/{{ args.owner }}/{{ args.repo }}/pulls/{{ args.pull_number }}/merge"
  json: {sha: "{{ args.sha }}", merge_method: "{{ args.merge_method }}"}
  timeout: 20s
  object_id: response.json.sha
  object: false
  outcomes:
    - {status: 200, when: response.json.merged, is: succeeded}
    # These two pass. Before the next attempt, the pull request is read again.
    - status: 405
      when: "'Base branch was modified' in response.text or 'already in progress' in response.text"
      is: retry
      retry_after: 5
    # It cannot be merged, or its head has moved.
    - {status: [405, 409], is: failed}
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
  path: "/repos/{{ args.owner }}/{{ args.repo }}/pulls/{{ args.pull_number }}"
  items: "[response.json] if response.json.merged is boolean"
  match: item.merged and item.head.sha == args.sha
  object_id: item.merge_commit_sha
  # Someone else may have merged it. An app's token may not ask who it is, and is no person.
  author:
    path: /user
    match: >-
      item.merged_by.type != 'User' if response.status in [403, 404]
      else item.merged_by.login == response.json.login
  more: false
  settle: 15m

recovery:
  dashboard: "https://github.com/{{ args.owner }}/{{ args.repo }}/pull/{{ args.pull_number }}"
runbook: >-
  The timeline shows whether the pull request was merged, by whom and at which commit. If it is
  still open, sending again is safe: GitHub refuses any other head. To undo a merge, open a revert.
