# Visto on PostgreSQL. Set DATABASE_PASSWORD in a file .env beside this one, then run `docker compose up --detach`.
name: visto

services:
  visto:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    command: ["serve", "--config", "/visto/visto.toml"]
    environment:
      DATABASE_HOST: database
      DATABASE_PASSWORD: ${DATABASE_PASSWORD:?set it in deploy/.env}
      PUBLIC_URL: ${PUBLIC_URL:-http://127.0.0.1:7420}
    # Only this machine can connect. Before you open it to others, set up TLS and PUBLIC_URL.
    ports: ["127.0.0.1:7420:7420"]
    volumes:
      - visto:/visto
      - ./visto.toml:/visto/visto.toml:ro
    depends_on:
      database:
        condition: service_healthy
    restart: unless-stopped
    # A send that is under way must be able to finish.
    stop_grace_period: 60s

  database:
    image: postgres:15
    environment:
      POSTGRES_USER: visto
      POSTGRES_PASSWORD: ${DATABASE_PASSWORD:?set it in deploy/.env}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, since the server that runs during the first set-up answers on its socket only.
      test: ["CMD", "pg_isready", "--host", "127.0.0.1", "--username", "visto"]
      interval: 2s
      retries: 30
    restart: unless-stopped

volumes:
  # The secret key is here. The database cannot be used without it.
  visto:
  database:
