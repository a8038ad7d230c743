# `make up` writes fresh secrets to .env and starts this. More workers: docker compose up -d --scale worker=8
name: dialin

x-dialin: &dialin
  build: .
  init: true
  restart: unless-stopped
  stop_grace_period: 30s

services:
  db:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: dialin
      POSTGRES_DB: dialin
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run make up, which writes .env}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --port, "5432", --username, dialin]
      interval: 2s
      retries: 30

  api:
    <<: *dialin
    command: [dialin, serve, --host, 0.0.0.0, --port, "8642"]
    environment:
      DIALIN_DATABASE: postgresql://dialin:${POSTGRES_PASSWORD}@db:5432/dialin
      DIALIN_FILES: /data/files
      DIALIN_TOKEN: ${DIALIN_TOKEN:?run make up, which writes .env}
    ports:
      - 127.0.0.1:8642:8642
    volumes:
      - files:/data
    depends_on:
      db:
        condition: service_healthy
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8642/healthz', timeout=3)"]
      interval: 5s
      start_period: 30s

  worker:
    <<: *dialin
    command: [dialin, worker]
    environment:
      DIALIN_URL: http://api:8642
      # To give workers less than the admin token, put one with the role `worker` in .env under this name.
      DIALIN_TOKEN: ${DIALIN_WORKER_TOKEN:-${DIALIN_TOKEN}}
    depends_on:
      api:
        condition: service_healthy
    deploy:
      replicas: 2

volumes:
  database:
  files:
