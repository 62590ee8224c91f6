# A team's gateway with PostgreSQL. docs/deploying.md has the steps.
name: dragoman

services:
  dragoman:
    build: ..
    restart: unless-stopped
    init: true
    ports: ["127.0.0.1:3724:3724"]
    env_file: .env
    environment:
      DATABASE_URL: postgres://dragoman:${POSTGRES_PASSWORD:?set it in .env}@postgres:5432/dragoman
    volumes: ["./dragoman.toml:/home/node/dragoman.toml:ro"]
    depends_on:
      postgres: { condition: service_healthy }
    # Longer than timeouts.drain, so that the last usage is saved.
    stop_grace_period: 20s

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: dragoman
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
      POSTGRES_DB: dragoman
    volumes: ["database:/var/lib/postgresql/data"]
    healthcheck:
      # Over TCP, because the image first runs a temporary server that has only a socket.
      test: ["CMD", "pg_isready", "--host=127.0.0.1", "--username=dragoman"]
      interval: 2s
      retries: 30

volumes:
  database:
