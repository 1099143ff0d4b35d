# The modeler, on its own host. Edit settings.env first. See docs/guides/deployment.md.
name: blindfair-modeler

services:
  modeler:
    extends: {file: ../daemon.yaml, service: daemon}
    env_file: settings.env
    ports: ["7401:7401"]
    volumes: ["home:/var/lib/blindfair", "../roots:/roots:ro"]

volumes:
  home:
