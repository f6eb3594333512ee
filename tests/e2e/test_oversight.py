"""A person's part: questions, gated actions, the webhook, and taking over."""

import hashlib
import hmac
import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import websocket

from harness import until
from harness.site import Site
from harness.vnc import Vnc

FIELD = """<textarea autofocus style="width:100%;height:100%"
onblur="fetch('/left')"
oninput="fetch('/report', {method: 'POST', body: JSON.stringify(this.value)})"></textarea>"""
ECHO = """<title>echo</title><body onclick="document.title = 'clicked'" style="height: 100vh">
<script>console.error(location.search); fetch('/missing' + location.search)</script>"""
MOVE = {"type": "move", "x": 300, "y": 300}


@pytest.fixture(scope="module")
def page():
    with Site({"/": FIELD, "/search": ECHO}) as running:
        yield running


@pytest.fixture(scope="module")
def session(daemon, page):
    with daemon.open(
        url=page.url, grants=["exec", "files", "clipboard", "cdp"], approve=[{"action": "drag"}]
    ) as opened:
        yield opened


@pytest.fixture
def pool():
    with ThreadPoolExecutor(4) as executor:
        yield executor


def pending(session):
    def look():
        approvals = session.request("GET", "/approvals", role="review").json["approvals"]
        return [approval for approval in approvals if approval["state"] == "pending"]

    return until(look)[0]


def decide(session, decision, **fields):
    return (
        session.request(
            "POST",
            f"/approvals/{pending(session)['id']}",
            {"decision": decision, **fields},
            role="review",
        )
        .ok()
        .json
    )


def run(session, *actions, **options):
    return session.request("POST", "/actions", {"actions": actions, **options})


def ask(**fields):
    return {"type": "ask_human", "message": "Which size?", **fields}


def test_ask_human_returns_the_decision_and_answer(session, pool):
    asked = pool.submit(run, session, ask(), MOVE)
    approval = pending(session)
    assert (approval["kind"], approval["message"]) == ("ask_human", "Which size?")
    assert session.daemon.request("GET", approval["picture"]).body.startswith(b"\xff\xd8")
    assert session.status("agent")["pending_approvals"] == [approval["id"]]
    decide(session, "allow", answer="Large")
    first, second = asked.result().json["results"]
    assert (first["decision"], first["answer"], second["ok"]) == ("allow", "Large", True)
    again = session.request(
        "POST", f"/approvals/{approval['id']}", {"decision": "deny"}, role="review"
    )
    assert again.error == (409, "already_decided")


def test_only_an_allow_lets_the_rest_of_the_batch_run(session, pool):
    asked = pool.submit(run, session, ask(), MOVE)
    decide(session, "deny", answer="No")
    [denied] = asked.result().json["results"]
    assert (denied["ok"], denied["decision"], denied["answer"]) == (False, "deny", "No")
    [expired] = run(session, ask(timeout_s=1), MOVE).json["results"]
    assert expired["error"]["code"] == "approval_expired"

    dropped = session.send("POST", "/actions", {"actions": [ask()]})
    path = f"/approvals/{pending(session)['id']}"
    dropped.close()
    until(lambda: session.request("GET", path).json["state"] == "cancelled")


def test_an_action_rule_gates_that_action_alone(session, pool):
    drag = {"type": "drag", "path": [[300, 300], [320, 320]]}
    for decision, oks in [("deny", [True, False]), ("allow", [True, True])]:
        asked = pool.submit(run, session, MOVE, drag)
        assert pending(session)["action"]["path"] == drag["path"]
        decide(session, decision)
        assert [result["ok"] for result in asked.result().json["results"]] == oks


def test_a_gated_command_waits_and_the_webhook_is_retried(daemon, site, pool):
    site.pages["/hook"] = lambda h: h.reply(status=500 if len(site.received("/hook")) < 3 else 204)
    with daemon.open(
        app=["xterm"],
        grants=["exec"],
        approve=[{"action": "exec"}],
        notify={"url": f"{site.url}/hook", "secret": "shared"},
    ) as session:
        touch = pool.submit(session.request, "POST", "/exec", {"argv": ["touch", "made"]})
        approval = pending(session)
        assert approval["action"] == {"type": "exec", "argv": ["touch", "made"]}
        assert until(lambda: session.events("notify"))[0]["ok"]
        hooks = site.received("/hook")
        sent = json.loads(hooks[-1].body)
        assert len(hooks) == 3 and sent["approval"]["id"] == approval["id"]
        assert sent["review_url"].startswith(f"{daemon.url}/view/{session.id}#token=")
        digest = hmac.new(b"shared", hooks[-1].body, hashlib.sha256).hexdigest()
        assert hooks[-1].headers["Mayfly-Signature"] == f"sha256={digest}"
        decide(session, "deny")
        assert touch.result().error == (403, "approval_denied")

        test = pool.submit(session.request, "POST", "/exec", {"argv": ["test", "-e", "made"]})
        decide(session, "allow")
        assert test.result().json["exit_code"] == 1


def test_a_takeover_stops_and_blinds_the_agent_and_logs_no_key(session, page, pool):
    def typed():
        return max(page.reports(), key=len, default="")

    def ticks():
        return len(page.received("/tick"))

    script = (
        f"import time, urllib.request as u\nwhile 1: u.urlopen('{page.url}/tick'); time.sleep(.05)"
    )
    page.pages["/tick"] = ""
    ticking = session.send(
        "POST", "/exec", {"argv": ["python3", "-c", script], "timeout_ms": 100000}
    )
    devtools = websocket.create_connection(
        f"ws://127.0.0.1:{session.daemon.port}{session.path}/cdp",
        subprotocols=[session.tokens["agent"]],
        timeout=30,
    )
    until(ticks)
    typing = pool.submit(
        run, session, {"type": "type", "text": "a" * 100_000}, MOVE, screenshot=True
    )
    until(typed)

    assert session.request("POST", "/takeover", role="review").ok().json["takeover"]["yours"]
    stopped = typing.result().json
    assert "screenshot" not in stopped and len(stopped["results"]) == 1
    assert stopped["results"][0]["error"]["code"] == "takeover"
    assert "of 100000" in stopped["results"][0]["error"]["message"]
    assert devtools.recv() == ""
    for route in [
        "POST /actions",
        "GET /screenshot",
        "GET /page",
        "GET /console",
        "POST /exec",
        "GET /files/",
        "PUT /files/x",
        "GET /downloads",
        "GET /clipboard",
        "GET /cdp",
    ]:
        assert session.request(*route.split(" ")).error == (409, "takeover"), route
    assert "page" not in session.status("agent")

    with Vnc.open(session, "watch") as watcher:
        watcher.type("Watcher")
    with Vnc.open(session, "review"):
        frozen = ticks()
    for route in "/checkpoints", "/pause", "/resume":  # each of which thaws the guest
        session.request("POST", route, role="owner").ok()
    with Vnc.open(session, "review") as person:  # the hold has outlasted a connection
        person.type("Canary-51-plum")
        until(lambda: typed().endswith("Canary-51-plum"))
        person.press("ctrl", "l")
        page.wait_for("/left")
        person.type(f"{page.url}/search?q=Canary-51-plum\n")
        page.wait_for("/missing")
        until(lambda: session.events("page")[-1]["url"].endswith("/search"))
    assert "Watcher" not in typed() and ticks() <= frozen + 1
    session.request("GET", "/page", role="owner").ok()  # the browser has reported all before it

    session.request("DELETE", "/takeover", role="review").ok()
    session.act({"type": "click", "x": 300, "y": 300})
    until(lambda: session.status()["page"]["title"] == "clicked")
    assert b"Canary-51" not in session.request("GET", "/events", role="owner").body
    assert session.request("GET", "/console").ok().json["errors"] == []
    until(lambda: ticks() > frozen + 1)
    ticking.close()
    session.act({"type": "navigate", "url": page.url})


def test_a_reviewer_who_has_not_taken_over_only_watches(session, page):
    session.act({"type": "navigate", "url": page.url}, settle=True)
    page.requests.clear()
    with Vnc.open(session, "review") as person:
        person.type("no")
        person.frame()
    session.act({"type": "type", "text": "y"})
    assert until(page.reports) == ["y"]


def test_handing_back_decides_nothing(session, pool):
    asked = pool.submit(run, session, ask(), MOVE)
    path = f"/approvals/{pending(session)['id']}"
    for role in "review", "owner":
        session.request("POST", "/takeover", role="review").ok()
        session.request("DELETE", "/takeover", role=role).ok()
    assert session.request("GET", path).json["state"] == "pending"
    decide(session, "deny", answer="No")
    [result] = asked.result().json["results"]
    assert (result["ok"], result["answer"], result["handed_back"]) == (False, "No", True)


def test_an_answer_in_a_takeover_returns_when_control_comes_back(session, pool):
    asked = pool.submit(run, session, ask(), screenshot=True)
    pending(session)
    session.request("POST", "/takeover", role="review").ok()
    decide(session, "allow", answer="Done")
    with pytest.raises(TimeoutError):
        asked.result(0.5)
    session.request("DELETE", "/takeover", role="review").ok()
    assert asked.result().json["results"][0]["answer"] == "Done"


def test_a_questions_time_stands_still_during_a_takeover(session, pool):
    asked = pool.submit(run, session, ask(timeout_s=3), MOVE)
    path = f"/approvals/{pending(session)['id']}"
    session.request("POST", "/takeover", role="review").ok()
    time.sleep(3.2)
    assert session.request("GET", path).json["state"] == "pending"
    session.request("DELETE", "/takeover", role="review").ok()
    [result] = asked.result().json["results"]
    assert result["error"]["code"] == "approval_expired"


def test_what_a_person_pasted_or_selected_is_gone_at_hand_back(session, page):
    session.act({"type": "navigate", "url": page.url}, settle=True)
    session.request("POST", "/takeover", role="review").ok()
    with Vnc.open(session, "review") as person:
        person.copy("plum-4711")
        until(lambda: session.request("GET", "/clipboard", role="owner").json["text"])
        person.press("ctrl", "v")
        until(lambda: "plum-4711" in page.reports())
        person.press("ctrl", "a")  # which also makes it the primary selection
        person.press("ctrl", "c")
        person.type("x")
        until(lambda: "x" in page.reports())
    session.request("DELETE", "/takeover", role="review").ok()
    assert session.request("GET", "/clipboard").ok().json["text"] == ""
    session.act({"type": "key", "keys": "ctrl+v"}, {**MOVE, "type": "click", "button": "middle"},
                {"type": "type", "text": "y"})
    until(lambda: "xy" in page.reports())


class Link:
    """Asks a question, and holds the link that the webhook gets for it."""

    def __init__(self, session, site, pool):
        site.requests.clear()
        self.asked = pool.submit(run, session, ask())
        sent = json.loads(site.wait_for("/hook").body)
        self.id, self.session = sent["approval"]["id"], session
        self.role = f"link-{self.id}"
        session.tokens[self.role] = sent["review_url"].split("#token=")[1]

    def request(self, route, body=None):
        return self.session.request(*route.split(" "), body, role=self.role)

    def allow(self, id):
        return self.request(f"POST /approvals/{id}", {"decision": "allow"})


def test_a_webhooks_link_decides_its_own_approval_and_nothing_else(daemon, site, pool):
    site.pages["/hook"] = ""
    with daemon.open(app=["xterm"], grants=["exec"], approve=[{"action": "exec"}],
                     notify={"url": f"{site.url}/hook"}) as session:
        link = Link(session, site, pool)
        pool.submit(session.request, "POST", "/exec", {"argv": ["true"]})
        other = until(lambda: session.status()["pending_approvals"][1:])[0]
        assert [one["id"] for one in link.request("GET /approvals").json["approvals"]] == [link.id]
        assert link.request(f"GET /approvals/{link.id}/picture").body.startswith(b"\xff\xd8")
        assert link.allow(other).status == 404
        assert link.request(f"GET /approvals/{other}/picture").status == 404
        for route in ["GET ", "DELETE ", "POST /takeover", "DELETE /takeover", "GET /screenshot",
                      "GET /events", "GET /recording", "GET /receipt", "POST /tokens"]:
            assert link.request(route).status == 403, route
        with pytest.raises(websocket.WebSocketBadStatusException, match="403"):
            Vnc.open(session, link.role)

        assert link.allow(link.id).ok().json["by"] == link.role
        assert link.asked.result().json["results"][0]["ok"]
        for route in "GET /approvals", f"GET /approvals/{link.id}/picture", "GET /caller":
            assert link.request(route).status == 401, route


def test_a_link_that_may_take_over_lasts_until_it_hands_back(daemon, site, pool):
    site.pages["/hook"] = ""
    notify = {"url": f"{site.url}/hook", "takeover": True}
    with daemon.open(app=["xterm"], notify=notify) as session:
        link = Link(session, site, pool)
        session.request("POST", "/takeover", role="review").ok()
        for route in "POST /takeover", "DELETE /takeover":
            assert link.request(route).error == (409, "takeover")
        session.request("DELETE", "/takeover", role="review").ok()

        assert link.request("POST /takeover").ok().json["takeover"]["yours"]
        with Vnc.open(session, link.role) as person:
            link.allow(link.id).ok()
            person.frame()
            link.request("DELETE /takeover").ok()
            until(lambda: session.status()["watchers"] == 0)
        assert link.request("POST /takeover").status == 401
        assert link.asked.result().json["results"][0]["ok"]
