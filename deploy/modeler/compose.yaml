# The modeler, on its own host. Edit settings.env first. See docs/guides/deployment.md.
name: blindfair-modeler

services:
  modeler:
    extends: {file: ../daemon.yaml, service: daemon}
    env_file: settings.env
    # The HTTP API is plain, so only this host gets it. See docs/guides/http-api.md for TLS.
    ports: ["7401:7401", "127.0.0.1:7405:7405"]
    volumes: ["home:/var/lib/blindfair", "../roots:/roots:ro"]

volumes:
  home:
