# The regulator, on its own host. Edit settings.env first. See docs/deployment.md.
name: blindfair-regulator

services:
  regulator:
    extends: {file: ../daemon.yaml, service: daemon}
    env_file: settings.env
    ports: ["7400:7400", "7402:7402"]
    volumes: ["home:/var/lib/blindfair", "../roots:/roots:ro"]

volumes:
  home:
