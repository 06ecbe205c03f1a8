# An agent and its sidecar. See docs/install.md.
name: sidesign

services:
  sidesign:
    build: ..
    image: sidesign:dev
    pull_policy: build
    restart: unless-stopped
    # No ports are published: sidesign listens on a loopback that only the agent shares.
    volumes:
      - state:/var/lib/sidesign
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    mem_limit: 128m
    environment:
      GOMEMLIMIT: 80MiB # makes the collector work harder before that limit is reached
    stop_grace_period: 30s # longer than the 25 s that requests get to finish

  # Put your own image and command here. This one makes a signed request and exits.
  agent:
    image: buildpack-deps:bookworm-curl
    command: [sh, -c, 'curl -sS --fail-with-body --retry 5 "$$ACHROMAT_BASE_URL/api/v1/agents/me"']
    user: "10001:10001"
    environment:
      ACHROMAT_BASE_URL: http://127.0.0.1:8642
      AIGENT_BASE_URL: http://127.0.0.1:8642/aigent
      SIDESIGN_SIDECAR_URL: http://127.0.0.1:8642
    network_mode: service:sidesign
    depends_on:
      sidesign:
        condition: service_healthy
        restart: true # A restarted sidesign has a new network, which the agent must join.

volumes:
  # The identity. `docker compose down --volumes` destroys it.
  state:
