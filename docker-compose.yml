# `docker compose up` plays on the starter corpus. See docs/deploy.md.
name: pasp

x-hardened: &hardened
  logging:
    driver: json-file
    options: {max-size: 10m, max-file: "3"}
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-environment: &environment
  PASP_HOME: /var/lib/pasp
  PASP_SECRETS_DIR: /secrets
  PASP_MODELS_URL: /models

x-pasp: &pasp
  <<: *hardened
  image: pasp:local
  pull_policy: never  # built once, by the `secrets` service
  user: "10001:10001"
  init: true
  env_file:
    - {path: pasp.env, required: false}
  environment: *environment
  volumes:
    - secrets:/secrets:ro
    - models:/models

x-worker-environment: &worker-environment
  <<: *environment
  PASP_ALIVE_FILE: /var/lib/pasp/alive

x-worker: &worker
  <<: *pasp
  restart: unless-stopped
  environment: *worker-environment
  depends_on:
    setup: {condition: service_completed_successfully}
    redis: {condition: service_healthy}
  healthcheck:
    test: [CMD-SHELL, 'find "$$PASP_ALIVE_FILE" -mmin -2 | grep -q .']
    interval: 15s
    timeout: 5s
    start_period: 2m

x-light-worker: &light-worker
  <<: *worker
  environment:
    <<: *worker-environment
    OMP_NUM_THREADS: "1"

services:
  secrets:
    <<: *pasp
    build: .
    command: [pasp, secrets, /secrets]
    network_mode: none
    volumes:
      - secrets:/secrets

  postgres:
    <<: *hardened
    image: postgres:18
    user: postgres
    restart: unless-stopped
    shm_size: 256mb
    stop_grace_period: 1m
    # The same settings as the embedded server; pasp/local/servers.py gives the reasons.
    command:
      - postgres
      - --shared_buffers=128MB
      - --max_wal_size=512MB
      - --jit=off
      - --autovacuum_naptime=5s
      - --autovacuum_vacuum_scale_factor=0.05
      - --autovacuum_vacuum_cost_limit=2000
      - --log_min_error_statement=panic
      - --log_error_verbosity=terse
      - --log_parameter_max_length=0
      - --log_checkpoints=off
    environment:
      POSTGRES_USER: pasp
      POSTGRES_DB: postgres
      POSTGRES_PASSWORD_FILE: /secrets/postgres_password
    volumes:
      - secrets:/secrets:ro
      # From version 18 the image keeps its data in 18/docker under this folder, not in data/.
      - postgres:/var/lib/postgresql
    depends_on:
      secrets: {condition: service_completed_successfully}
    healthcheck:
      # Over TCP, because the image's temporary server of the first start listens on a socket.
      test: [CMD, pg_isready, -h, 127.0.0.1, -p, "5432", -U, pasp, -d, postgres]
      interval: 5s
      timeout: 5s
      start_period: 1m

  redis:
    <<: *hardened
    image: redis:8
    user: redis
    restart: unless-stopped
    command: [redis-server, /secrets/redis.conf]
    volumes:
      - secrets:/secrets:ro
    depends_on:
      secrets: {condition: service_completed_successfully}
    healthcheck:
      test:
        - CMD-SHELL
        - REDISCLI_AUTH="$$(cat /secrets/redis_password)" redis-cli -p 6379 ping | grep -q PONG
      interval: 5s
      timeout: 5s
      start_period: 30s

  setup:
    <<: *pasp
    command: [pasp, setup]
    restart: on-failure:3
    depends_on:
      postgres: {condition: service_healthy}

  attacker:
    <<: *light-worker
    command: [pasp, worker, attacker]

  judge:
    <<: *light-worker
    command: [pasp, worker, judge]

  defender:
    <<: *worker
    command: [pasp, worker, defender]

  learner:
    <<: *worker
    command: [pasp, worker, learner]

  coordinator:
    <<: *light-worker
    command: [pasp, worker, coordinator]

  api:
    <<: *pasp
    command: [pasp, serve, --host, 0.0.0.0, --port, "8000"]
    restart: unless-stopped
    ports:
      - "${PASP_API_BIND:-127.0.0.1}:${PASP_API_PORT:-8000}:8000"
    volumes:
      - secrets:/secrets:ro
      - models:/models:ro
      - api:/var/lib/pasp
    # Not on Postgres or Redis: it starts from its cached release while they are down.
    depends_on:
      secrets: {condition: service_completed_successfully}
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - >-
          import http.client, sys;
          api = http.client.HTTPConnection("127.0.0.1", 8000, timeout=4);
          api.request("GET", "/healthz");
          sys.exit(api.getresponse().status != 200)
      interval: 10s
      timeout: 5s
      start_period: 15m  # the first model has to be trained

  # For single commands: docker compose run --rm cli pasp status
  cli:
    <<: *pasp
    profiles: [tools]
    command: [pasp, status]
    environment:
      <<: *environment
      PASP_HOME: /tmp/pasp  # writable under any --user
    depends_on:
      setup: {condition: service_completed_successfully}

volumes:
  secrets:
  postgres:
  models:
  api:
