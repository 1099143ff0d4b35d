# The regulator, on its own host. Edit settings.env first. See docs/guides/deployment.md.
name: blindfair-regulator

services:
  regulator:
    extends: {file: ../daemon.yaml, service: daemon}
    env_file: settings.env
    # The page is published for a proxy on this host, which ends TLS. See docs/guides/browser.md.
    ports: ["7400:7400", "7402:7402", "127.0.0.1:7404:7404"]
    volumes: ["home:/var/lib/blindfair", "../roots:/roots:ro"]

volumes:
  home:
