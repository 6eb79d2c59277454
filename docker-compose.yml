# Put POSTGRES_PASSWORD (letters and digits) in a .env file, then: docker compose up
# The link that creates the first admin is in the web service's output.

x-companion: &companion
  build: .
  restart: unless-stopped
  environment:
    COMPANION_DATABASE_URL: postgresql://companion:${POSTGRES_PASSWORD:?set it in .env}@postgres/companion
    COMPANION_PUBLIC_URL: ${COMPANION_PUBLIC_URL:-}
  depends_on:
    postgres:
      condition: service_healthy

services:
  web:
    <<: *companion
    command: ["serve", "--host", "0.0.0.0", "--no-worker"]
    ports: ["127.0.0.1:8000:8000"]
    healthcheck:
      test: ["CMD", "python", "-c", "import httpx; httpx.get('http://127.0.0.1:8000/healthz').raise_for_status()"]
      interval: 10s

  worker:
    <<: *companion
    command: ["worker"]

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: companion
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: ["CMD", "pg_isready", "--host", "127.0.0.1", "--username", "companion"]
      interval: 2s
      retries: 30

volumes:
  postgres:
