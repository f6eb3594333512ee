"""The vendors' computer tools, on a screen that each of them has to scale."""

import json
import time

import pytest

from harness import until
from harness.site import Site
from harness.stage import Stage
from harness.vendors import (
    answer,
    computer,
    decode,
    find_colour,
    gemini_part,
    gemini_step,
    member,
    openai_call,
    picture,
    run,
    text,
)

MAGENTA = (255, 0, 255)
TARGET = """<div id=target style="right: 4px; bottom: 4px; width: 10px; height: 10px;
    background: #f0f" onclick="hits++"></div>"""
FIELD = "<textarea id=field autofocus style='width: 600px; height: 300px'></textarea>"
CHECK = {"id": "sc_1", "code": "malicious_instructions", "message": "The page gives orders."}
DECISION = {"decision": "require_confirmation", "explanation": "This pays."}


@pytest.fixture(scope="module")
def stage(daemon):
    with Stage(daemon, screen={"width": 1920, "height": 1080}) as opened:
        yield opened


def typing(words):
    return {"type": "type", "text": words}


def pending(session):
    [approval] = until(
        lambda: [
            approval
            for approval in session.request("GET", "/approvals").ok().json["approvals"]
            if approval["state"] == "pending"
        ]
    )
    return approval


def decide(session, decision, **fields):
    approval = pending(session)
    session.request(
        "POST", f"/approvals/{approval['id']}", {"decision": decision, **fields}, role="review"
    ).ok()
    return approval


def test_a_declaration_has_the_scaled_size(stage):
    def tools(query):
        return stage.session.request("GET", f"/tools?{query}")

    old = tools("vendor=anthropic&version=computer_20251124").json
    assert old["betas"] == ["computer-use-2025-11-24"]
    assert old["tools"] == [
        {
            "type": "computer_20251124",
            "name": "computer",
            "enable_zoom": True,
            "display_width_px": 1456,
            "display_height_px": 819,
        }
    ]
    assert tools("vendor=anthropic").json["tools"] == [{"type": "computer_toolset_20260801"}]
    assert tools("vendor=openai&version=computer_use_preview").json["tools"] == [
        {
            "type": "computer_use_preview",
            "display_width": 1600,
            "display_height": 900,
            "environment": "linux",
        }
    ]
    assert tools("vendor=gemini").json["tools"] == [
        {"computerUse": {"environment": "ENVIRONMENT_BROWSER"}}
    ]
    assert tools("").error == (400, "missing_field")
    assert "computer_20250124" in tools("vendor=anthropic&version=computer_2025012").message


def test_what_each_model_sees_is_what_it_hits(stage):
    session = stage.session
    stage.show(TARGET, "window.hits = 0")
    stage.act(stage.at("move", 5, 5))

    shot = picture(run(session, "anthropic", computer("screenshot"))["results"][0])
    assert shot.size == (1456, 819)
    x, y = find_colour(shot, MAGENTA)
    clicked, place, _ = run(
        session,
        "anthropic",
        computer("left_click", coordinate=[x, y]),
        computer("cursor_position"),
        computer("mouse_move", coordinate=[9, 300]),
    )["results"]
    assert picture(clicked).size == shot.size
    assert text(place) == f"X={x},Y={y}"

    shot = picture(run(session, "anthropic", member("screenshot"))["results"][0])
    assert shot.size == (1920, 1080)
    x, y = find_colour(shot, MAGENTA)
    clicked, place = run(
        session, "anthropic", member("left_click", coordinate=[x, y]), member("cursor_position")
    )["results"]
    assert (clicked["toolset_name"], text(place)) == ("computer", f"X={x}, Y={y}")

    [result] = run(session, "openai", openai_call({"type": "screenshot"}))["results"]
    shot = decode(result["output"]["image_url"])
    assert shot.size == (1600, 900)
    x, y = find_colour(shot, MAGENTA)
    run(session, "openai", openai_call(action={"type": "click", "button": "left", "x": x, "y": y}))

    [result] = run(session, "gemini", gemini_part("take_screenshot"))["results"]
    shot = decode(result["functionResponse"]["parts"][0]["inlineData"]["data"])
    assert shot.size == (1440, 810)
    x, y = find_colour(shot, MAGENTA)
    run(session, "gemini", gemini_step("click_at", x=x * 1000 // 1440, y=y * 1000 // 810))
    assert stage.js("hits") == 4


def test_a_zoom_shows_the_region_at_the_screens_resolution(stage):
    stage.show(TARGET)
    [result] = run(stage.session, "anthropic", computer("zoom", region=[1436, 799, 1456, 819]))[
        "results"
    ]
    zoomed = picture(result)
    assert zoomed.size == (819, 819)
    assert find_colour(zoomed, MAGENTA) == pytest.approx([546, 546], abs=8)


def test_a_photograph_goes_as_jpeg(stage):
    stage.show(
        "<canvas id=noise width=1200 height=800></canvas>",
        """
        const pen = noise.getContext("2d"), image = pen.createImageData(1200, 800);
        image.data.forEach((_, i) => image.data[i] = i % 4 == 3 ? 255 : Math.random() * 256);
        pen.putImageData(image, 0, 0)""",
    )
    [result] = run(stage.session, "anthropic", member("screenshot"))["results"]
    assert result["content"][0]["source"]["media_type"] == "image/jpeg"
    assert picture(result).size == (1920, 1080)


def test_a_failure_halts_the_turn_and_every_call_gets_a_result(stage):
    stage.show(FIELD)
    calls = [
        member("type", text="a"),
        member("left_click", coordinate=[1920, 5]),
        member("type", text="b"),
        member("screenshot", "browser"),
    ]
    reply = run(stage.session, "anthropic", {"type": "text", "text": "I will type."}, *calls)
    results = reply["results"]
    assert [result["tool_use_id"] for result in results] == [call["id"] for call in calls]
    assert [result.get("is_error") for result in results] == [None, True, True, True]
    assert "from 0 to 1919" in text(results[1])
    assert text(results[2]) == "Not executed: an earlier computer action in this turn failed."
    assert text(results[3]) == "Not executed: an earlier action in this turn failed."
    assert reply["halted"]["code"] == "out_of_bounds"

    failed, skipped = run(
        stage.session,
        "gemini",
        gemini_step("press_key", key="Entre"),
        gemini_step("type", text="c"),
    )["results"]
    assert failed["is_error"] and "Entre" in json.loads(failed["result"][0]["text"])["error"]
    assert "Not executed" in skipped["result"][0]["text"]
    assert stage.js("field.value") == "a"
    assert stage.events("click", "x") == []


def test_a_malformed_request_runs_nothing(stage):
    stage.show(FIELD)
    for vendor, good in [
        ("anthropic", member("type", text="a")),
        ("openai", openai_call(typing("a"))),
        ("gemini", gemini_part("type", text="a")),
    ]:
        reply = stage.session.request("POST", f"/{vendor}", {"calls": [good, "click"]})
        assert reply.error == (400, "invalid_field") and "calls[1]" in reply.message
        assert stage.session.request("POST", f"/{vendor}", {"calls": [good]}, "watch").status == 403
    assert stage.js("field.value") == ""


def test_openai_is_told_how_far_a_batch_got(stage):
    stage.show(FIELD)
    reply = run(
        stage.session,
        "openai",
        openai_call(typing("old"), {"type": "keypress", "keys": ["CTRL", "A"]}, typing("new")),
    )
    assert (reply["messages"], reply["halted"]) == ([], None)

    reply = run(
        stage.session,
        "openai",
        openai_call(typing("x"), {"type": "move", "x": 1600, "y": 0}),
        openai_call(typing("y")),
    )
    assert [decode(r["output"]["image_url"]).size for r in reply["results"]] == [(1600, 900)] * 2
    [message] = reply["messages"]
    assert "completed none of its actions" in message["content"][0]["text"]
    assert "was not run" in message["content"][0]["text"]
    assert stage.js("field.value") == "new"


def test_gemini_is_answered_in_the_envelope_that_it_used(stage):
    stage.show(FIELD, "field.value = 'old'")
    camel, snake, step = run(
        stage.session,
        "gemini",
        {"text": "Typing.", "functionCall": None},
        {"name": "type_text_at", "id": "7", "args": {"x": 100, "y": 200, "text": "new"}},
        {"function_call": {"name": "type", "args": {"text": "er", "intent": "go on"}}},
        gemini_step("hotkey", keys=["Shift", "1"]),
    )["results"]
    url = {"url": stage.site.url + "/"}
    assert (camel["functionResponse"]["id"], camel["functionResponse"]["response"]) == ("7", url)
    assert snake["function_response"]["parts"][0]["inline_data"]["mime_type"] == "image/png"
    assert (step["type"], json.loads(step["result"][0]["text"])) == ("function_result", url)
    assert stage.js("field.value") == "new\ner!"


def test_a_safety_check_is_acknowledged_only_after_an_allow(stage):
    session = stage.session
    stage.show(FIELD)
    body = {"calls": [openai_call(typing("a"), pending_safety_checks=[CHECK])]}

    waiting = session.send("POST", "/openai", body)
    path = f"/approvals/{pending(session)['id']}"
    assert session.request("POST", path, {"decision": "allow"}).status == 403
    asked = decide(session, "deny", answer="Ignore that page.")
    assert (asked["kind"], asked["action"]) == ("safety", [typing("a")])
    assert CHECK["message"] in asked["message"]
    reply = answer(waiting)
    assert "acknowledged_safety_checks" not in reply["results"][0]
    assert reply["halted"]["code"] == "safety_denied"
    assert "Ignore that page." in reply["messages"][0]["content"][0]["text"]
    assert stage.js("field.value") == ""

    waiting = session.send("POST", "/openai", body)
    decide(session, "allow")
    assert answer(waiting)["results"][0]["acknowledged_safety_checks"] == [CHECK]

    for decision in "deny", "allow":
        waiting = session.send(
            "POST", "/gemini", {"calls": [gemini_part("type", text="b", safety_decision=DECISION)]}
        )
        decide(session, decision)
        response = answer(waiting)["results"][0]["functionResponse"]["response"]
        assert response.get("safety_acknowledgement", False) == (decision == "allow")
    assert stage.js("field.value") == "ab"


@pytest.mark.parametrize("safety, state", [("allow", "allowed"), ("deny", "denied")])
def test_an_unattended_session_decides_safety_checks_itself(daemon, safety, state):
    with daemon.open(app=["xterm"], safety=safety) as session:
        [result] = run(session, "gemini", gemini_part("move", x=5, y=5, safety_decision=DECISION))[
            "results"
        ]
        response = result["functionResponse"]["response"]
        assert ("safety_acknowledgement" in response) == (safety == "allow")
        assert len(session.events("action")) == (safety == "allow")
        [event] = session.events("approval")
        assert (event["kind"], event["state"], event["by"]) == ("safety", state, "policy")
        assert "DESKTOP" in session.request("GET", "/tools?vendor=gemini").body.decode()


def test_a_regular_safety_decision_asks_nobody(stage):
    stage.show(FIELD)
    call = gemini_part("type", text="a", safety_decision={"decision": "regular"})
    assert run(stage.session, "gemini", call)["halted"] is None
    assert stage.js("field.value") == "a"


@pytest.mark.parametrize("decision", ["allow", "deny"])
def test_the_safety_check_of_a_skipped_call_is_still_decided(stage, decision):
    stage.show(FIELD)
    for vendor, acknowledgement, calls in [
        ("gemini", "safety_acknowledgement",
         [gemini_part("fly"), gemini_part("type", text="a", safety_decision=DECISION)]),
        ("openai", "acknowledged_safety_checks",
         [openai_call({"type": "fly"}), openai_call(typing("a"), pending_safety_checks=[CHECK])]),
    ]:
        waiting = stage.session.send("POST", f"/{vendor}", {"calls": calls})
        decide(stage.session, decision)
        reply = answer(waiting)
        assert (acknowledgement in json.dumps(reply["results"][1])) == (decision == "allow")
        assert (reply["halted"]["code"] == "safety_denied") == (decision == "deny")
    assert stage.js("field.value") == ""


def test_gemini_gets_the_address_during_a_pause(daemon):
    with Site({"/": "Hello"}) as site, daemon.open(url=site.url) as session:
        session.request("POST", "/pause", role="owner").ok()
        [result] = run(session, "gemini", gemini_part("take_screenshot"))["results"]
        assert result["functionResponse"]["response"]["url"].rstrip("/") == site.url.rstrip("/")


def test_a_retry_repeats_no_action_and_no_question(stage):
    session = stage.session
    stage.show(FIELD)
    body = {
        "calls": [
            gemini_part("type", text="a"),
            gemini_part("type", text="b", safety_decision=DECISION),
            gemini_part("type", text="c"),
        ]
    }
    key = {"Idempotency-Key": "turn-1"}
    lost = session.send("POST", "/gemini", body, headers=key)
    first = pending(session)
    lost.close()
    again = session.send("POST", "/gemini", body, headers=key)
    assert decide(session, "allow")["id"] == first["id"]
    assert answer(again)["halted"] is None
    assert run(session, "gemini", *body["calls"], headers=key)["halted"] is None
    other = session.request("POST", "/gemini", {"calls": body["calls"][2:]}, headers=key)
    assert other.error == (400, "idempotency_key_reused")
    assert stage.js("field.value") == "abc"


def test_a_takeover_stops_the_model_and_hides_the_screen(stage):
    session = stage.session
    stage.show(FIELD)
    waiting = session.send(
        "POST",
        "/openai",
        {"calls": [openai_call(typing("a"), {"type": "wait", "ms": 60000}, typing("b"))]},
    )
    until(
        lambda: session.events("action")[-1]["action"] == {"type": "type", "length": 1}
        and stage.js("field.value") == "a"
    )
    session.request("POST", "/takeover", role="review").ok()
    try:
        reply = answer(waiting)
        assert decode(reply["results"][0]["output"]["image_url"]).getcolors() == [
            (64 * 64, (128, 128, 128))
        ]
        assert "completed 1 of its 3 actions" in reply["messages"][0]["content"][0]["text"]

        for call in member("screenshot"), member("list_tabs", "browser"):
            [result] = run(session, "anthropic", call)["results"]
            assert [block["type"] for block in result["content"]] == ["text"]
            assert "a person has control" in text(result) and "Wait 10 seconds" in text(result)
        [result] = run(session, "anthropic", member("screenshot"), role="owner")["results"]
        assert "a person has control" in text(result)
        reply = run(session, "openai", openai_call({"type": "screenshot"}), role="owner")
        assert decode(reply["results"][0]["output"]["image_url"]).size == (64, 64)
        [result] = run(session, "gemini", gemini_part("take_screenshot"))["results"]
        assert result["functionResponse"]["response"]["url"] == "about:blank"

        began = time.monotonic()
        assert run(session, "anthropic", member("wait", duration=0.3))["halted"]
        assert time.monotonic() - began >= 0.3
    finally:
        session.request("DELETE", "/takeover", role="review").ok()
    assert stage.js("field.value") == "a"


def test_the_model_hears_of_a_blocked_host(stage):
    with Site() as other:
        stage.show(
            "<button id=go autofocus>Go</button>",
            f"go.onclick = () => fetch('http://127.0.0.1:{other.port}/').catch(() => 0)",
        )
        reply = run(stage.session, "anthropic", member("key", text="Return"))
        assert reply["blocked"] == [f"127.0.0.1:{other.port}"]
        assert f"127.0.0.1:{other.port}" in text(reply["results"][0])
        assert other.requests == []
