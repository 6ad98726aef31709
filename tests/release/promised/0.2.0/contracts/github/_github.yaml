# What the GitHub tools share.
http:
  base_url: "${GITHUB_API_URL:-https://api.github.com}"
  headers:
    Authorization: "Bearer ${GITHUB_TOKEN}"
    Accept: application/vnd.github+json
    X-GitHub-Api-Version: "2022-11-28"
# GitHub asks for writes one at a time, and a second apart.
limits:
  concurrency: 1
  rate: {count: 1, per: 1s}
# The hourly rate limit must be able to reset in time.
retry: {deadline: 2h}
reconcile: {deadline: 2h}
