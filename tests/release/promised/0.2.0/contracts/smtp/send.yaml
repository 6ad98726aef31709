name: smtp.send
description: Send a plain-text mail. A mail cannot be taken back.
summary: "Mail {{ args.to | join(', ') }}: {{ args.subject }}"
effect: communication
arguments:
  type: object
  required: [to, subject, text]
  properties:
    to:
      type: array
      minItems: 1
      maxItems: 50
      items: {type: string}
      description: "One address each, as name@example.com or Name <name@example.com>."
    cc: {type: array, maxItems: 25, items: {type: string}}
    bcc: {type: array, maxItems: 25, items: {type: string}}
    reply_to: {type: string}
    subject: {type: string, maxLength: 900}
    text: {type: string}
duplicates: {same: ["to | map('lower') | sort", subject], within: 1h, then: refuse}

smtp:
  host: "${SMTP_HOST}"
  port: "${SMTP_PORT:-}"
  security: "${SMTP_SECURITY:-starttls}"   # or tls, or none
  sender: "${SMTP_FROM}"
  username: "${SMTP_USERNAME:-}"
  password: "${SMTP_PASSWORD:-}"
  ca_file: "${SMTP_CA_FILE:-}"
call:
  to: "{{ args.to }}"
  cc: "{{ args.cc }}"
  bcc: "{{ args.bcc }}"
  reply_to: "{{ args.reply_to }}"
  subject: "{{ args.subject }}"
  text: "{{ args.text }}"
  timeout: 60s
  object_id: response.json.message_id
# Long enough to outlast greylisting.
retry: {attempts: 10, first_delay: 5s, max_delay: 15m, deadline: 4h}

# SMTP has no key, no lookup and no recall, so a lost reply always needs a person.
runbook: >-
  Search the mail server's log by sender, recipient and the time of the attempt. If the server
  queued the mail, mark this succeeded. Resend only if the log covers that time and shows no mail
  to these recipients. The Message-ID and the header X-Oncely-Operation hold this operation's id,
  but some servers, such as Amazon SES, replace the Message-ID: a log without it proves nothing.
  Where some recipients were refused, the others have the mail: send a new one to the rest only.
