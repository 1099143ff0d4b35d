# All three daemons on one machine, to try them:
#
#     docker compose up
#     docker compose run --rm demo
#
# The page is at http://127.0.0.1:7404/, and the registry at /registry there.
# The modeler's HTTP API is at http://127.0.0.1:7405.
#
# Whoever runs this machine can read both parties' volumes. For real people's answers, each party
# runs its own file from deploy/ on its own host. See docs/guides/deployment.md.
name: blindfair

x-container: &container
  build: {context: ., dockerfile: deploy/Dockerfile}
  user: "10001:10001"
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-once: &once
  <<: *container
  network_mode: none

x-daemon: &daemon
  <<: *container
  command: [blindfair, serve]
  restart: unless-stopped
  stop_grace_period: 30s  # running jobs get 20 s
  environment:
    BLINDFAIR_TRUST_FOLDER: /trust
    BLINDFAIR_MODELER_ADDRESS: modeler:7401
    BLINDFAIR_REGULATOR_ADDRESS: regulator:7402
    BLINDFAIR_COORDINATOR_ADDRESS: coordinator:7403
  healthcheck:
    test: [CMD, blindfair, health]
    interval: 10s
    timeout: 10s
    start_period: 120s
  depends_on:
    modeler-init: {condition: service_completed_successfully}
    regulator-init: {condition: service_completed_successfully}
    coordinator-init: {condition: service_completed_successfully}

services:
  # Each party makes its own keys, or keeps those it has, and publishes its root certificate.
  modeler-init:
    <<: *once
    command:
      - blindfair
      - init
      - modeler
      - --listen=0.0.0.0:7401
      - --set=api_listen=0.0.0.0:7405
      # What Docker forwards from the host's loopback comes from one of its own networks.
      - --set=api_proxy=172.16.0.0/12,192.168.0.0/16
      - --export=/trust
    volumes: ["modeler:/var/lib/blindfair", "trust:/trust"]
  regulator-init:
    <<: *once
    command:
      - blindfair
      - init
      - regulator
      - --listen=0.0.0.0:7402
      - --set=public_listen=0.0.0.0:7400
      - --set=web_listen=0.0.0.0:7404
      - --export=/trust
    volumes: ["regulator:/var/lib/blindfair", "trust:/trust"]
  coordinator-init:
    <<: *once
    command: [blindfair, init, coordinator, --listen=0.0.0.0:7403, --export=/trust]
    volumes: ["coordinator:/var/lib/blindfair", "trust:/trust"]

  modeler:
    <<: *daemon
    volumes: ["modeler:/var/lib/blindfair", "trust:/trust:ro"]
    ports: ["127.0.0.1:7405:7405"]  # the HTTP API
  regulator:
    <<: *daemon
    volumes: ["regulator:/var/lib/blindfair", "trust:/trust:ro"]
    ports: ["127.0.0.1:7400:7400", "127.0.0.1:7404:7404"]  # the second is the page
  coordinator:
    <<: *daemon
    volumes: ["coordinator:/var/lib/blindfair", "trust:/trust:ro"]

  # The demo gets an operator's credential from each party, and neither party's home.
  modeler-credential:
    <<: *once
    profiles: [demo]
    command: [blindfair, operator, add, demo, --out=/credentials/modeler/demo.pem]
    volumes: ["modeler:/var/lib/blindfair", "modeler-credential:/credentials/modeler"]
    depends_on:
      modeler-init: {condition: service_completed_successfully}
  regulator-credential:
    <<: *once
    profiles: [demo]
    command: [blindfair, operator, add, demo, --out=/credentials/regulator/demo.pem]
    volumes: ["regulator:/var/lib/blindfair", "regulator-credential:/credentials/regulator"]
    depends_on:
      regulator-init: {condition: service_completed_successfully}
  demo:
    <<: *container
    profiles: [demo]
    command:
      - blindfair
      - demo
      - --modeler=/credentials/modeler/demo.pem@modeler:7401
      - --regulator=/credentials/regulator/demo.pem@regulator:7402
      - --out=/out
    # Invitations and links name loopback, which then works both here and on the host.
    network_mode: service:regulator
    volumes:
      - modeler-credential:/credentials/modeler:ro
      - regulator-credential:/credentials/regulator:ro
      - demo-out:/out
    depends_on:
      modeler: {condition: service_healthy}
      regulator: {condition: service_healthy}
      coordinator: {condition: service_healthy}
      modeler-credential: {condition: service_completed_successfully}
      regulator-credential: {condition: service_completed_successfully}

volumes:
  modeler:
  regulator:
  coordinator:
  trust:  # the three root certificates, which are public
  modeler-credential:
  regulator-credential:
  demo-out:
