name: slack.post_message
description: Post a message to a Slack channel or thread.
summary: "Post to Slack channel {{ args.channel }}"
effect: communication
arguments:
  type: object
  required: [channel, text]
  properties:
    channel: {type: string, pattern: "^[CGD][A-Z0-9]+$", description: "The channel's id, not its name."}
    text: {type: string, minLength: 1, maxLength: 4000}
    thread_ts: {type: string, pattern: ^\d+\.\d+$, description: The ts of the thread's first message.}
duplicates: {same: [channel, thread_ts, text], within: 1h, then: refuse}

include: _slack.yaml
# Slack takes about one message a second in a channel.
limits:
  rate: {count: 1, per: 1s}
call:
  method: POST
  path: /chat.postMessage
  json:
    channel: "{{ args.channel }}"
    # Escaped, so that text cannot notify a whole channel or disguise a link.
    text: "{{ args.text | replace('&', '&amp;') | replace('<', '&lt;') | replace('>', '&gt;') }}"
    thread_ts: "{{ args.thread_ts }}"
    metadata:
      event_type: oncely_operation
      event_payload: {id: "{{ operation.tag }}"}
  timeout: 20s
  object_id: response.json.ts
  result: response.json.message
  done: "['message']"
  not_done: "['thread']"
  outcomes:
    # If the thread's first message is gone, Slack posts in the channel instead.
    - status: 200
      when: response.json.ok and args.thread_ts is defined and response.json.message.thread_ts is undefined
      is: partial
    - {status: 200, when: response.json.ok, is: succeeded}
    # Errors come as 200 too. Slack says that fatal_error and internal_error may have had an
    # effect, so those, and any that is not named here, are unknown.
    - status: 200
      when: response.json.error in ['ratelimited', 'rate_limited']
      is: retry
      cause: rate_limited
    - {status: 200, when: "response.json.error == 'request_timeout'", is: retry}
    - status: 200
      when: >-
        response.json.error in ['not_authed', 'invalid_auth', 'account_inactive', 'token_expired',
          'token_revoked', 'missing_scope', 'not_allowed_token_type', 'access_denied',
          'accesslimited', 'ekm_access_denied', 'team_access_not_granted']
      is: failed
      cause: unauthorized
    - status: 200
      when: >-
        response.json.error in ['channel_not_found', 'not_in_channel', 'is_archived', 'no_permission',
          'no_text', 'msg_too_long', 'cannot_reply_to_message', 'messages_tab_disabled',
          'message_limit_exceeded', 'too_many_attachments']
        or response.json.error.startswith(('invalid_', 'metadata_', 'restricted_action'))
      is: failed
    - {status: 200, is: unknown, cause: server_error}

lookup:
  path: "/conversations.{{ 'replies' if args.thread_ts else 'history' }}"
  query:
    channel: "{{ args.channel }}"
    ts: "{{ args.thread_ts }}"
    oldest: "{{ operation.created_epoch - 300 if not args.thread_ts }}"
    include_all_metadata: true
    limit: 200
  items: response.json.messages
  match: item.metadata.event_payload.id == operation.tag
  # A reply to a reply, or to a deleted message, lands elsewhere. So a thread has a known end only
  # if it begins with the message that was named, and that is neither.
  more: >-
    response.json.has_more
    if page > 1 or args.thread_ts is undefined or (
      response.json.messages[0].ts == args.thread_ts
      and response.json.messages[0].get('thread_ts', args.thread_ts) == args.thread_ts
      and response.json.messages[0].get('subtype') != 'tombstone')
    else none
  next: {cursor: "{{ response.json.response_metadata.next_cursor }}"}
  settle: 2m
statement:
  # Read for each channel that calls have gone to. Its history holds no replies.
  path: /conversations.history
  query:
    channel: "{{ args.channel }}"
    oldest: "{{ period.start }}"
    latest: "{{ period.end }}"
    include_all_metadata: true
    limit: 200
  covers: args.thread_ts is undefined
  items: response.json.messages
  when: not item.subtype
  author: {path: /auth.test, match: item.user == response.json.user_id}
  tag: item.metadata.event_payload.id
  more: response.json.has_more
  next: {cursor: "{{ response.json.response_metadata.next_cursor }}"}

compensation:
  tool: slack.delete_message
  arguments:
    channel: "{{ args.channel }}"
    ts: "{{ result.ts }}"
    thread_ts: "{{ result.thread_ts if result.get('thread_ts', result.ts) != result.ts }}"
  residual: People may have read the message, or been notified of it.
recovery:
  dashboard: "https://slack.com/app_redirect?channel={{ args.channel }}"
runbook: >-
  Look in the channel, or in the thread, for this text from the app at the time of the attempt.
  A reply to a reply is in the first message's thread, and one to a deleted message is in the channel.
  If lookups fail, the app may lack a history scope or not be a member of the channel.
