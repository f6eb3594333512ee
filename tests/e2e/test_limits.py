"""Input past each stated limit is refused, while the daemon and the keeper have little room."""

import resource
import socket
import struct

import pytest

from harness import LIBEXEC
from harness.daemon import Daemon
from harness.guest import PLAIN
from harness.host import pid_of
from harness.peer import Peer

KIB, MIB = 1 << 10, 1 << 20
SECRET = {"name": "a", "value": "abc-123", "host": "a.example", "header": "X"}


def cap(pid):
    """A sanitizer reserves terabytes, so only time is capped there."""
    if b"__asan_init" not in (LIBEXEC / "sessiond").read_bytes():
        resource.prlimit(pid, resource.RLIMIT_DATA, (384 * MIB, 384 * MIB))
    resource.prlimit(pid, resource.RLIMIT_CPU, (30, 30))


@pytest.fixture(scope="module")
def session():
    with Daemon() as daemon, daemon.open(grants=["exec", "clipboard"], **PLAIN) as opened:
        cap(daemon.process.pid)
        cap(pid_of(opened, "mayfly-keeper"))
        yield opened
        assert opened.status()["state"] == "running"


def text(size):
    return "a" * size


def names(count):
    return {f"n{index}": "" for index in range(count)}


def one(kind, **fields):
    return {"actions": [{"type": kind, **fields}]}


# What the refusal must name, the limit, and a body that asks for so much.
SPECS = [
    ("url", 8 * KIB, lambda n: {"url": "a.example/" + text(n - len("https://a.example/"))}),
    ("labels", 32, lambda n: {"labels": names(n)}),
    ("labels", 64, lambda n: {"labels": {text(n): ""}}),
    ("labels", 256, lambda n: {"labels": {"a": text(n)}}),
    ("ttl_s", 7 * 86400, lambda n: {"ttl_s": n}),
    ("screen.width", 3840, lambda n: {"screen": {"width": n}}),
    ("app", 256, lambda n: {"app": ["a"] * n}),
    ("network.allow", 1024, lambda n: {"network": {"allow": ["a.example"] * n}}),
    ("secrets", 32, lambda n: {"secrets": [{**SECRET, "name": f"n{i}"} for i in range(n)]}),
    ("secrets[0].value", 4 * KIB, lambda n: {"secrets": [{**SECRET, "value": text(n)}]}),
    ("secrets[0].require", 16, lambda n: {"secrets": [{**SECRET, "require": names(n)}]}),
    ("approve", 128, lambda n: {"approve": [{"writes": True}] * n}),
    ("at most 16", 16, lambda n: {"folders": [{"host": "/usr/share"}] * n}),
    ("1 to 16", 16, lambda n: {"keep": {"recipients": ["age1"] * n}}),
]
BATCHES = [
    ("actions", 1000, lambda n: {"actions": [{"type": "cursor_position"}] * n}),
    ("text", 256 * KIB, lambda n: one("type", text=text(n))),
    ("path", 1000, lambda n: one("drag", path=[[1, 1]] * n)),
    ("keys", 8, lambda n: one("key", keys=[chr(0x4E00 + i) for i in range(n)])),
    ("repeat", 1000, lambda n: one("key", keys="a", repeat=n)),
    ("ms", 300000, lambda n: one("wait", ms=n)),
    ("dy", 1000, lambda n: one("scroll", dy=n)),
    ("url", 8 * KIB, lambda n: one("navigate", url="http://" + text(n - 7))),
    ("message", 4 * KIB, lambda n: one("ask_human", message=text(n))),
    ("width", 4096, lambda n: {**one("wait", ms=0), "screenshot": {"width": n}}),
    ("max_ms", 120000, lambda n: {**one("wait", ms=0), "settle": {"max_ms": n}}),
]
COMMANDS = [
    ("argv", 4096, lambda n: {"argv": ["true"] * n}),
    ("env", 256, lambda n: {"argv": ["true"], "env": names(n)}),
    ("timeout_ms", 86400000, lambda n: {"argv": ["true"], "timeout_ms": n}),
    ("max_output", 2 * MIB, lambda n: {"argv": ["true"], "max_output": n}),
]
CASES = (
    [("/v1/sessions", *case) for case in SPECS]
    + [("/actions", *case) for case in BATCHES]
    + [("/exec", *case) for case in COMMANDS]
)


def post(session, path, body):
    """As the owner, to the daemon or to the session."""
    whole = path if path.startswith("/v1") else session.path + path
    return session.daemon.request("POST", whole, body)


@pytest.mark.parametrize("path, named, limit, ask", CASES, ids=[case[1] for case in CASES])
def test_input_past_a_limit_is_refused_by_name(session, path, named, limit, ask):
    for amount in limit + 1, limit * 10:
        reply = post(session, path, ask(amount))
        assert reply.status == 400 and named in reply.message, reply.body


@pytest.mark.parametrize("path, limit", [("/v1/sessions", 64 * MIB), ("/actions", 4 * MIB)])
def test_a_body_of_too_many_values_or_too_deep_is_refused(session, path, limit):
    many = b'{"a":[' + b"{}," * (limit // 3 - 5) + b"0]}"
    deep = b'{"a":' + b"[" * 2047 + b"]" * 2047 + b"}"
    for body in many, deep:
        assert post(session, path, body).error == (400, "invalid_json")


def test_the_most_values_that_a_body_may_hold_fit_in_memory(session):
    body = b'{"actions":[' + b"{}," * 499000 + b"0]}"
    assert "at most 1000" in post(session, "/actions", body).message


def test_the_clipboard_takes_a_mebibyte_and_no_more(session):
    session.request("PUT", "/clipboard", {"text": text(MIB)}).ok()
    assert session.request("PUT", "/clipboard", {"text": text(MIB + 1)}).status in (400, 413)
    assert session.request("PUT", "/clipboard", b"[" + b"{}," * MIB + b"0]").status in (400, 413)


def test_long_headers_are_refused(session):
    assert session.request("GET", headers={"X": text(64 * KIB)}).status == 431


def frame(body):
    return struct.pack("<III", len(body), 0, 0) + body


@pytest.mark.parametrize(
    "sent",
    [
        lambda: struct.pack("<III", 32 * MIB + 1, 0, 0),
        lambda: struct.pack("<III", 2, 64 * MIB + 1, 0),
        lambda: frame(b'{"op":"update","args":{"a":[' + b"{}," * 10 * MIB + b"0]}}"),
    ],
    ids=["json", "blob", "values"],
)
def test_a_guest_that_sends_too_large_a_frame_loses_only_its_channel(sent):
    guest, feed = socket.socketpair()
    store, record = socket.socketpair()
    with guest, store, Peer.spawn(LIBEXEC / "mayfly-viewer") as viewer:
        with feed, record:
            screen = {"width": 320, "height": 240}
            viewer.call("start", {"screen": screen}, fds=[record.fileno()])
            viewer.call("feed", {}, fds=[feed.fileno()])
        cap(viewer.process.pid)
        guest.settimeout(60)
        guest.sendall(sent())
        assert guest.recv(1) == b""
        assert viewer.call("picture", {"width": 32}).blob.startswith(b"\xff\xd8")
