"""The demo behind deploy/start: a shop on loopback, and a scripted agent that buys from it."""
