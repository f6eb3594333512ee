"""/mcp: the tools, through the official clients and a real browser."""

import base64
import re
from functools import partial

import pytest

from harness import until
from harness.mcp import STATELESS, Client, call
from harness.site import Site

BASIC = {"screenshot", "act", "navigate", "read_page", "ask_person", "status"}
FORM = """<title>Form</title><body style="background: #08f">
<form method=post action=/pay><input name=who aria-label='Who " @9,9'><button>Pay</button></form>
<button style="position: fixed; right: 40px; bottom: 40px; width: 8px; height: 8px; padding: 0;
  border: 0; background: #f00" aria-label=Tiny
  onclick="fetch('/report', {method: 'POST', body: '1'})"></button>
<script>console.error("a noted fault")</script>"""
NOISE = """<body style="margin: 0"><canvas id=c width=1900 height=1000></canvas><script>
const noise = new ImageData(1900, 1000);
noise.data.forEach((_, i) => noise.data[i] = i % 4 == 3 ? 255 : Math.random() * 256);
c.getContext("2d").putImageData(noise, 0, 0)</script>"""
LONG = "<body>" + "".join(f"<p>line {n} {'é' * 100}</p>" for n in range(700))


@pytest.fixture(scope="module")
def shop():
    with Site({"/": FORM, "/pay": "paid", "/noise": NOISE, "/long": LONG}) as running:
        yield running


@pytest.fixture(scope="module")
def session(daemon, shop):
    with daemon.open(url=shop.url, screen={"width": 1920, "height": 1080},
                     grants=["exec", "files", "clipboard"],
                     approve=[{"host": shop.host, "path": "/pay"}]) as opened:
        yield opened


@pytest.fixture(scope="module")
def clients(daemon, session):
    http = partial(Client.http, daemon, session.tokens["agent"])
    with http("stateless") as stateless, http("handshake") as handshake, http("sdk") as sdk:
        yield {"stateless": stateless, "handshake": handshake, "sdk": sdk}


@pytest.fixture
def model(clients):
    return clients["stateless"]


def pending(session):
    return until(lambda: session.status()["pending_approvals"])[0]


def decide(session, decision, **fields):
    path = f"/approvals/{pending(session)}"
    session.request("POST", path, {"decision": decision, **fields}, role="review").ok()


def handle_of(result):
    return re.search(r"Opened desktop (\w+)", result.text)[1]


def test_one_endpoint_serves_both_eras(clients):
    assert clients["stateless"].version == STATELESS
    assert clients["handshake"].version == "2025-11-25"
    for client in clients.values():
        assert set(client.tools()) == BASIC | {"exec", "read_file", "write_file", "clipboard"}
        assert client.ok("screenshot").image.getpixel((700, 500)) == (0, 0x88, 0xFF)


def test_a_large_screen_is_shrunk_and_its_points_are_mapped_both_ways(model, shop):
    picture = model.ok("navigate", url=shop.url).image
    assert picture.size == (1456, 819)
    outline = model.ok("read_page", format="controls").text
    assert r'"Who \" @9,9"' in outline
    x, y = map(int, re.search(r'"Tiny" \[\w+\] @(\d+),(\d+)', outline).groups())
    assert picture.getpixel((x, y)) == (255, 0, 0)
    model.ok("act", actions=[{"type": "click", "x": x, "y": y, "text": None}])
    assert until(shop.reports) == [1]
    zoom = model.ok("screenshot", region=[x - 16, y - 9, 32, 18]).image
    assert zoom.width > 1000 and zoom.getpixel((zoom.width // 2, zoom.height // 2))[2] < 40


def test_a_picture_that_png_cannot_shrink_stays_under_a_megabyte(model, shop):
    model.ok("navigate", url=shop.url + "/noise")
    until(lambda: model.ok("screenshot").image.format == "JPEG")
    assert len(model.ok("screenshot").raw["content"][1]["data"]) < 1_000_000


@pytest.mark.parametrize("format", ["outline", "text"])
def test_a_long_page_comes_in_parts_that_lose_nothing(model, shop, format):
    model.ok("navigate", url=shop.url + "/long")
    parts, more = [], ["", 0]
    while more:
        text = model.ok("read_page", format=format, offset=int(more[1])).text
        assert len(text.encode()) < 30_000
        more = re.search(r"\n\nThere is more: call again with offset (\d+)\.$", text)
        parts.append(text[:more.start() if more else None].split("follow.\n\n")[1])
    assert len(parts) > 1
    assert re.findall(r"line (\d+) é{100}", "".join(parts)) == [str(n) for n in range(700)]


def test_a_held_request_is_explained_and_can_be_waited_for(model, session, shop):
    model.ok("navigate", url=shop.url)
    assert "a noted fault" in model.ok("read_page", format="console").text
    ref = re.search(r"textbox .* \[(\w+)\]", model.ok("read_page").text)[1]
    model.ok("act", actions=[{"type": "click", "ref": ref}, {"type": "type", "text": "Zoë\n"}])
    pending(session)
    text = model.ok("screenshot").text
    assert f"is pending: POST {shop.url}/pay" in text and "status with wait_s" in text
    model.start("status", wait_s=90)
    assert "progress" in model.read() and not shop.received("/pay")
    decide(session, "allow")
    assert "is allowed: POST" in model.finish().text
    assert shop.wait_for("/pay").body == b"who=Zo%C3%AB"
    assert model.call("act", actions=[{"type": "click", "ref": "e999999"}]).code == "stale_ref"


def test_a_blocked_host_is_named_with_who_can_allow_it(model, site):
    result = model.call("navigate", url=site.url)
    assert result.code and f"blocked: {site.host}" in result.text and "mayfly allow" in result.text
    assert not site.requests


def test_a_takeover_hides_the_screen_and_says_how_to_wait(model, session):
    session.request("POST", "/takeover", role="review").ok()
    for name in "screenshot", "read_page", "read_file", "clipboard":
        result = model.call(name)
        assert result.code == "takeover" and "wait_s" in result.text
        assert len(result.raw["content"]) == 1
    assert "A person has control" in model.ok("status").text
    model.start("status", wait_s=90)
    session.request("DELETE", "/takeover", role="review").ok()
    assert "The desktop is running" in model.finish().text


def test_a_persons_answer_reaches_the_model(model, session):
    model.start("ask_person", message="Which size?")
    decide(session, "allow", answer="medium")
    assert "Their answer: medium" in model.finish().text
    model.start("ask_person", message="Pay?")
    decide(session, "deny", answer="too dear")
    refusal = model.finish()
    assert refusal.code == "approval_denied" and "too dear" in refusal.text


@pytest.mark.parametrize("era", ["stateless", "sdk"])
def test_a_cancelled_call_withdraws_its_question(clients, session, era):
    clients[era].start("ask_person", message="Still there?")
    path = f"/approvals/{pending(session)}"
    clients[era].order("abort")
    assert "error" in clients[era].outcome()
    until(lambda: session.request("GET", path).json["state"] == "cancelled")
    clients[era].ok("status")


def test_a_cancellation_reaches_only_its_own_clients_call(daemon, session):
    def send(client, **body):
        return daemon.send("POST", "/mcp", {"jsonrpc": "2.0", **body}, session.tokens["agent"],
                           {"Mcp-Session-Id": client})

    asking = send("one", id=7, method="tools/call",
                  params={"name": "ask_person", "arguments": {"message": "?"}})
    pending(session)
    stray = send("two", method="notifications/cancelled", params={"requestId": 7})
    assert stray.getresponse().status == 202
    decide(session, "allow")
    assert b"The person allowed it" in asking.getresponse().read()


def test_granted_tools_work(model):
    text = "a" + "é" * 20_000
    model.ok("write_file", path="notes/a b.txt", content=text)
    assert "40001" in model.ok("exec", command="wc -c < 'notes/a b.txt'").text
    assert "a b.txt (file, 40001 bytes)" in model.ok("read_file", path="notes").text
    heading, first = model.ok("read_file", path="notes/a b.txt").text.split("\n")
    offset = int(re.search(r"offset (\d+)", heading)[1])
    assert first + model.ok("read_file", path="notes/a b.txt", offset=offset).text == text

    model.ok("write_file", path="large", content="x" * 3_000_000)
    assert model.ok("read_file", path="large", offset=2_999_998).text == "xx"
    assert model.call("write_file", path="../out", content="x" * 3_000_000).code

    binary = base64.b64encode(bytes(range(256))).decode()
    model.ok("write_file", path="b", content=binary, encoding="base64")
    assert "ask for base64" in model.call("read_file", path="b").text
    assert model.ok("read_file", path="b", encoding="base64").text == binary
    assert model.ok("exec", command="cat >&2; exit 3", stdin="x").text == "Exit code 3.\nstderr:\nx"
    assert "was cut" in model.ok("exec", command="seq 100000").text
    model.ok("clipboard", text="héllo")
    assert model.ok("clipboard").text == "héllo"


@pytest.mark.parametrize("name, arguments, said", [
    ("act", {}, "actions"),
    ("act", {"action": []}, 'did you mean "actions"'),
    ("act", {"actions": [{"type": "click", "x": 1456, "y": 0}]}, "1456"),
    ("act", {"actions": [{"type": "key", "keys": "Entr"}]}, "Entr"),
    ("act", {"actions": [{"type": "type", "text": "a\0b"}]}, "U+0000"),
    ("act", {"actions": ["click"]}, "actions[0]"),
    ("screenshot", {"region": [0, 0, 2**62, 1]}, "1456x819"),
    ("screenshot", {"desktop": "another"}, "desktop"),
    ("navigate", {"url": "file:///"}, "http"),
    ("write_file", {"path": "c", "content": "!", "encoding": "base64"}, "base64"),
])
def test_a_bad_argument_is_a_result_that_names_it(model, name, arguments, said):
    result = model.call(name, **arguments)
    assert result.code and said in result.text and "Nothing was done" in result.text


def test_a_revoked_or_watching_token_is_refused(daemon, session):
    token = session.request("POST", "/tokens", {"role": "agent", "name": "bot"}, "owner").json
    assert call(daemon, token["token"], "act", actions=[{"type": "wait", "ms": 1}]).code is None
    assert session.events("action")[-1]["by"] == "bot"
    session.request("DELETE", "/tokens/bot", role="owner").ok()
    for refused, status in (token["token"], 401), (False, 401), (session.tokens["review"], 403):
        assert daemon.request("POST", "/mcp", {}, refused).status == status


def test_the_owners_token_gives_a_model_no_more_than_the_header_says(daemon, session, site):
    spec = {"grants": ["clipboard"], "approve": [{"action": "clipboard", "timeout_s": 1}]}
    with Client.http(daemon, daemon.token, spec=spec) as model:
        assert set(model.tools()) == BASIC | {"clipboard", "open_desktop", "close_desktop"}
        assert model.call("open_desktop", grants=["exec"]).code == "unknown_field"
        assert model.call("open_desktop", url=site.url).code == "unknown_field"
        desktop = handle_of(model.ok("open_desktop"))
        assert model.call("exec", desktop=desktop, command="true").code == "grant_required"
        assert model.call("clipboard", desktop=desktop).code == "approval_expired"
        assert model.call("navigate", desktop=desktop, url=site.url).code and not site.requests
        # Neither a session that a person opened, nor one opened under other settings.
        for name in "screenshot", "close_desktop":
            assert model.call(name, desktop=session.id).code == "unknown_desktop"
            assert call(daemon, daemon.token, name, desktop=desktop).code == "unknown_desktop"

        takeover = f"/v1/sessions/{desktop}/takeover"
        daemon.request("POST", takeover).ok()
        for name in "screenshot", "close_desktop":
            assert model.call(name, desktop=desktop).code == "takeover"
        daemon.request("DELETE", takeover).ok()
        model.ok("status", desktop=desktop)
        model.ok("close_desktop", desktop=desktop)
        assert model.call("screenshot", desktop=desktop).code == "closed"
    assert not re.search(r"mf\.\w+\.|/view/|" + re.escape(daemon.token), model.seen)


def test_a_launchers_model_gets_its_ceiling_and_only_its_own_desktops(daemon, shop):
    ceiling = {"network": {"allow": [shop.host]}, "grants": ["files"]}
    ours, theirs = (
        daemon.request("POST", "/v1/tokens", {"name": name, "ceiling": ceiling, "max_sessions": 1})
        .json["token"] for name in ("mcp-one", "mcp-two"))
    assert call(daemon, ours, "open_desktop", spec={"grants": ["exec"]}).code == "beyond_ceiling"
    assert call(daemon, ours, "open_desktop", spec={"grant": []}).code == "invalid_spec"
    opened = call(daemon, ours, "open_desktop")
    desktop = handle_of(opened)
    assert f"It may reach: {shop.host}" in opened.text and opened.image.size == (1280, 800)
    assert call(daemon, ours, "navigate", desktop=desktop, url=shop.url).code is None
    assert call(daemon, ours, "read_file", desktop=desktop).code is None
    assert call(daemon, ours, "open_desktop").code == "quota_reached"
    for token, handle in (theirs, desktop), (daemon.token, desktop), (ours, "../" + desktop[3:]):
        assert call(daemon, token, "screenshot", desktop=handle).code == "unknown_desktop"

    daemon.request("PATCH", f"/v1/sessions/{desktop}", {"ttl_s": 1}).ok()
    until(lambda: daemon.request("GET", f"/v1/sessions/{desktop}/receipt").status == 200)
    expired = call(daemon, ours, "screenshot", desktop=desktop)
    assert expired.code == "expired" and "open_desktop" in expired.text
    assert call(daemon, theirs, "screenshot", desktop=desktop).code == "unknown_desktop"
