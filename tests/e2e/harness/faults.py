"""What the crash and load tests share: their two forms, signals, and what a session leaves."""

import base64
import contextlib
import json
import os
import signal
import statistics

from . import host, until

LONG = os.environ.get("MAYFLY_SOAK") == "1"
SEED = int(os.environ.get("MAYFLY_SEED", 1))
PATIENCE_S = 90


def strike(pid, number):
    """Whether the process was still there. Only for one that was just seen in our own tree."""
    with contextlib.suppress(ProcessLookupError):
        os.kill(pid, number)
        return True
    return False


def is_stopped(pid):
    return any(p.pid == pid and p.state == "T" for p in host.processes())


def restart(daemon):
    daemon.process.send_signal(signal.SIGKILL)
    daemon.process.wait()
    daemon.start()


def receipt_of(daemon, session_id):
    """The receipt's payload, or None while the session runs."""
    reply = daemon.request("GET", f"/v1/sessions/{session_id}/receipt")
    return json.loads(base64.b64decode(reply.json["payload"])) if reply.status == 200 else None


def await_receipt(session):
    return until(lambda: receipt_of(session.daemon, session.id), PATIENCE_S)


def await_nothing_left(daemon, session_id, tree):
    """A session's mounts are in namespaces of its own, and go with the last of its processes."""

    def remains():
        named = [p for p in host.processes() if session_id.encode() in host.command_line(p.pid)]
        files = list(daemon.state.glob(f"run/{session_id}*"))
        return host.still_running(tree + named) + host.cgroups_of(session_id) + files

    with contextlib.suppress(AssertionError):
        until(lambda: not remains(), PATIENCE_S)
    assert remains() == []


def report(what, seconds):
    """Times are for people to read: no test asserts one."""
    ordered = sorted(seconds)
    if ordered:
        print(
            f"\n{what}: {len(ordered)}, median {statistics.median(ordered) * 1000:.0f} ms, "
            f"longest {ordered[-1] * 1000:.0f} ms"
        )
