# Put SITE and POSTGRES_PASSWORD in a .env file, then: docker compose up --detach --build
# See docs/deploying.md.

name: companion

x-service: &service
  restart: unless-stopped
  security_opt: ["no-new-privileges:true"]
  logging:
    driver: local # Unlike the default, it rotates.

x-files: &files
  nofile: 65536 # Each open chat is a socket, and two at the proxy.

x-environment: &environment
  COMPANION_DATABASE_URL: postgresql://companion@postgres/companion
  # Apart from the URL, it needs no escaping.
  PGPASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
  COMPANION_PUBLIC_URL: https://${SITE:?set it in .env, to the name that people will type}

x-companion: &companion
  <<: *service
  build:
    context: .
    args:
      EXTRAS: ${EXTRAS:-}
  env_file:
    - path: .env # For any other COMPANION_* setting.
      required: false
  environment: *environment
  init: true
  read_only: true
  tmpfs: ["/tmp"]
  cap_drop: [ALL]
  stop_grace_period: 30s
  depends_on:
    migrate:
      condition: service_completed_successfully

services:
  postgres:
    <<: *service
    image: postgres:17
    command: ["postgres", "-c", "max_connections=200"]
    environment:
      POSTGRES_USER: companion
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes: ["postgres:/var/lib/postgresql/data"]
    networks: [store]
    shm_size: 256m
    stop_grace_period: 1m
    healthcheck:
      # Over TCP, which stays closed while the image sets a new database up.
      test: ["CMD", "pg_isready", "--host", "127.0.0.1", "--username", "companion"]
      interval: 5s
      start_period: 2m

  migrate:
    <<: *companion
    command: ["migrate"]
    restart: "no"
    networks: [store]
    depends_on:
      postgres:
        condition: service_healthy

  web:
    <<: *companion
    command: ["serve", "--no-worker"]
    environment:
      <<: *environment
      COMPANION_HOST: 0.0.0.0
      COMPANION_PORT: 8000
      # Safe while web publishes no port: the proxy discards what a client claims to be.
      FORWARDED_ALLOW_IPS: "*"
    deploy:
      replicas: ${WEB_REPLICAS:-2}
    volumes: ["home:/home/companion"] # For the speech model, if one is downloaded.
    networks: [front, store]
    ulimits: *files
    healthcheck:
      test: ["CMD", "companion", "health"]
      interval: 20s
      timeout: 15s
      start_period: 1m

  worker:
    <<: *companion
    command: ["worker"]
    networks: [store]
    cpu_shares: 256 # On a busy host, chats come first.
    healthcheck:
      test: ["CMD", "companion", "health", "--worker"]
      interval: 1m
      timeout: 30s
      start_period: 2m

  proxy:
    <<: *service
    image: caddy:2.11
    command: ["caddy", "run", "--config", "/etc/caddy/Caddyfile"]
    environment:
      SITE: ${SITE:?set it in .env, to the name that people will type}
      CERTIFICATES: ${CERTIFICATES:-}
    # IPv4 alone. Docker would relay IPv6 clients from one address, to share one rate limit.
    ports: ["0.0.0.0:80:80", "0.0.0.0:443:443"]
    volumes:
      - ./deploy/Caddyfile:/etc/caddy/Caddyfile:ro
      - certificates:/data
    networks: [front]
    ulimits: *files
    depends_on:
      web:
        condition: service_healthy
    healthcheck:
      test: ["CMD-SHELL", "wget -q -O /dev/null http://127.0.0.1:$${CHECK_PORT:-2080}/healthz"]
      interval: 20s
      start_period: 30s

networks:
  front:
  store:
    internal: true

volumes:
  certificates:
  home:
  postgres:
