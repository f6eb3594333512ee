"""Each program of a session is killed, and stopped, at each moment of the session's life.

The quick form runs a seeded sample. MAYFLY_SOAK=1 runs all of it: see docs/testing.md.
"""

import contextlib
import http.client
import itertools
import random
import re
import subprocess
import threading
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from signal import SIGCONT, SIGKILL, SIGSTOP

import pytest

from harness import host, until
from harness.daemon import Session
from harness.faults import (
    LONG,
    PATIENCE_S,
    SEED,
    await_nothing_left,
    await_receipt,
    is_stopped,
    receipt_of,
    report,
    strike,
)
from harness.guest import PLAIN, daemon_of, shell

SAMPLE = 10
MOMENTS = ["start", "work", "approval", "checkpoint", "reset", "close"]

# What the death of each leads to: the receipt's reason, or None if the session goes on.
VICTIMS = {
    "sessiond": None,
    "mayfly-keeper": "crashed",
    "mayfly-vault": "failed",
    "mayfly-record": "failed",
    "mayfly-sealer": "failed",
    "mayfly-egress": "failed",
    "mayfly-viewer": "failed",
    "mayfly-sandbox": "failed",
    "guest's init": "failed",
    "guest-agent": "failed",
    "Xvfb": "failed",
    "guest-runner": None,
    "openbox": None,
    "chromium": None,
}
# Nothing waits for these, so they may stay stopped until something does.
IDLE = {"guest's init", "guest-runner"}
# No parent of these listens for a stop, so whoever stops one must continue it.
UNATTENDED = {"sessiond", "guest-agent", "chromium"}


def cases():
    every = [
        pytest.param(victim, number, moment, user, id=f"{victim}-{number.name}-{moment}-{user}")
        for victim, number, moment, user in itertools.product(
            VICTIMS, [SIGKILL, SIGSTOP], MOMENTS, ["root", "user"]
        )
        if victim != "guest-runner" or moment not in ("start", "reset")  # a command starts it
    ]
    dice = random.Random(SEED)
    one_user_each = [dice.choice(pair) for pair in zip(every[::2], every[1::2])]
    return one_user_each if LONG else dice.sample(one_user_each, SAMPLE)


@pytest.fixture(scope="module")
def daemons():
    with daemon_of("root") as root, daemon_of("user") as user:
        yield {"root": root, "user": user}


@pytest.fixture(scope="module")
def recipient():
    made = subprocess.run(["age-keygen"], capture_output=True, text=True, check=True)
    return re.search(r"age1\w+", made.stdout)[0]


@pytest.fixture(scope="module")
def times():
    seconds = defaultdict(list)
    yield seconds
    for outcome, each in sorted(seconds.items()):
        report(outcome, each)


class Trial:
    """One session, the request that is under way in it, and one signal."""

    def __init__(self, daemon, site, victim, number, dice, pool):
        self.daemon, self.site, self.dice, self.pool = daemon, site, dice, pool
        self.victim, self.number = victim, number
        self.session = self.id = self.pid = self.struck_at = None
        self.written = ""
        self.tree = []
        self.struck = threading.Event()

    def look(self):
        """The victim's pid, if it runs. Notes the session's processes on the way."""
        tree = host.below(self.daemon.process.pid)
        self.tree += [p for p in tree if p not in self.tree]
        keepers = [p for p in tree if p.name == "mayfly-keeper"]
        if not keepers:
            return None
        self.id = self.id or b"".join(host.command_line(keepers[0].pid)[1:]).decode()
        sandboxes = [p.pid for p in tree if p.name in ("mayfly-sandbox", "bwrap")]
        special = {
            "sessiond": [self.daemon.process.pid],
            "mayfly-sandbox": sandboxes,
            "guest's init": [p.pid for p in tree if p.name == "bwrap" and p.parent in sandboxes],
        }
        found = special.get(self.victim, [p.pid for p in tree if p.name == self.victim])
        return self.id and found and found[0]

    def strike_within(self, seconds, begin=lambda: None):
        self.pid = until(self.look, PATIENCE_S)
        under_way = begin()
        time.sleep(self.dice.uniform(0, seconds))  # the seed chooses the moment
        strike(self.pid, self.number)
        self.struck_at = time.monotonic()
        self.struck.set()
        if self.victim == "sessiond" and self.number == SIGKILL:
            self.daemon.process.wait()
            self.daemon.start()
        elif self.victim in UNATTENDED and self.number == SIGSTOP:
            time.sleep(0.3)
            strike(self.pid, SIGCONT)
        return under_way

    def repeat(self, step):
        """Runs `step` until the signal is sent, and returns the last reply."""

        def loop():
            while (reply := step()).status < 300 and not self.struck.is_set():
                pass
            return reply

        return self.pool.submit(loop)

    def as_owner(self, method, path, body=None):
        return self.session.request(method, path, body, role="owner")

    def during_start(self, spec):
        opening = self.pool.submit(self.daemon.request, "POST", "/v1/sessions", spec)
        self.strike_within(0.05)
        return opening

    def during_work(self):
        def step():
            self.as_owner("POST", "/exec", {"argv": ["sh", "-c", "head -c 1M /dev/urandom > f"]})
            batch = {"actions": [{"type": "type", "text": "# work\n"}], "screenshot": True}
            return self.session.request("POST", "/actions", batch)

        working = self.repeat(step)
        self.strike_within(0.3)
        return working

    def during_approval(self):
        post = (
            f"exec 3<>/dev/tcp/localhost/{self.site.port}; printf 'POST /pay HTTP/1.1\\r\\n"
            f"Host: {self.site.host}\\r\\nContent-Length: 0\\r\\n\\r\\n' >&3; head -n 1 <&3"
        )
        shell(self.session, 'setsid bash -c "$POST" >answer 2>&1 &', env={"POST": post})
        [approval] = until(lambda: self.session.status()["pending_approvals"])
        self.strike_within(0)
        assert not self.site.received("/pay")
        if self.number == SIGKILL and (VICTIMS[self.victim] or self.victim == "guest-runner"):
            return None
        decision = {"decision": "allow"}
        self.session.request("POST", f"/approvals/{approval}", decision, role="review").ok()
        self.site.wait_for("/pay")
        self.site.requests.clear()

    def during_checkpoint(self):
        taking = self.repeat(lambda: self.as_owner("POST", "/checkpoints", {}))
        self.strike_within(0.2)
        return taking

    def during_reset(self):
        checkpoint = self.as_owner("POST", "/checkpoints", {}).ok().json["id"]
        resetting = self.repeat(lambda: self.as_owner("POST", "/reset", {"checkpoint": checkpoint}))
        time.sleep(self.dice.uniform(0, 0.3))
        self.strike_within(0)
        return resetting

    def during_close(self):
        return self.strike_within(0.03, lambda: self.pool.submit(self.session.close))

    def works(self):
        """False only once the session has ended."""

        def attempt():
            batch = {"actions": [{"type": "move", "x": 9, "y": 9}], "screenshot": True}
            if self.victim == "chromium":
                batch["actions"].append({"type": "navigate", "url": self.site.url})
            reply = self.session.request("POST", "/actions", batch)
            if reply.status == 410:
                return "ended"
            ran = self.as_owner("POST", "/exec", {"argv": ["cat", "before"]})
            well = reply.status == 200 and all(each["ok"] for each in reply.json["results"])
            return well and ran.status == 200 and ran.json["stdout"] == self.written and "works"

        return until(attempt, PATIENCE_S) == "works"


def answer_of(under_way, trial):
    """No request hangs. Only the daemon's own death leaves one without an answer."""
    try:
        return under_way and under_way.result()
    except (OSError, http.client.HTTPException):
        if (trial.victim, trial.number) != ("sessiond", SIGKILL):
            raise


@pytest.mark.timeout(300)
@pytest.mark.parametrize("victim, number, moment, user", cases())
def test_a_session_recovers_or_ends_with_a_receipt_and_nothing_left(
    daemons, site, recipient, times, victim, number, moment, user
):
    daemon = daemons[user]
    site.pages.update({"/": "<input autofocus>", "/pay": "paid"})
    spec = {
        **({"url": site.url} if victim == "chromium" else PLAIN),
        "grants": ["exec"],
        "network": {"allow": [site.host]},
        "approve": [{"host": site.host, "method": "POST", "path": "/pay"}],
        "keep": {"recipients": [recipient]},
    }
    with ThreadPoolExecutor(1) as pool, contextlib.ExitStack() as cleanup:
        dice = random.Random(f"{SEED} {victim} {number.name} {moment}")
        trial = Trial(daemon, site, victim, number, dice, pool)
        cleanup.callback(lambda: daemon.request("DELETE", f"/v1/sessions/{trial.id}"))
        cleanup.callback(trial.struck.set)
        if moment == "start":
            reply = answer_of(trial.during_start(spec), trial)
            trial.session = Session(daemon, reply.json) if reply and reply.status == 201 else None
        else:
            trial.session = daemon.open(**spec)
            trial.written = shell(trial.session, "echo kept | tee before")
            reply = answer_of(getattr(trial, f"during_{moment}")(), trial)
        outcome = judge(trial, moment, reply)
        took = time.monotonic() - trial.struck_at
        times[f"{number.name}, {outcome}"].append(took)
        print(f"{victim}, {number.name}, {moment}, {user}: {outcome} in {took:.2f} s")

    await_nothing_left(daemon, trial.id, trial.tree)
    assert not site.received("/pay"), "nobody allowed it"
    record = daemon.state / f"records/{trial.id}.tar"
    if trial.session or receipt_of(daemon, trial.id):
        verified = daemon.cli("verify", record)
        assert verified.returncode == 0, verified
    else:
        assert not record.exists()


def judge(trial, moment, reply):
    """Waits for what the signal must lead to, and names it."""
    killed = trial.number == SIGKILL
    fatal = killed and VICTIMS[trial.victim]
    if not killed:
        assert not reply or reply.status < 300, reply.body

    if not trial.session:
        if trial.victim == "sessiond":  # the desktop may have been ready just in time
            trial.daemon.request("DELETE", f"/v1/sessions/{trial.id}")
        await_nothing_left(trial.daemon, trial.id, trial.tree)
        return "the open failed"

    if moment == "close":
        trial.session.close()  # a killed daemon may not have passed it on
        reasons = {"closed", fatal}
    elif fatal and moment != "reset":
        reasons = {fatal}
    elif trial.works():
        # A reset replaces the guest and the vault, and may have been about to.
        assert not fatal or moment == "reset"
        if not killed and trial.victim not in IDLE:
            until(lambda: not is_stopped(trial.pid), PATIENCE_S)
        trial.look()
        return "recovered"
    else:
        assert killed and moment in ("start", "reset"), trial.daemon.log.read_text()[-2000:]
        reasons = {fatal or "failed"}
    assert await_receipt(trial.session)["reason"] in reasons
    await_nothing_left(trial.daemon, trial.id, trial.tree)
    return "ended"
