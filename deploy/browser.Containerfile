# The relay with a browser. After `make image`, from the repository's root:
#   podman build -f deploy/browser.Containerfile -t searxng-relay:browser deploy
# Run it with --cap-add=SYS_CHROOT: see docs/browser.md. Rebuild it whenever Debian updates Chromium.
ARG RELAY=localhost/searxng-relay
FROM $RELAY AS relay

FROM docker.io/library/debian:bookworm-slim
# Chromium lays out no text without a font. Add fonts-noto-cjk or others for screenshots of other scripts.
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates chromium-headless-shell fonts-dejavu-core \
    && rm -rf /var/lib/apt/lists/*
COPY --from=relay /opt/relay /opt/relay
COPY --from=relay /relay /relay
RUN install -d -o 1001 -g 1001 /var/cache/mcp-acme /var/lib/relay
ENV PATH=/:/usr/bin:/bin
USER 1001:1001
EXPOSE 8080
HEALTHCHECK --interval=30s --timeout=10s --start-period=10s CMD ["/relay", "--healthcheck"]
ENTRYPOINT ["/relay"]
