# Three gateways and three NATS servers on one machine. docs/deployment.md says how to start them.
name: skep

x-confined: &confined
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-nats: &nats
  <<: *confined
  image: nats:2.10.27-alpine
  user: "65534:65534"
  networks: [store]
  environment:
    # NATS parses a variable as it does its settings file, so the inner quotes are needed.
    PASSWORD: '"${NATS_PASSWORD:?set it in .env, to letters and digits}"'
    # With `:-`, a missing password gives only the error above, and no warnings.
    ROUTES: >-
      ["nats://route:${NATS_PASSWORD:-}@nats-1:6222",
      "nats://route:${NATS_PASSWORD:-}@nats-2:6222",
      "nats://route:${NATS_PASSWORD:-}@nats-3:6222"]
  healthcheck:
    test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8222/healthz"]
    interval: 5s
    start_period: 1m

x-gateway: &gateway
  <<: *confined
  # Built from the Containerfile. An image of this name in a registry would be someone else's.
  image: skep
  pull_policy: never
  init: true
  tmpfs: [/tmp]
  networks: [default, store]
  environment:
    NATS_PASSWORD: ${NATS_PASSWORD:-}
  # Keep this well above `tasks.grace`.
  stop_grace_period: 30s
  depends_on:
    nats-1: { condition: service_healthy }
    nats-2: { condition: service_healthy }
    nats-3: { condition: service_healthy }

services:
  # A new volume takes the mode of the folder that it covers, and any user may write to /var/tmp.
  nats-1:
    <<: *nats
    command: [--config, /etc/nats/nats.conf, --name, nats-1]
    volumes: ["./nats.conf:/etc/nats/nats.conf:ro,z", "nats-1:/var/tmp"]
  nats-2:
    <<: *nats
    command: [--config, /etc/nats/nats.conf, --name, nats-2]
    volumes: ["./nats.conf:/etc/nats/nats.conf:ro,z", "nats-2:/var/tmp"]
  nats-3:
    <<: *nats
    command: [--config, /etc/nats/nats.conf, --name, nats-3]
    volumes: ["./nats.conf:/etc/nats/nats.conf:ro,z", "nats-3:/var/tmp"]

  # The settings are mounted as a folder, since a mounted file would not follow `skep key create`.
  gateway-1:
    <<: *gateway
    hostname: gateway-1
    ports: ["127.0.0.1:10105:10105"]
    volumes: ["./settings:/etc/skep:ro,z", "gateway-1:/var/lib/skep"]
  gateway-2:
    <<: *gateway
    hostname: gateway-2
    ports: ["127.0.0.1:10106:10105"]
    volumes: ["./settings:/etc/skep:ro,z", "gateway-2:/var/lib/skep"]
  gateway-3:
    <<: *gateway
    hostname: gateway-3
    ports: ["127.0.0.1:10107:10105"]
    volumes: ["./settings:/etc/skep:ro,z", "gateway-3:/var/lib/skep"]

networks:
  store:
    internal: true

volumes:
  nats-1:
  nats-2:
  nats-3:
  gateway-1:
  gateway-2:
  gateway-3:
