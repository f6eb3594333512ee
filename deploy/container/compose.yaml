# In this folder: docker compose up --detach
name: mayfly

services:
  mayfly:
    image: mayfly
    build:
      context: ../..
      dockerfile: deploy/container/Containerfile
    # The daemon speaks plain HTTP, so it is published to this machine alone.
    ports:
      - 127.0.0.1:7420:7420
    volumes:
      - state:/var/lib/mayfly
    restart: unless-stopped

    read_only: true
    tmpfs:
      - /tmp
    cap_drop:
      - ALL
    devices:
      - /dev/fuse
    ulimits:
      memlock: 8388608
    security_opt:
      - no-new-privileges:true
      # Docker's own profile refuses user namespaces and mounts, as do its AppArmor profile and
      # SELinux label.
      - seccomp=./seccomp.json
      - apparmor=unconfined
      - label=disable
      # The kernel gives a sandbox its own /proc only if nothing covers parts of the container's.
      - systempaths=unconfined

volumes:
  state:
