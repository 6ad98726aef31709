# What the Slack tools share.
http:
  base_url: "${SLACK_API_URL:-https://slack.com/api}"
  headers: {Authorization: "Bearer ${SLACK_BOT_TOKEN}"}
