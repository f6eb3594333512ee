"""The main job: an agent drives a clean encrypted desktop, and close destroys it."""

import base64
import json
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import parse_qs

import pytest

from harness import host, until
from harness.daemon import Daemon
from harness.rootless import RootlessDaemon

LOGIN = """<form method=post action=/login>
<input name=user autofocus><input name=password type=password><button>Log in</button></form>"""
ORDER = """<form method=post action=/order><textarea name=note autofocus></textarea>
<button style="position:fixed;left:0;top:200px;width:100%;height:100%">Order</button></form>"""
STORE = """<script>
const report = seen => fetch('/report', {method: 'POST', body: JSON.stringify(seen)});
const before = {cookie: document.cookie, stored: localStorage.getItem('canary')};
if (location.hash) {
    const canary = location.hash.slice(1);
    document.cookie = `canary=${canary}; max-age=3600`;
    localStorage.setItem('canary', canary);
    const opening = indexedDB.open('db');
    opening.onupgradeneeded = () => opening.result.createObjectStore('s').put(canary, 'k');
    opening.onsuccess = () => report(before);
} else report(before);
</script>"""


def log_in(handler):
    handler.reply(status=303, headers={"Location": "/account", "Set-Cookie": "sid=1; HttpOnly"})


@pytest.mark.parametrize("start", [Daemon, RootlessDaemon], ids=["root", "ordinary user"])
def test_a_login_and_a_form_reach_the_site_and_close_leaves_nothing(start, site):
    site.pages.update({"/": LOGIN, "/login": log_in, "/account": ORDER, "/order": "Thanks"})
    mounts = Path("/proc/self/mountinfo").read_text()
    with start() as daemon:
        session = daemon.open(url=site.url)
        session.act({"type": "type", "text": "ann\tpässword 1\n"}, settle=True)
        assert parse_qs(site.wait_for("/login").body.decode()) == {
            "user": ["ann"],
            "password": ["pässword 1"],
        }
        site.wait_for("/account")
        session.act(settle=True)
        reply = session.act(
            {"type": "type", "text": "two 図書"},
            {"type": "click", "x": 640, "y": 600},
            screenshot=True,
        )
        order = site.wait_for("/order")
        assert parse_qs(order.body.decode()) == {"note": ["two 図書"]}
        assert order.headers["Cookie"] == "sid=1"
        assert base64.b64decode(reply["screenshot"]["data"]).startswith(b"\x89PNG")

        tree = host.tree_of(session)
        assert {"Xvfb", "chromium", "guest-agent", "mayfly-vault"} <= {p.name for p in tree}
        assert 0 not in {os.stat(f"/proc/{p.pid}").st_uid for p in tree if p.name == "Xvfb"}
        receipt = json.loads(base64.b64decode(session.close().ok().json["payload"]))
        assert (receipt["session"], receipt["key"]) == (session.id, "destroyed")
        assert host.still_running(tree) == []
        assert host.files_of(session) == [f"receipts/{session.id}.json"]
        assert Path("/proc/self/mountinfo").read_text() == mounts
        assert session.request("GET").error == (410, "closed")


def test_what_the_browser_stores_is_on_no_disk_and_in_no_other_session(daemon, site):
    canary = "canary-" + os.urandom(8).hex()
    site.pages["/"] = STORE

    def holds_canary(path):
        content = path.read_bytes()
        return canary.encode() in content or canary.encode("utf-16-le") in content

    def files_under(folder):
        return [
            Path(root, name)
            for root, _, names in os.walk(folder)
            for name in names
            if Path(root, name).is_file()
        ]

    with daemon.open(url=f"{site.url}/#{canary}", labels={"task": canary}) as first:
        until(site.reports)
        tree = host.tree_of(first)
        # The control: the same search finds it from inside, where the profile is plain text.
        inside = Path(f"/proc/{host.pid_of(first, 'chromium')}/root/run/browser")
        until(lambda: any(map(holds_canary, files_under(inside))))
        blocks = host.unlinked_files(tree, daemon.state)
        assert sum(path.stat().st_size for path in blocks) > 500_000
        assert not any(map(holds_canary, blocks + files_under(daemon.state)))

        with daemon.open(url=site.url):
            until(lambda: len(site.reports()) == 2)
        assert site.reports()[1] == {"cookie": "", "stored": None}
        first.act({"type": "navigate", "url": f"{site.url}/?again"})
        until(lambda: len(site.reports()) == 3)
        assert site.reports()[2] == {"cookie": f"canary={canary}", "stored": canary}
    assert not any(map(holds_canary, files_under(daemon.state)))
    assert canary not in daemon.log.read_text()


def test_sessions_opened_at_once_keep_their_own_screens(daemon, site):
    site.pages.update({"/": "<form action=/sent><input name=word autofocus></form>", "/sent": ""})
    words = ["ash", "birch", "cedar", "dogwood"]
    with ThreadPoolExecutor(len(words)) as pool:
        sessions = list(pool.map(lambda word: daemon.open(url=site.url, labels={"w": word}), words))
        sessions.pop().close().ok()
        list(pool.map(lambda s, w: s.act({"type": "type", "text": w + "\n"}), sessions, words))
    until(lambda: len(site.received("/sent")) == 3)
    assert sorted(r.path for r in site.received("/sent")) == [f"/sent?word={w}" for w in words[:3]]
    listed = daemon.request("GET", "/v1/sessions?label=w=birch").json["sessions"]
    assert [found["id"] for found in listed] == [sessions[1].id]
    for session in sessions:
        session.close().ok()


def test_a_failed_start_says_why_and_leaves_nothing():
    with Daemon() as daemon:
        before = sorted(daemon.state.rglob("*"))
        reply = daemon.request("POST", "/v1/sessions", {"app": ["no-such-program"]})
        assert reply.status >= 400 and "no-such-program" in reply.message
        assert [p for p in host.processes() if p.parent == daemon.process.pid] == []
        assert sorted(daemon.state.rglob("*")) == before
        assert daemon.request("GET", "/v1/sessions").json == {"sessions": []}
