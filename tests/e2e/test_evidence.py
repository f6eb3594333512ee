"""Kept records and receipts: what they hold, what survives a crash, and what tampering shows."""

import base64
import hashlib
import io
import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import tarfile
import urllib.error
import urllib.request
from pathlib import Path
from types import SimpleNamespace

import pytest
from PIL import Image

from harness import ROOT, host, until
from harness.chromium import Chromium
from harness.cli import Cli
from harness.daemon import Daemon, Session
from harness.rootless import RootlessDaemon
from harness.site import Site
from harness.video import Video

CANARY = "Canary-51-plum"
PAGE = f"""<title>{CANARY} &lt;img src=x onerror=alert(1)&gt;</title>
<body style="height:100vh;background:#00f" onclick="this.style.background='#f00'">"""
MOVE = {"type": "move", "x": 5, "y": 5}
NOISE = ["xterm", "-maximized", "-geometry", "210x60", "-e", "sh", "-c",
         "read go; while :; do head -c 9000 /dev/urandom | base64 -w 0; sleep 0.02; done"]


def members(path):
    with tarfile.open(path) as archive:
        return [(member.name, archive.extractfile(member).read()) for member in archive]


def pack(path, contents):
    with tarfile.open(path, "w") as archive:
        for name, content in contents:
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return path


def sealed_log(cli, path):
    """The log so far, or "" while a segment is half written."""
    return cli.run("replay", path, "--log", "--json").stdout


def payload_of(receipt):
    return json.loads(base64.b64decode(receipt["payload"]))


def open_kept(cli, daemon, *args):
    session = Session(daemon, cli.json("open", "--keep", *args))
    return session, daemon.state / f"records/{session.id}.tar"


def process_of(session, name):
    [found] = [process for process in host.tree_of(session) if process.name == name]
    return found.pid


@pytest.fixture(scope="module")
def kept(daemon, tmp_path_factory):
    """A closed session of at least three segments, whose last act turned the page red."""
    cli = Cli(tmp_path_factory.mktemp("kept"), MAYFLY_STATE_DIR=daemon.state)
    with Site({"/": PAGE}) as site:
        session, path = open_kept(cli, daemon, site.url, "--label", "task=Läbel-77")
        session.act(MOVE, screenshot=True)
        until(lambda: '"step"' in sealed_log(cli, path))
        session.act({"type": "click", "x": 600, "y": 500})
        receipt = session.close().ok().json
    key = cli.folder / "host.pem"
    key.write_bytes(daemon.request("GET", "/v1/signing-key").ok().body)
    return SimpleNamespace(cli=cli, session=session, path=path, receipt=receipt, key=key,
                           identity=cli.folder / "home/.config/mayfly/identity.txt")


def test_the_documented_commands_open_and_verify_a_record(kept, tmp_path):
    recipe = "".join(re.findall(r"```sh\n(.*?)```", (ROOT / "docs/evidence.md").read_text(), re.S))
    (tmp_path / "record.tar").write_bytes(kept.session.request("GET", "/record", role="owner").body)
    shutil.copy(kept.identity, tmp_path)
    shutil.copy(kept.key, tmp_path)
    done = subprocess.run(["sh", "-ec", recipe], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "Signature Verified Successfully\n"), done.stderr
    record = payload_of(kept.receipt)["record"]
    video = (tmp_path / "video.raw").read_bytes()
    assert hashlib.sha256(video).hexdigest() == record["video"]["sha256"]
    assert len(list((tmp_path / "pictures").iterdir())) == record["pictures"] > 0
    assert CANARY in (tmp_path / "events.jsonl").read_text()

    contents = members(kept.path)
    pack(tmp_path / "record.tar", [("mayfly.json", contents[0][1] + b" "), *contents[1:]])
    assert subprocess.run(["sh", "-ec", recipe], cwd=tmp_path, capture_output=True).returncode == 1


def test_nothing_readable_is_in_the_state_folder_or_the_records_blocks(daemon, site):
    with daemon.open(app=["xterm"], log_text=True) as session:
        session.act({"type": "type", "text": CANARY * 20}, *[{"type": "wait", "ms": 0}] * 99)
        assert CANARY.encode() in session.request("GET", "/events", role="owner").body
        files = [fd.read_bytes() for fd in Path(f"/proc/{process_of(session, 'mayfly-record')}/fd")
                 .iterdir() if str(daemon.state) in os.readlink(fd) and fd.is_file()]
        assert len(files) == 1 and len(files[0]) >= 8192
        assert not re.search(rb'Canary|"prev"', files[0])
        assert payload_of(session.close().json)["record"]["kept"] is None
    assert not (daemon.state / f"records/{session.id}.tar").exists()


def test_a_kept_record_and_its_receipt_show_no_content(kept, daemon):
    stored = b"".join(path.read_bytes() for path in daemon.state.rglob("*") if path.is_file())
    assert kept.path.read_bytes() in stored
    for text in (CANARY, "bel-77", "localhost:", "JFIF"):
        assert text.encode() not in stored + base64.b64decode(kept.receipt["payload"])
    assert kept.identity.stat().st_mode & 0o077 == 0


def test_verify_needs_no_identity_and_says_which_key_it_trusted(kept, daemon, tmp_path):
    stranger = Cli(tmp_path)
    assert str(daemon.state / "signing-key.pem") in kept.cli.ok("verify", kept.session.id[:8])
    assert "no key to trust" in stranger.fails("verify", kept.path)
    assert f"from {kept.key}" in stranger.ok("verify", kept.path, "--key", kept.key)
    remote = stranger.but(MAYFLY_URL=daemon.url, MAYFLY_TOKEN=kept.session.tokens["watch"])
    assert remote.json("receipt", kept.session.id, "--record", "copy.tar") == kept.receipt
    assert remote.json("verify", "copy.tar")["receipt"] == payload_of(kept.receipt)
    subprocess.run(["openssl", "genpkey", "-algorithm", "ed25519", "-out", tmp_path / "other.pem"],
                   check=True)
    assert "not by the trusted key" in stranger.fails("verify", kept.path, "--key", "other.pem")
    assert "not a PEM file" in stranger.fails("verify", kept.path, "--key", kept.identity)
    assert "neither a receipt nor" in stranger.fails("verify", kept.key)


def flipped(member):
    return member[0], member[1][:-1] + bytes([member[1][-1] ^ 1])


def rechained(contents):
    """What a forger who knows the format would do."""
    link = hashlib.sha256(contents[0][1]).hexdigest()
    yield contents[0]
    for name, content in contents[1:-1]:
        link = hashlib.sha256((link + hashlib.sha256(content).hexdigest()).encode()).hexdigest()
        yield f"{name[:8]}-{link}.age", content
    yield contents[-1]


@pytest.mark.parametrize("tamper, said", [
    (lambda m: [*m[:2], flipped(m[2]), *m[3:]], "segment 2 was altered"),
    (lambda m: [flipped(m[0]), *m[1:]], "or the header before it, was altered"),
    (lambda m: rechained([*m[:2], flipped(m[2]), *m[3:]]), "not the one in the receipt"),
    (lambda m: [*m[:2], *m[3:]], "segment 2 was cut out"),
    (lambda m: [*m[:-2], m[-1]], "was cut out"),
    (lambda m: m[1:], "the header, mayfly.json, was cut out"),
    (lambda m: m[:-1], "has no receipt"),
    (lambda m: [m[0], m[2], m[1], *m[3:]], "segment 1 was reordered"),
    (lambda m: [m[0], (m[1][0], m[2][1]), (m[2][0], m[1][1]), *m[3:]], "segment 1 was reordered"),
    (lambda m: [*m, flipped(m[-2])], "a second segment"),
    (lambda m: [*m, ("00000099" + m[1][0][8:], m[1][1])], "segments were added"),
    (lambda m: [*m, ("0.age", m[1][1])], '"0.age" was added'),
])
def test_verify_names_what_was_altered_cut_or_reordered(kept, tmp_path, tamper, said):
    contents = members(kept.path)
    kept.cli.ok("verify", pack(tmp_path / "repacked.tar", contents))
    assert said in kept.cli.fails("verify", pack(tmp_path / "tampered.tar", tamper(contents)))


def test_a_record_cut_anywhere_fails(kept, tmp_path):
    whole = kept.path.read_bytes()
    for size in (0, 100, 1024, 1500, len(whole) // 2, len(whole) - 2000):
        (tmp_path / "cut.tar").write_bytes(whole[:size])
        assert re.search("cut|damaged", kept.cli.fails("verify", tmp_path / "cut.tar"))


def test_an_altered_receipt_or_log_is_named(kept, tmp_path):
    def verify(receipt=kept.receipt, log=None):
        (tmp_path / "receipt").write_text(json.dumps(receipt), encoding="utf-16")
        (tmp_path / "log").write_text("\r\n".join(log or lines))
        return kept.cli.run("verify", tmp_path / "receipt", "--log", tmp_path / "log").stdout

    lines = sealed_log(kept.cli, kept.path).splitlines()
    forged = base64.b64decode(kept.receipt["payload"]).replace(b'"closed"', b'"ttl"')
    assert verify().startswith("OK")
    assert "was altered" in verify({**kept.receipt, "payload": base64.b64encode(forged).decode()})
    assert "was altered" in verify({**kept.receipt, "signature": "?" + kept.receipt["signature"]})
    assert "event 2 of the log was altered" in verify(
        log=[lines[0], lines[1].replace('"t_ms":', '"t_ms":1'), *lines[2:]])
    assert "event 2 was cut out" in verify(log=[lines[0], *lines[2:]])
    assert "were cut out" in verify(log=lines[:-2])
    assert "event 2 of the log was reordered" in verify(
        log=[lines[0], lines[2], lines[1], *lines[3:]])


def test_the_kept_video_ends_with_the_last_click(kept):
    kept.cli.ok("replay", kept.path, "--video", "out.webm")
    last = Video((kept.cli.folder / "out.webm").read_bytes()).frame(-1)
    assert last.getpixel((900, 600)) == pytest.approx((255, 0, 0), abs=20)


def test_replay_refuses_the_wrong_identity_and_an_altered_record(kept, tmp_path):
    subprocess.run(["age-keygen", "-o", tmp_path / "other"], check=True, capture_output=True)
    assert "--identity" in kept.cli.fails("replay", kept.path, "--log", "-i", tmp_path / "other")
    contents = members(kept.path)
    altered = pack(tmp_path / "altered.tar", [*contents[:-2], flipped(contents[-2]), contents[-1]])
    assert "--force" in kept.cli.fails("replay", altered, "--log")
    forced = kept.cli.run("replay", altered, "--log", "--force")
    assert " open " in forced.stdout and "not verified" in forced.stderr


def test_replay_shows_the_record_offline_behind_a_token(kept, tmp_path):
    def get(route, token, method="GET"):
        request = urllib.request.Request(
            origin + kept.session.path + route, None, {"Authorization": f"Bearer {token}"},
            method=method)
        try:
            return urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request).read()
        except urllib.error.HTTPError as error:
            return error.code

    keys = ("--identity", kept.identity, "--key", kept.key)
    with Cli(tmp_path).running("replay", kept.path, *keys) as replay:
        link = replay.stdout.readline().strip()
        origin, token = link.split("/view/")[0], link.split("=")[1]
        assert [get(route, "wrong") for route in ("", "/events", "/recording")] == [401] * 3
        assert get("", token, "DELETE") == 405
        assert json.loads(get("", token))["state"] == "replay"
        events = [json.loads(line) for line in get("/events?after=1", token).splitlines()]
        assert (events[0]["seq"], events[-1]["type"]) == (2, "close")
        picture = next(event["picture"] for event in events if event["type"] == "step")
        assert Image.open(io.BytesIO(get(f"/pictures/{picture}", token))).format == "JPEG"
        with Chromium() as browser, browser.tab(link) as tab:
            tab.wait_for_text(f"{CANARY} <img")
            until(lambda: tab.js("document.querySelector('video')?.videoWidth") == 1280)
            assert tab.faults() == []
        replay.send_signal(signal.SIGINT)
        assert replay.wait() == 0
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("victim", ["mayfly-keeper", "mayfly-record", "mayfly-sealer"])
def test_a_crash_leaves_a_record_that_verifies_and_plays(daemon, tmp_path, victim):
    cli = Cli(tmp_path, MAYFLY_STATE_DIR=daemon.state)
    session, path = open_kept(cli, daemon, "--app", "xterm")
    session.act(MOVE, screenshot=True)
    until(lambda: '"step"' in sealed_log(cli, path))
    os.kill(process_of(session, victim), signal.SIGKILL)
    until(lambda: session.request("GET", "/receipt", role="owner").status == 200)
    receipt = cli.json("verify", path)["receipt"]
    assert receipt["reason"] == ("crashed" if victim == "mayfly-keeper" else "failed")
    assert receipt["record"]["kept"]["complete"] is False
    assert receipt["key"] == ("destroyed" if victim == "mayfly-sealer" else "inferred")
    cli.ok("replay", path, "--video", "out.webm")
    assert Video((tmp_path / "out.webm").read_bytes()).frame(-1).size == (1280, 800)


def test_a_full_record_pauses_the_session_and_the_receipt_says_so(daemon):
    with daemon.open(app=NOISE, record_mb=2) as session:
        session.act({"type": "key", "keys": "Enter"})
        until(lambda: session.status()["state"] == "paused", 90)
        assert "record_mb" in session.request("POST", "/resume", role="owner").message
        assert session.events()[-1]["type"] in ("pause", "changes")
        assert payload_of(session.close().json)["record"]["failure"] == "record_full"


def test_a_full_disk_pauses_the_session_and_what_was_sealed_still_opens(tmp_path):
    """The daemon's `records` is a small file system in a mount namespace of its own."""
    records = tmp_path / "state/records"
    records.mkdir(parents=True)
    mount = 'mount -t tmpfs -o size=200k records "$0" && exec "$@"'
    with Daemon(wrapper=["unshare", "--mount", "sh", "-c", mount, records],
                state=records.parent) as daemon:
        cli = Cli(tmp_path, MAYFLY_STATE_DIR=daemon.state)
        session = Session(daemon, cli.json("open", "--keep", "--app", shlex.join(NOISE)))
        path = f"/proc/{daemon.process.pid}/root{records}/{session.id}.tar"
        until(lambda: sealed_log(cli, path))
        session.act({"type": "key", "keys": "Enter"})
        until(lambda: session.status()["state"] == "paused", 90)
        assert "No space left" in session.request("POST", "/resume", role="owner").message
        assert session.events("pause")
        assert Video(session.request("GET", "/recording", role="owner").ok().body).times
        session.close().ok()
        receipt = cli.json("verify", path)["receipt"]
        assert (receipt["reason"], receipt["record"]["failure"]) == ("closed", "record_failed")
        assert receipt["record"]["kept"]["complete"] is False
        assert '"open"' in sealed_log(cli, path)
        assert "No space left" in daemon.log.read_text()


def test_an_ordinary_user_keeps_a_record_with_confined_helpers(tmp_path):
    with RootlessDaemon() as daemon:
        cli = Cli(tmp_path, MAYFLY_STATE_DIR=daemon.state)
        session, path = open_kept(cli, daemon, "--app", "xterm")
        until(lambda: sealed_log(cli, path))
        for name in ("mayfly-record", "mayfly-sealer"):
            status = Path(f"/proc/{process_of(session, name)}/status").read_text()
            assert "Seccomp:\t2" in status and "NoNewPrivs:\t1" in status
        session.close().ok()
        assert cli.json("verify", path)["receipt"]["record"]["kept"]["complete"] is True
