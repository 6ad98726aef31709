# Oncely on PostgreSQL and Redis. It needs a .env file beside it; see docs/deploying.md.

x-oncely: &oncely
  image: oncely:local
  build: .
  init: true
  restart: unless-stopped
  # Other settings and the providers' credentials come from the same file.
  env_file: .env
  environment:
    ONCELY_SECRET_KEY: ${ONCELY_SECRET_KEY:?put it in .env; see docs/deploying.md}
    ONCELY_DATABASE_URL: postgresql://oncely:${POSTGRES_PASSWORD:?put it in .env}@postgres:5432/oncely
    ONCELY_REDIS_URL: redis://redis:6379/0
  depends_on:
    migrate: {condition: service_completed_successfully}
    redis: {condition: service_healthy}

x-probe: &probe
  interval: 10s
  timeout: 5s
  retries: 3
  start_period: 30s

x-heartbeat: &heartbeat
  <<: *probe
  test: ["CMD-SHELL", "find heartbeat -newermt '30 seconds ago' | grep -q ."]

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: oncely
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?put it in .env}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      <<: *probe
      # Over TCP: the server that initialises a new volume listens on its socket only.
      test: ["CMD", "pg_isready", "--host", "127.0.0.1", "--username", "oncely"]

  redis:
    image: redis:7
    restart: unless-stopped
    # Messages only wake workers, so none needs to survive.
    command: ["redis-server", "--save", ""]
    healthcheck:
      <<: *probe
      test: ["CMD", "redis-cli", "ping"]

  migrate:
    <<: *oncely
    command: ["oncely", "migrate"]
    restart: "no"
    depends_on:
      postgres: {condition: service_healthy}

  web:
    <<: *oncely
    command: ["oncely", "serve", "--host", "0.0.0.0", "--port", "8000"]
    ports:
      - "127.0.0.1:8000:8000"
    # It remembers the attempts that runners collect.
    volumes:
      - attempts:/var/lib/oncely/attempts
    healthcheck:
      <<: *probe
      test:
        - CMD
        - python
        - -c
        - import urllib.request; urllib.request.urlopen("http://127.0.0.1:8000/healthz")

  worker:
    <<: *oncely
    command: ["oncely", "worker", "--heartbeat-file", "heartbeat"]
    # A stopping worker waits for its calls in flight. Keep this above the longest call timeout.
    stop_grace_period: 90s
    # What workers remember of their attempts must outlive the container. Replicas may share it.
    volumes:
      - attempts:/var/lib/oncely/attempts
    healthcheck: *heartbeat

  beat:
    <<: *oncely
    command: ["oncely", "beat", "--heartbeat-file", "heartbeat"]
    healthcheck: *heartbeat

volumes:
  database:
  attempts:
