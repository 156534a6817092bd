# docker build --file Containerfile --tag skep .

FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --locked --release --package skep

FROM debian:bookworm-slim
# curl is for the health check.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates curl \
    && rm -rf /var/lib/apt/lists/* \
    && groupadd --gid 10105 skep \
    && useradd --uid 10105 --gid skep --home-dir /var/lib/skep --shell /usr/sbin/nologin skep \
    && install --directory --owner=skep --group=skep --mode=0700 /var/lib/skep \
    && install -D --mode=0644 /dev/null /etc/skep/skep.toml
COPY --from=build /source/target/release/skep /usr/bin/skep
COPY LICENSE /usr/share/doc/skep/copyright

# On an address that is not loopback, skep refuses to start until its settings have a key.
ENV SKEP_LISTEN=0.0.0.0:10105 \
    SKEP_CONFIG=/etc/skep/skep.toml \
    SKEP_AGENTS=/var/lib/skep/agents \
    SKEP_DATA=/var/lib/skep/data
# Numeric, so that Kubernetes can tell that it is not root.
USER 10105:10105
WORKDIR /var/lib/skep
VOLUME /var/lib/skep
EXPOSE 10105
HEALTHCHECK --interval=10s --timeout=5s --start-period=5m \
    CMD ["curl", "--silent", "--fail", "--noproxy", "*", "http://127.0.0.1:10105/a2a/health/ready"]
ENTRYPOINT ["skep"]
CMD ["serve"]
