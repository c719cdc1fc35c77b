# Start with ./up, which makes the secrets. See docs/deployment.md.
name: searxng-relay

x-confined: &confined
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-firecrawl: &firecrawl
  <<: *confined
  profiles: [firecrawl]
  image: docker.io/trieve/firecrawl:v0.0.55
  environment:
    HOST: 0.0.0.0
    PORT: "3002"
    REDIS_URL: redis://firecrawl-queue:6379
    REDIS_RATE_LIMIT_URL: redis://firecrawl-queue:6379
    PLAYWRIGHT_MICROSERVICE_URL: http://firecrawl-browser:3000
    BULL_AUTH_KEY: ${FIRECRAWL_ADMIN_KEY:?run deploy/up to make the secrets}
    HTTP_PROXY: http://proxy:3128
    HTTPS_PROXY: http://proxy:3128
    NO_PROXY: firecrawl-browser
  depends_on: [firecrawl-queue, firecrawl-browser]
  networks: [firecrawl, firecrawl-queue]
  mem_limit: 2g

services:
  relay:
    <<: *confined
    image: localhost/searxng-relay
    # The Containerfile copies what `make image` lays out in dist/rootfs.
    build: {context: .., dockerfile: Containerfile}
    pull_policy: never
    read_only: true
    # The audit log and its archive. A new volume takes the owner that the image gives this folder, 1001.
    volumes: ["audit:/var/lib/relay"]
    # The tokens, the signing key, AUDIT_LOG_FILE=/var/lib/relay/audit.log, and any other setting.
    env_file: [relay.env]
    environment:
      MCP_PORT: "8080"
      SEARXNG_URL: http://searxng:8080
      CACHE_URL: redis://:${VALKEY_PASSWORD:?run deploy/up to make the secrets}@valkey:6379/0
    ports: ["${RELAY_PUBLISH:-127.0.0.1:8080}:8080"]
    healthcheck:
      test: [CMD, /relay, --healthcheck]
      interval: 15s
      timeout: 10s
      start_period: 60s
    depends_on:
      searxng: {condition: service_started}
      valkey: {condition: service_healthy}
    networks: [search, cache, services, firecrawl, crawl4ai]
    # A drain takes up to 30 s.
    stop_grace_period: 45s
    mem_limit: 1g

  searxng:
    <<: *confined
    image: docker.io/searxng/searxng:latest
    user: "977:977"
    environment:
      SEARXNG_SECRET: ${SEARXNG_SECRET:?run deploy/up to make the secrets}
    volumes: ["./searxng/settings.yml:/etc/searxng/settings.yml:ro,z"]
    networks: [search]
    mem_limit: 1g

  valkey:
    <<: *confined
    image: docker.io/valkey/valkey:8-alpine
    user: valkey
    read_only: true
    command:
      - valkey-server
      - --requirepass
      - ${VALKEY_PASSWORD:?run deploy/up to make the secrets}
      - --maxmemory
      - 1gb
      - --maxmemory-policy
      - volatile-lru
    environment:
      REDISCLI_AUTH: ${VALKEY_PASSWORD:?run deploy/up to make the secrets}
    healthcheck:
      test: [CMD-SHELL, valkey-cli ping | grep -q PONG]
      interval: 5s
    volumes: ["valkey:/data"]
    networks: [cache]
    # A snapshot's fork may double the memory in use.
    mem_limit: 2560m

  # Renderers run the scripts of strangers. Their networks are internal, so this is their one way out.
  proxy:
    <<: *confined
    profiles: [firecrawl, crawl4ai]
    build: {context: proxy, dockerfile: Containerfile}
    read_only: true
    volumes: ["./proxy/ads.txt:/etc/squid/ads.txt:ro,z"]
    networks: [firecrawl, crawl4ai, outside]
    # Squid sizes its tables by this limit.
    ulimits: {nofile: 8192}
    mem_limit: 256m

  firecrawl:
    <<: *firecrawl
    command: [node, dist/src/index.js]

  firecrawl-worker:
    <<: *firecrawl
    command: [node, dist/src/services/queue-worker.js]

  firecrawl-browser:
    <<: *confined
    profiles: [firecrawl]
    image: docker.io/trieve/puppeteer-service-ts:v0.0.13
    environment:
      PORT: "3000"
      PROXY_SERVER: http://proxy:3128
      # The addresses to show in WebRTC. Unset, they are looked up at an outside service.
      PUBLIC_IP: 192.0.2.1
      PROXY_IP: 192.0.2.1
    depends_on: [proxy]
    networks: [firecrawl]
    shm_size: 1g
    mem_limit: 3g

  firecrawl-queue:
    <<: *confined
    profiles: [firecrawl]
    image: docker.io/valkey/valkey:8-alpine
    user: valkey
    read_only: true
    command: [valkey-server, --save, "", --maxmemory, 256mb]
    networks: [firecrawl-queue]
    mem_limit: 384m

  crawl4ai:
    <<: *confined
    profiles: [crawl4ai]
    # The relay names the proxy in each request, which 0.8.9 and later refuse.
    image: docker.io/unclecode/crawl4ai:0.8.6
    depends_on: [proxy]
    networks: [crawl4ai]
    shm_size: 1g
    mem_limit: 4g

  reranker:
    <<: *confined
    profiles: [reranker]
    image: ghcr.io/huggingface/text-embeddings-inference:cpu-1.9
    command: [--model-id, cross-encoder/ms-marco-MiniLM-L6-v2, --port, "8080"]
    volumes: ["reranker:/data"]
    networks: [services]

  ollama:
    <<: *confined
    profiles: [ollama]
    image: docker.io/ollama/ollama:latest
    volumes: ["ollama:/root/.ollama"]
    networks: [services]

  kiwix:
    <<: *confined
    profiles: [kiwix]
    image: ghcr.io/kiwix/kiwix-serve:latest
    entrypoint: [sh, -c, "exec kiwix-serve --port 8080 --nodatealiases /data/*.zim"]
    volumes: ["./kiwix:/data:ro,z"]
    networks: [services]

  nats:
    <<: *confined
    profiles: [nats]
    image: docker.io/library/nats:2-alpine
    user: "1001:1001"
    read_only: true
    command: [--user, relay, --pass, "${NATS_PASSWORD:?run deploy/up to make the secrets}"]
    ports: ["127.0.0.1:4222:4222"]
    networks: [services]
    mem_limit: 256m

networks:
  search: {}
  services: {}
  outside: {}
  cache: {internal: true}
  firecrawl: {internal: true}
  firecrawl-queue: {internal: true}
  crawl4ai: {internal: true}

volumes:
  audit: {}
  valkey: {}
  reranker: {}
  ollama: {}
