"""What outlasts sessions on the host's disk: tenants' shares of it, and its pruning."""

import base64
import os
import re
import subprocess
import time

import pytest

from harness import MAYFLY, until
from harness.daemon import Daemon, Session
from harness.faults import restart
from harness.guest import PLAIN

DAY_S = 86400
IDENTITY = subprocess.check_output(["age-keygen"], text=True, stderr=subprocess.DEVNULL)
RECIPIENTS = {"recipients": re.findall(r"age1\w+", IDENTITY)}
KEPT = {**PLAIN, "keep": RECIPIENTS}


@pytest.fixture
def daemon():
    with Daemon() as running:
        yield running


def tenant(daemon, name, max_sessions=10, **ceiling):
    """Its way to call the API."""
    body = {"name": name, "ceiling": {"app": True, **ceiling}, "max_sessions": max_sessions}
    token = daemon.request("POST", "/v1/tokens", body).ok().json["token"]
    return lambda method, path, body=None: daemon.request(method, path, body, token)


def opened(daemon, call, spec):
    return Session(daemon, call("POST", "/v1/sessions", spec).ok().json)


def end(session, days_ago=0):
    session.close().ok()
    until(lambda: not list(session.daemon.state.glob(f"run/{session.id}*")))
    then = time.time() - days_ago * DAY_S
    os.utime(session.daemon.state / f"receipts/{session.id}.json", (then, then))
    return session


def left(*sessions):
    """Of each, which of its record and receipt can still be fetched."""
    return [[part for part in ("record", "receipt")
             if session.request("GET", f"/{part}", role="owner").status == 200]
            for session in sessions]


@pytest.mark.parametrize("ceiling, exports, starts", [
    ({}, False, False), ({"grants": ["clipboard"], "export": True}, True, False),
    ({"grants": ["files"]}, True, True), ({"grants": ["exec"], "export": False}, False, True)])
def test_a_ceiling_bounds_exports_and_saved_states(daemon, ceiling, exports, starts):
    call = tenant(daemon, "acme", **ceiling)
    session = opened(daemon, call, PLAIN)
    call("POST", f"{session.path}/checkpoints", {"name": "a"}).ok()
    export = ("POST", f"{session.path}/checkpoints/a/export", RECIPIENTS)
    sealed = daemon.request(*export).ok().body
    origin = {"saved": base64.b64encode(sealed).decode(), "identity": IDENTITY}
    for permitted, reply in [(exports, call(*export)), (starts, call("POST", "/v1/saved", b"age")),
                             (starts, call("POST", "/v1/sessions", {**PLAIN, "from": origin}))]:
        assert reply.ok() if permitted else reply.error == (403, "beyond_ceiling")
    call("POST", f"{session.path}/fork", {}).ok()


def test_a_ceiling_bounds_the_bytes_of_kept_records_and_deletes_none(daemon):
    call, rival = tenant(daemon, "acme", record_mb=16, kept_mb=32), tenant(daemon, "rival")
    others = end(opened(daemon, rival, KEPT))
    first, second = opened(daemon, call, KEPT), opened(daemon, call, KEPT)
    for path, body in ("/v1/sessions", KEPT), (f"{first.path}/fork", {}):
        refused = call("POST", path, body)
        assert refused.error == (429, "quota_reached") and "kept_mb" in refused.message
    opened(daemon, call, PLAIN).close()
    end(first)
    restart(daemon)
    assert call("POST", "/v1/sessions", KEPT).status == 429
    assert left(first) == [["record", "receipt"]]

    assert call("POST", "/v1/prune", {"older_than_s": 0, "receipts": True}).status == 403
    assert call("POST", "/v1/prune", {"older_than_s": 0}).ok().json["records"] == 1
    assert left(first, others) == [["receipt"], ["record", "receipt"]]
    assert (daemon.state / f"records/{second.id}.tar").exists()
    opened(daemon, call, KEPT)


def test_a_ceiling_that_names_no_kept_mb_still_has_one(daemon):
    call = tenant(daemon, "acme", max_sessions=1, record_mb=16)
    first = end(opened(daemon, call, KEPT))
    end(opened(daemon, call, KEPT))
    os.truncate(daemon.state / f"records/{first.id}.tar", 16 << 20)
    assert call("POST", "/v1/sessions", KEPT).error == (429, "quota_reached")


def test_records_and_receipts_go_only_when_and_as_far_as_asked(daemon):
    whole = ["record", "receipt"]
    sessions = [end(daemon.open(**KEPT), days) for days in (900, 90, 9, 0)]
    restart(daemon)
    assert daemon.cli("prune").returncode == 2
    assert daemon.request("POST", "/v1/prune", {}).error == (400, "missing_field")
    said = daemon.cli("prune", "--older-than", "30d", "--receipts", "--dry-run").stdout
    assert said.startswith("Would delete 2 kept records and 2 receipts")
    assert left(*sessions) == [whole] * 4

    assert "1 kept record and 0 receipts" in daemon.cli("prune", "--older-than", "365d").stdout
    assert left(*sessions) == [["receipt"], whole, whole, whole]
    daemon.cli("prune", "--older-than", "365d", "--receipts")
    assert left(*sessions) == [[], whole, whole, whole]

    daemon.command += ["--retain-days", "30", "--retain-record-days", "7"]
    restart(daemon)
    until(lambda: left(*sessions) == [[], [], ["receipt"], whole])
    refused = subprocess.run([MAYFLY, "serve", "--retain-days", "-1"], capture_output=True)
    assert refused.returncode == 2 and b"negative" in refused.stderr
