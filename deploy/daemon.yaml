# What the three parties' compose files share.
services:
  daemon:
    build: {context: .., dockerfile: deploy/Dockerfile}
    command: [blindfair, serve]
    user: "10001:10001"
    init: true
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    restart: unless-stopped
    stop_grace_period: 30s  # running jobs get 20 s
    healthcheck:
      test: [CMD, blindfair, health]
      interval: 10s
      timeout: 10s
      start_period: 120s
