"""What the end-to-end tests share: a daemon, a web site, and a way to wait."""

import os
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
BUILD = Path(os.environ.get("MAYFLY_BUILD", ROOT / "build"))
MAYFLY = BUILD / "bin/mayfly"
LIBEXEC = BUILD / "libexec/mayfly"


def until(probe, timeout=30):
    """The first true value of probe(), for a state that has no event to wait on."""
    deadline = time.monotonic() + timeout
    while not (value := probe()):
        assert time.monotonic() < deadline, f"still {value!r} after {timeout} s"
        time.sleep(0.03)
    return value
