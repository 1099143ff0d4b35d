# The coordinator, on its own host. Edit settings.env first. See docs/guides/deployment.md.
name: blindfair-coordinator

services:
  coordinator:
    extends: {file: ../daemon.yaml, service: daemon}
    env_file: settings.env
    ports: ["7403:7403"]
    volumes: ["home:/var/lib/blindfair", "../roots:/roots:ro"]

volumes:
  home:
