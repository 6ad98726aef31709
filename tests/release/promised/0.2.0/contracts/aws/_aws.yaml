# What the AWS tools share.
aws:
  region: "${AWS_REGION}"
  endpoint_url: "${AWS_ENDPOINT_URL:-}"
