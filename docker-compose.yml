# Spanledger with Postgres, Temporal and the Temporal UI. See docs/deploy.md.
#   (umask 077; echo "POSTGRES_PASSWORD=$(openssl rand -hex 24)" > .env)
#   docker compose up --detach --build
name: spanledger

x-password: &password ${POSTGRES_PASSWORD:?set it in .env, for example to the output of openssl rand -hex 24}

x-health: &health
  interval: 5s
  timeout: 5s
  retries: 12
  start_period: 60s

x-spanledger: &spanledger
  build: .
  init: true
  restart: unless-stopped
  stop_grace_period: 60s
  environment:
    DATABASE_URL: postgresql://spanledger@postgres:5432/spanledger
    PGPASSWORD: *password
    TEMPORAL_ADDRESS: temporal:7233
    TEMPORAL_NAMESPACE: spanledger
    TEMPORAL_UI_URL: http://127.0.0.1:8233
  depends_on:
    postgres: { condition: service_healthy }
    temporal-namespace: { condition: service_completed_successfully }

services:
  spanledger:
    <<: *spanledger
    command: [serve, --host, 0.0.0.0, --port, "8480", --otlp-http-port, "4318", --otlp-grpc-port, "4317"]
    ports:
      - 127.0.0.1:8480:8480
      - 127.0.0.1:4318:4318
      - 127.0.0.1:4317:4317
    healthcheck:
      <<: *health
      test: [CMD, node, -e, "fetch('http://127.0.0.1:8480/readyz').then((r) => process.exit(r.ok ? 0 : 1))"]

  # `serve` has a worker of its own. For more: docker compose up --detach --scale worker=2
  worker:
    <<: *spanledger
    command: [worker]
    scale: 0

  postgres:
    image: postgres:16-bookworm
    restart: unless-stopped
    stop_grace_period: 120s
    shm_size: 256mb
    command: postgres -c max_connections=300 -c shared_buffers=512MB -c max_wal_size=4GB -c jit=off
    environment:
      POSTGRES_USER: spanledger
      POSTGRES_PASSWORD: *password
      POSTGRES_INITDB_ARGS: --encoding=UTF8 --locale=C --data-checksums
    configs:
      - { source: temporal-databases, target: /docker-entrypoint-initdb.d/temporal.sql }
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      <<: *health
      # Over TCP, because the image's first-run server answers on its socket before it is ready.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, spanledger]

  temporal-schema:
    image: temporalio/admin-tools:1.31.0
    environment:
      SQL_PASSWORD: *password
    entrypoint: [/bin/sh, -euc]
    command:
      - |
        migrate() {
          tool="temporal-sql-tool --plugin postgres12 --ep postgres -p 5432 -u spanledger --db $$1"
          $$tool setup-schema -v 0.0
          $$tool update-schema -d "/etc/temporal/schema/postgresql/v12/$$2/versioned"
        }
        migrate temporal temporal
        migrate temporal_visibility visibility
    depends_on:
      postgres: { condition: service_healthy }

  # Temporal lets anyone who reaches it signal a case, so its port is not published.
  temporal:
    image: temporalio/server:1.31.0
    restart: unless-stopped
    environment:
      DB: postgres12
      POSTGRES_SEEDS: postgres
      POSTGRES_USER: spanledger
      POSTGRES_PWD: *password
      DB_PORT: 5432
      BIND_ON_IP: 0.0.0.0
      LOG_LEVEL: warn
      DYNAMIC_CONFIG_FILE_PATH: /etc/temporal/config/dynamicconfig/spanledger.yaml
    configs:
      - { source: temporal-settings, target: /etc/temporal/config/dynamicconfig/spanledger.yaml }
    healthcheck:
      <<: *health
      test: [CMD, nc, -z, 127.0.0.1, "7233"]
    depends_on:
      temporal-schema: { condition: service_completed_successfully }

  temporal-namespace:
    image: temporalio/admin-tools:1.31.0
    environment:
      TEMPORAL_ADDRESS: temporal:7233
    entrypoint: [/bin/sh, -euc]
    command:
      - |
        for attempt in $$(seq 60); do
          temporal operator namespace describe --namespace spanledger && exit 0
          temporal operator namespace create --namespace spanledger --retention 2160h || true
          sleep 2
        done
        exit 1
    depends_on:
      temporal: { condition: service_healthy }

  temporal-ui:
    image: temporalio/ui:2.49.1
    restart: unless-stopped
    environment:
      TEMPORAL_ADDRESS: temporal:7233
      TEMPORAL_DEFAULT_NAMESPACE: spanledger
      # The UI has no sign-in, so it may look but not signal.
      TEMPORAL_DISABLE_WRITE_ACTIONS: "true"
    ports:
      - 127.0.0.1:8233:8080
    healthcheck:
      <<: *health
      test: [CMD, nc, -z, 127.0.0.1, "8080"]
    depends_on:
      temporal: { condition: service_healthy }

configs:
  temporal-databases:
    content: |
      create database temporal;
      create database temporal_visibility;
  temporal-settings:
    content: |
      system.forceSearchAttributesCacheRefreshOnRead: [{ value: true }]
      frontend.enableServerVersionCheck: [{ value: false }]

volumes:
  postgres:
