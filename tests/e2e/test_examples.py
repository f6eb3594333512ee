"""The example loops, on the vendors' own SDKs, against a server that replays a model's turns."""

import json
import os
import subprocess

import pytest

from harness import ROOT
from harness.node import install_packages
from harness.site import Site
from harness.vendors import (
    browser,
    computer,
    decode,
    gemini_part,
    gemini_step,
    member,
    openai_call,
    picture,
    run,
    text,
)

PAGE = """<title>Greeting</title><form action=/greet>
<input name=to style="position: fixed; inset: 0; width: 100%; height: 100%"></form>"""


def play(daemon, example, path, turns, *arguments):
    """Runs an example to its end, and gives the requests that its model got."""
    install_packages()
    replies = iter(turns)

    def model(request):
        request.reply(json.dumps(next(replies)), headers={"Content-Type": "application/json"})

    with Site({"/": PAGE, "/greet": "Hello"}) as site, Site({path: model}) as api:
        address = f"http://127.0.0.1:{api.port}"
        env = {
            "PATH": os.environ["PATH"],
            "MAYFLY_STATE_DIR": daemon.state,
            "MODEL": "replayed",
            "ANTHROPIC_BASE_URL": address,
            "OPENAI_BASE_URL": address,
            "GOOGLE_GEMINI_BASE_URL": address,
            **{f"{name}_API_KEY": "none" for name in ("ANTHROPIC", "OPENAI", "GEMINI")},
        }
        before = daemon.request("GET", "/v1/sessions").json["sessions"]
        done = subprocess.run(
            ["node", ROOT / "examples" / example, site.url, "Greet Zoë", *arguments],
            env=env,
            capture_output=True,
            text=True,
            timeout=100,
        )
        assert (done.returncode, done.stdout) == (0, "Greeted.\n"), done.stderr
        assert site.wait_for("/greet").path == "/greet?to=Zo%C3%AB"
        assert len(daemon.request("GET", "/v1/sessions").json["sessions"]) == len(before)
        return api.requests, [json.loads(request.body) for request in api.requests]


@pytest.mark.parametrize(
    "version, calls",
    [
        (
            "computer_20250124",
            [computer("left_click", coordinate=[600, 400]), computer("type", text="Zoë\n")],
        ),
        (
            "browser_toolset_20260801",
            [
                browser("left_click", target={"type": "coordinate", "x": 600, "y": 400}),
                browser("type", text="Zoë\n"),
            ],
        ),
    ],
)
def test_the_anthropic_loop_does_a_task(daemon, version, calls):
    turns = [
        {"type": "message", "role": "assistant", "content": content}
        for content in (calls, [{"type": "text", "text": "Greeted."}])
    ]
    requests, (first, second) = play(daemon, "anthropic.js", "/v1/messages", turns, version)
    beta = "computer-use-2025-01-24" if version == "computer_20250124" else None
    assert (first["tools"][0]["type"], requests[0].headers["anthropic-beta"]) == (version, beta)
    _, said, results = second["messages"]
    assert said["content"] == calls
    assert [result["tool_use_id"] for result in results["content"]] == [c["id"] for c in calls]
    assert picture(results["content"][-1]).width == 1280


def test_the_openai_loop_does_a_task_after_a_mistake(daemon):
    click = {"type": "click", "button": "left", "x": 600, "y": 400}
    wrong = openai_call({**click, "x": 5000})
    right = openai_call(
        click, {"type": "type", "text": "Zoë"}, {"type": "keypress", "keys": ["ENTER"]}
    )
    said = {"type": "message", "content": [{"type": "output_text", "text": "Greeted."}]}
    turns = [
        {"id": f"resp_{index}", "object": "response", "output": [item]}
        for index, item in enumerate([wrong, right, said])
    ]
    _, (first, second, third) = play(daemon, "openai.js", "/responses", turns)
    assert first["tools"] == [{"type": "computer"}]
    assert "0 to 1279" in second["input"][1]["content"][0]["text"]
    [output] = third["input"]
    assert (third["previous_response_id"], output["call_id"]) == ("resp_1", right["call_id"])
    assert decode(output["output"]["image_url"]).size == (1280, 800)


def test_the_gemini_loop_does_a_task_after_a_malformed_call(daemon):
    call = {**gemini_part("type_text_at", x=500, y=500, text="Zoë"), "thoughtSignature": "c2ln"}
    turns = [
        {"candidates": [{"content": {"role": "model", "parts": [part]}}]}
        for part in (call, {"text": "Greeted."})
    ]
    turns.insert(0, {"candidates": [{"finishReason": "MALFORMED_FUNCTION_CALL"}]})
    path = "/v1beta/models/replayed:generateContent"
    _, (first, again, second) = play(daemon, "gemini.js", path, turns)
    assert again == first
    assert first["tools"] == [{"computerUse": {"environment": "ENVIRONMENT_BROWSER"}}]
    assert second["contents"][1]["parts"] == [call]
    reply = second["contents"][2]["parts"][0]["functionResponse"]
    assert reply["response"]["url"].endswith("/greet?to=Zo%C3%AB")
    assert decode(reply["parts"][0]["inlineData"]["data"]).size == (1280, 800)


def test_the_gemini_interactions_loop_does_a_task(daemon):
    calls = [gemini_step("click", x=500, y=500), gemini_step("type", text="Zoë", press_enter=True)]
    said = {"type": "model_output", "content": [{"type": "text", "text": "Greeted."}]}
    turns = [
        {"id": "one", "status": "requires_action", "steps": calls},
        {"id": "two", "status": "completed", "steps": [said]},
    ]
    _, (first, second) = play(daemon, "gemini-interactions.js", "/v1beta/interactions", turns)
    assert first["tools"] == [{"type": "computer_use", "environment": "browser"}]
    assert second["previous_interaction_id"] == "one"
    assert [step["call_id"] for step in second["input"]] == [call["id"] for call in calls]
    assert decode(second["input"][1]["result"][1]["data"]).size == (1280, 800)


IMPORTS = """import type Anthropic from "@anthropic-ai/sdk";
import type OpenAI from "openai";
import type { Interactions, Part, Tool } from "@google/genai";
import { Environment } from "@google/genai";
"""


def test_replies_have_the_sdks_own_types(daemon):
    install_packages()
    typed = []
    with Site({"/": PAGE}) as site, daemon.open(url=site.url, safety="allow") as session:

        def tools(vendor):
            path = f"/tools?vendor={vendor}"
            return [
                session.request("GET", f"{path}&version={version}").json["tools"]
                for version in session.request("GET", path).json["versions"]
            ]

        def sent(vendor, *calls):
            reply = run(session, vendor, *calls)
            return reply["results"] + reply["messages"]

        typed += [("Anthropic.Beta.BetaToolUnion", tool) for tool in tools("anthropic")]
        typed += [("OpenAI.Responses.Tool", tool) for tool in tools("openai")]
        typed += zip(["Tool", "Interactions.Tool"], tools("gemini"))

        results = sent(
            "anthropic",
            computer("screenshot"),
            member("cursor_position"),
            browser("screenshot"),
            browser("new_tab"),
            member("fly"),
            member("zoom"),
        )
        assert "no action" in text(results[4])
        typed.append(("Anthropic.ContentBlockParam", results))
        checks = [{"id": "sc_1", "code": "sensitive_domain", "message": "Careful."}]
        typed.append(
            (
                "OpenAI.Responses.ResponseInputItem",
                sent(
                    "openai",
                    openai_call({"type": "screenshot"}, pending_safety_checks=checks),
                    openai_call({"type": "fly"}),
                ),
            )
        )
        typed.append(("Part", sent("gemini", gemini_part("take_screenshot"), gemini_part("fly"))))
        typed.append(
            (
                "Interactions.Step",
                sent("gemini", gemini_step("take_screenshot"), gemini_step("fly")),
            )
        )

    source = IMPORTS + "".join(
        f"({json.dumps(items)}) satisfies {name}[];\n" for name, items in typed
    ).replace('"ENVIRONMENT_BROWSER"', "Environment.ENVIRONMENT_BROWSER")
    # A control: a field that the SDK does not know is an error.
    source += "// @ts-expect-error\n({ function_response: {} }) satisfies Part;\n"
    path = ROOT / "node_modules/.cache/mayfly-replies.mts"
    path.parent.mkdir(exist_ok=True)
    path.write_text(source)
    done = subprocess.run(
        [
            ROOT / "node_modules/.bin/tsc",
            "--noEmit",
            "--strict",
            "--skipLibCheck",
            "--target",
            "es2022",
            "--module",
            "node16",
            "--types",
            "node",
            path,
        ],
        cwd=ROOT,
        capture_output=True,
        text=True,
        timeout=100,
    )
    assert done.returncode == 0, done.stdout[:4000]
