# `docker compose up` plays on the starter corpus. See docs/deploy.md.
# `docker compose --profile gpu up` does so with Qwen3.5-9B on two GPUs. See docs/gpu.md.
# `docker compose --profile cpu --profile watch up` adds Prometheus and Grafana. See
# docs/operations.md.
name: pasp

x-hardened: &hardened
  logging:
    driver: json-file
    options: {max-size: 10m, max-file: "3"}
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  stop_grace_period: 30s

x-environment: &environment
  PASP_HOME: /var/lib/pasp
  PASP_SECRETS_DIR: /secrets
  PASP_MODELS_URL: ${PASP_COMPOSE_MODELS_URL:-/models}
  # Metrics and probes, for the other containers. The port is not published.
  PASP_WATCHING__HOST: 0.0.0.0
  PASP_WATCHING__PORT: "9464"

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
  # Jobs in hand are finished first, and one call to an endpoint may take two minutes.
  stop_grace_period: 3m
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

# The empty profile is active only while no other is named, so `gpu` replaces these services.
x-without-gpu: &without-gpu
  profiles: ["", cpu]

x-gpu-environment: &gpu-environment
  <<: *worker-environment
  PASP_DEFENDER__KIND: vision
  PASP_DEFENDER__VISION__MODEL: &model ${PASP_MODEL:-Qwen/Qwen3.5-9B}
  PASP_DEFENDER__VLLM__URLS: '["http://vllm:8000"]'
  PASP_DEFENDER__VLLM__ADAPTERS_DIR: /adapters
  HF_HOME: /weights
  HF_HUB_OFFLINE: "1"

x-gpu-worker: &gpu-worker
  <<: *worker
  profiles: [gpu]
  environment: *gpu-environment
  networks: [default, inference]
  volumes:
    - secrets:/secrets:ro
    - models:/models
    - adapters:/adapters
    - weights:/weights:ro
  depends_on:
    setup: {condition: service_completed_successfully}
    redis: {condition: service_healthy}
    weights: {condition: service_completed_successfully}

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
      - --max_connections=300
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
    <<: [*without-gpu, *worker]
    command: [pasp, worker, defender]

  learner:
    <<: [*without-gpu, *worker]
    command: [pasp, worker, learner]

  coordinator:
    <<: [*without-gpu, *light-worker]
    command: [pasp, worker, coordinator]

  console:
    <<: *light-worker
    command: [pasp, worker, console]
    stop_grace_period: 30s
    environment:
      <<: *worker-environment
      OMP_NUM_THREADS: "1"
      PASP_CONSOLE__HOST: 0.0.0.0
      PASP_CONSOLE__PORT: "8080"
    ports:
      - "${PASP_CONSOLE_BIND:-127.0.0.1}:${PASP_CONSOLE_PORT:-8080}:8080"
    volumes:
      - secrets:/secrets:ro
      - models:/models:ro

  api: &api
    <<: [*without-gpu, *pasp]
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

  # vLLM has no way out, so the model is downloaded for it.
  weights:
    <<: *pasp
    profiles: [gpu]
    command: [hf, download, *model]
    environment:
      HF_HOME: /weights
    volumes:
      - weights:/weights
    depends_on:
      secrets: {condition: service_completed_successfully}

  vllm:
    <<: *hardened
    profiles: [gpu]
    image: vllm/vllm-openai:v0.36.0
    user: "2000:0"  # the image's own unprivileged user
    restart: unless-stopped
    shm_size: 2gb
    command:
      - *model
      - --enable-scale-out
      - --enable-lora
      - --max-lora-rank=64
      # The head, the four versions that a gate compares, and the one that the API is leaving.
      - --max-loras=6
      - --max-cpu-loras=8
      - --generation-config=vllm
      - --max-model-len=16384
      - --enable-prefix-caching
      - --disable-uvicorn-access-log
    environment:
      VLLM_ALLOW_RUNTIME_LORA_UPDATING: "True"
      VLLM_NO_USAGE_STATS: "1"
      HF_HUB_CACHE: /weights/hub
      HF_HUB_OFFLINE: "1"
    # A key would leave some of its routes open, and it fetches any image URL that it is sent.
    networks: [inference]
    volumes:
      - adapters:/adapters:ro
      - weights:/weights:ro
    depends_on:
      weights: {condition: service_completed_successfully}
    deploy:
      resources:
        reservations:
          devices:
            - {driver: nvidia, device_ids: ["${PASP_VLLM_GPU:-1}"], capabilities: [gpu]}
    healthcheck:
      test:
        - CMD
        - python3
        - -c
        - import urllib.request as r; r.urlopen("http://127.0.0.1:8000/health", timeout=4)
      interval: 10s
      timeout: 5s
      start_period: 20m

  learner-gpu:
    <<: *gpu-worker
    image: pasp-gpu:local
    build:
      context: .
      args:
        EXTRAS: gpu,endpoints,s3
        TORCH: torch==2.13.0
        TORCH_INDEX: ""
        PINS: torchvision==0.28.0 flash-linear-attention==0.6.2 transformers==5.27.1 peft==0.22.0
        SYSTEM_PACKAGES: gcc libc6-dev  # Triton compiles its launchers on first use
    command: [pasp, worker, learner]
    shm_size: 2gb
    deploy:
      resources:
        reservations:
          devices:
            - {driver: nvidia, device_ids: ["${PASP_LEARNER_GPU:-0}"], capabilities: [gpu]}

  defender-gpu:
    <<: *gpu-worker
    command: [pasp, worker, defender]

  coordinator-gpu:
    <<: *light-worker
    profiles: [gpu]
    environment: *gpu-environment
    command: [pasp, worker, coordinator]

  api-gpu:
    <<: *api
    profiles: [gpu]
    environment: *gpu-environment
    networks: [default, inference]
    volumes:
      - secrets:/secrets:ro
      - models:/models:ro
      - api:/var/lib/pasp
      - adapters:/adapters
      - weights:/weights:ro
    depends_on:
      secrets: {condition: service_completed_successfully}
      vllm: {condition: service_healthy}

  prometheus:
    <<: *hardened
    profiles: [watch]
    image: prom/prometheus:v3.5.0
    user: nobody
    restart: unless-stopped
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --storage.tsdb.retention.time=30d
      - --storage.tsdb.retention.size=2GB
    ports:
      - "127.0.0.1:${PASP_PROMETHEUS_PORT:-9090}:9090"  # it has no sign-in
    volumes:
      - ./deploy/prometheus:/etc/prometheus:ro
      - prometheus:/prometheus
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:9090/-/ready"]
      interval: 15s
      timeout: 5s
      start_period: 1m

  grafana:
    <<: *hardened
    profiles: [watch]
    image: grafana/grafana:12.1.1
    user: "472:0"  # the image's own unprivileged user
    restart: unless-stopped
    # Its password is made here, so that it need not mount pasp's secrets.
    entrypoint:
      - /bin/sh
      - -ec
      - |
        file=/var/lib/grafana/admin_password
        [ -s $$file ] || (umask 077; head -c 24 /dev/urandom | base64 > $$file)
        [ -s $$file ]
        GF_SECURITY_ADMIN_PASSWORD="$$(cat $$file)" exec /run.sh
    environment:
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_PLUGINS_PREINSTALL_DISABLED: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/pasp.json
    ports:
      - "${PASP_GRAFANA_BIND:-127.0.0.1}:${PASP_GRAFANA_PORT:-3000}:3000"
    volumes:
      - ./deploy/grafana/provisioning:/etc/grafana/provisioning:ro
      - ./deploy/grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana
    depends_on:
      prometheus: {condition: service_started}
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:3000/api/health"]
      interval: 15s
      timeout: 5s
      start_period: 1m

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
  adapters:
  weights:
  prometheus:
  grafana:

networks:
  inference: {internal: true}
