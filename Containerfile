# `make image` lays out dist/rootfs and builds this reproducibly; see SOURCE_DATE_EPOCH.md.
FROM scratch
ARG VERSION
LABEL org.opencontainers.image.title="searxng-relay" org.opencontainers.image.version="$VERSION"
COPY dist/rootfs/ /
# A volume that is mounted on the ACME cache, or on the audit log's folder, takes this owner.
COPY --chown=1001:1001 dist/cache/ /var/cache/
COPY --chown=1001:1001 dist/state/ /var/lib/
ENV PATH=/
USER 1001:1001
EXPOSE 8080
# The OCI format has no place for this; docs/install.md shows how to give it to `podman run`.
HEALTHCHECK --interval=30s --timeout=10s --start-period=10s CMD ["/relay", "--healthcheck"]
ENTRYPOINT ["/relay"]
