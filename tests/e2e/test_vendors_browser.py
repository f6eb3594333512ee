"""Anthropic's browser toolset."""

import re

import pytest

from harness import until
from harness.site import Site
from harness.vendors import answer, blocks, browser, find_colour, picture, run, text

FORM = """<!doctype html><meta charset=utf-8><title>Form</title><body style="margin: 0">
<div style="position: fixed; left: 600px; top: 10px; width: 8px; height: 8px;
  background: #f0f"></div>
<form method=post action=/sent enctype=multipart/form-data>
<label>Name <input name=name maxlength=9></label>
<label>Amount <input name=amount type=number></label>
<label>Size <select name=size><option value=s>Small<option value=l>Large</select></label>
<label><input name=gift type=checkbox> Gift wrap</label>
<label>Receipt <input name=receipt type=file></label>
<button>Send order</button></form>
<a href=/other target=_blank>Open help</a> <a href=/report.txt download>Get report</a>
<button onclick="confirm('Sure?')">Ask me</button>
<p style="margin-top: 3000px"><button>Far away</button>
<script>
const seen = [];
for (const type of ["mousedown", "mouseup", "dblclick", "keydown", "change"])
  addEventListener(type, e => seen.push([type, e.key ?? e.button ?? e.target.name].join(" ")));
addEventListener("mousemove", e => window.place = [e.clientX, e.clientY]);
addEventListener("contextmenu", e => e.preventDefault());
console.log("form is ready");
</script>"""
PAGES = {
    "/": FORM,
    "/other": "<title>Help</title>Call us.",
    "/sent": "Thanks",
    "/report.txt": "12345",
}
BLANK = {"type": "coordinate", "x": 700, "y": 400}


class Toolset:
    def __init__(self, session, site):
        self.session, self.site = session, site

    def call(self, name, **fields):
        return run(self.session, "anthropic", browser(name, **fields))["results"][0]

    def do(self, *calls):
        results = run(self.session, "anthropic", *calls)["results"]
        assert not any(result.get("is_error") for result in results), list(map(text, results))
        return results

    def say(self, name, **fields):
        return text(*self.do(browser(name, **fields)))

    def refusal(self, name, **fields):
        result = self.call(name, **fields)
        assert result["is_error"] and not blocks(result, "browser_state")
        return text(result)

    def find(self, query):
        return {"type": "ref", "ref": re.search(r"\[(ref_\d+)]", self.say("find", query=query))[1]}

    def js(self, script):
        return self.say("javascript_exec", text=script)


def state(result):
    [block] = blocks(result, "browser_state")
    return block


@pytest.fixture(scope="module")
def granted(daemon):
    with Site(PAGES) as site, daemon.open(url=site.url, grants=["cdp", "files", "exec"]) as session:
        yield Toolset(session, site)


@pytest.fixture
def tools(granted):
    granted.do(browser("navigate", url=granted.site.url))
    return granted


def test_coordinates_are_the_viewports(tools):
    shot = picture(tools.call("screenshot"))
    assert tools.js("[innerWidth, innerHeight]") == f"[{shot.width},{shot.height}]"
    assert find_colour(shot, (255, 0, 255)) == [604, 14]
    zoomed = picture(tools.call("zoom", region=[600, 10, 608, 18]))
    assert zoomed.size == (shot.height, shot.height) and zoomed.getpixel((3, 3)) == (255, 0, 255)
    tools.do(browser("mouse_move", target={"type": "coordinate", "x": 604, "y": 14}))
    assert tools.js("place") == "[604,14]"
    assert f"0 to {shot.height - 1}" in tools.refusal("hover", target={**BLANK, "y": shot.height})


def test_pointer_and_keys_reach_the_page(tools):
    tools.do(
        *[
            browser(name, target=BLANK)
            for name in (
                "left_click",
                "right_click",
                "middle_click",
                "left_mouse_down",
                "left_mouse_up",
            )
        ],
        browser("left_click_drag", **{"from": {**BLANK, "x": 600}, "target": BLANK}),
        browser("key", text="a b", repeat=2),
        browser("hold_key", text="c", duration=0.01),
        browser("type", text="é"),
        browser("wait", duration=0),
    )
    assert tools.js("seen.splice(0).filter(s => !s.startsWith('mouseup')).join()") == ",".join(
        [f"mousedown {button}" for button in (0, 2, 1, 0, 0)] + [f"keydown {k}" for k in "ababcé"]
    )
    tools.do(
        browser("double_click", target=BLANK),
        browser("triple_click", target=BLANK),
        browser("scroll", target=BLANK, scroll_direction="down"),
    )
    assert tools.js("[seen.filter(s => s == 'mousedown 0').length, scrollY]") == "[5,360]"


def test_the_page_is_read_and_its_refs_work(tools):
    seen, interactive, everything = map(
        text,
        tools.do(
            browser("read_page"),
            browser("read_page", filter="interactive"),
            browser("read_page", filter="all"),
        ),
    )
    assert re.search(r'button "Send order" \[ref_\d+] \(\d+, \d+\)', seen)
    assert "Far away" in everything and "Far away" not in seen + interactive
    far = tools.find("far away button")
    assert tools.say("read_page", filter="all", ref=far["ref"]).count("ref_") == 1
    tools.do(browser("scroll_to", target=far), browser("hover", target=far))
    assert tools.js("document.querySelector('button:hover').innerText") == "Far away"
    assert "Gift wrap" in tools.say("get_page_text")
    tools.do(browser("navigate", url="reload"))
    assert f'"{far["ref"]}"' in tools.refusal("left_click", target=far)
    assert "read the page again" in tools.refusal("scroll_to", target=far)


def test_a_form_is_filled_and_sent_with_a_file(tools):
    tools.session.request("PUT", "/files/in/receipt.txt", b"paid in full").ok()
    name, amount, size, gift, receipt, send = map(
        tools.find,
        ["name field", "amount", "size dropdown", "gift checkbox", "receipt", "send button"],
    )
    assert "Large" in tools.refusal("form_input", target=size, value="Huge")
    assert "at most 9" in tools.refusal("form_input", target=name, value="a" * 10)
    assert "type number" in tools.refusal("form_input", target=amount, value="many")
    assert f"{send['ref']} is no form field" in tools.refusal("form_input", target=send, value="x")
    tools.do(
        browser("form_input", target=name, value="Zoë"),
        browser("form_input", target=amount, value=2),
        browser("form_input", target=size, value="large"),
        browser("form_input", target=gift, value=True),
        browser("file_upload", target=receipt, paths=["/home/guest/in/receipt.txt"]),
    )
    assert (
        tools.js("seen.join()")
        == "change name,change amount,change size,change gift,change receipt"
    )
    tools.do(browser("left_click", target=send))
    sent = tools.site.wait_for("/sent").body.decode()
    assert re.findall(r"\r\n\r\n(.*)\r\n", sent) == ["Zoë", "2", "l", "on", "paid in full"]
    assert 'filename="receipt.txt"' in sent
    logged = [event["action"] for event in tools.session.events("action")]
    assert {"type": "set_value", "ref": "e" + name["ref"][4:], "length": 3} in logged


def test_an_upload_cannot_leave_home(tools):
    tools.session.request("POST", "/exec", {"argv": ["ln", "-s", "/etc/passwd", "link"]}).ok()
    receipt = tools.find("receipt")
    for path in "link", "/etc/passwd", "../../etc/passwd", "/home/guest/../../etc/passwd", ".":
        assert "no plain file" in tools.refusal("file_upload", target=receipt, paths=[path])
    assert tools.js("document.forms[0].receipt.files.length") == "0"


def test_tabs_are_opened_switched_and_closed(tools):
    [first] = state(tools.call("list_tabs"))["tabs"]
    assert first == {
        "tab_id": first["tab_id"],
        "title": "Form",
        "url": tools.site.url + "/",
        "active": True,
    }
    assert "last tab" in tools.refusal("close_tab", tab_id=first["tab_id"])

    [block] = tools.call("new_tab")["content"]
    new = block["tabs"][1]
    assert new["active"] and block["state_changes"] == [
        {"type": "tab_opened", "tab_id": new["tab_id"]}
    ]
    assert "Gift wrap" in tools.say("get_page_text", tab_id=first["tab_id"])
    assert state(tools.call("switch_tab", tab_id=new["tab_id"]))["tabs"][1]["active"]
    assert tools.call("close_tab", tab_id=new["tab_id"])["content"] == [
        {"type": "browser_state", "tabs": [first]}
    ]
    assert "list the tabs" in tools.refusal("screenshot", tab_id=new["tab_id"])

    [opened] = state(tools.call("left_click", target=tools.find("open help")))["state_changes"]
    assert tools.say("get_page_text", tab_id=opened["tab_id"]) == "Call us."
    tools.do(browser("close_tab", tab_id=opened["tab_id"]))


def test_a_popup_has_its_own_viewport(tools):
    [main] = state(tools.call("list_tabs"))["tabs"]
    tools.js("onclick = () => open('/', '', 'width=700,height=300')")
    [opened] = state(tools.call("left_click", target=BLANK))["state_changes"]
    until(lambda: state(tools.call("list_tabs"))["tabs"][1].get("active"))
    shot = picture(tools.call("screenshot"))
    assert tools.js("[innerWidth, innerHeight, !!opener]") == f"[700,{shot.height},true]"
    assert find_colour(shot, (255, 0, 255)) == [604, 14]
    assert "is a pop-up" in tools.refusal("type", text="a", tab_id=main["tab_id"])
    assert "is a pop-up" in tools.refusal("new_tab")
    tools.do(browser("close_tab", tab_id=opened["tab_id"]))


def test_fields_are_set_in_another_sites_frame(tools):
    inner = """<div contenteditable role=textbox aria-label=Story
        oninput="fetch('/report', {method: 'POST', body: JSON.stringify(innerText)})">old</div>"""
    with Site({"/": inner}) as other:
        address = f"127.0.0.1:{other.port}"
        tools.session.request(
            "PATCH", "", {"network": {"allow": [tools.site.host, address]}}, "owner"
        ).ok()
        tools.site.pages["/framed"] = f"<iframe src=http://{address}/></iframe>"
        tools.do(browser("navigate", url=tools.site.url + "/framed"))
        tools.do(browser("form_input", target=tools.find("story"), value="new"))
        assert until(other.reports) == ["new"]


def test_a_dialog_and_a_download_are_reported(tools):
    assert "Sure?" in tools.say("left_click", target=tools.find("ask me"))
    assert "dialog" not in tools.say("key", text="Escape")

    changes = state(tools.call("left_click", target=tools.find("get report"))).get(
        "state_changes", []
    )

    def completed():
        changes.extend(state(tools.call("list_tabs")).get("state_changes", []))
        return [change for change in changes if change["type"] == "download_completed"]

    [done] = until(completed)
    assert (done["path"], done["size_bytes"]) == ("/home/guest/Downloads/report.txt", 5)
    assert "state_changes" not in state(tools.call("list_tabs"))


def test_scripts_logs_and_requests_are_read(tools):
    assert "form is ready" in tools.say("read_console")
    assert "nothing new" in tools.say("read_console")
    assert tools.js("(await fetch('/missing')).status") == "404"
    assert tools.js("Promise.resolve({a: [null]})") == '{"a":[null]}'
    assert [tools.js(script) for script in ("void 0", "null", "''")] == ["undefined", "null", '""']
    assert "ReferenceError" in tools.refusal("javascript_exec", text="nothing()")
    assert re.search(r'/missing", "status": 404', tools.say("read_network"))
    assert "/missing" not in tools.say("read_network")
    assert "http" in tools.refusal("navigate", url="javascript:alert(1)")


@pytest.mark.parametrize("rest", ["for (;;);", "await new Promise(() => {})"])
def test_a_takeover_ends_a_script(tools, rest):
    session = tools.session
    tools.site.requests.clear()
    script = f"x = new XMLHttpRequest(); x.open('GET', '/began', false); x.send(); {rest}"
    waiting = session.send(
        "POST", "/anthropic", {"calls": [browser("javascript_exec", text=script)]}
    )
    tools.site.wait_for("/began")
    session.request("POST", "/takeover", role="review").ok()
    assert answer(waiting)["halted"]["code"] == "takeover"
    session.request("DELETE", "/takeover", role="review").ok()
    assert tools.js("1 + 1") == "2"


def test_members_follow_grants_and_approval_rules(daemon, granted):
    def enabled(session):
        reply = session.request("GET", "/tools?vendor=anthropic&version=browser_toolset_20260801")
        return {name for name, on in reply.json["tools"][0]["configs"].items() if on["enabled"]}

    assert enabled(granted.session) == {
        "read_console",
        "read_network",
        "javascript_exec",
        "file_upload",
    }
    rules = [{"action": "type"}, {"writes": True}]
    with Site(PAGES) as site, daemon.open(url=site.url, approve=rules) as session:
        tools = Toolset(session, site)
        assert enabled(session) == {"read_console"}
        assert '"cdp" grant' in tools.refusal("javascript_exec", text="fetch('/ran')")
        assert '"cdp" grant' in tools.refusal("read_network")
        assert '"files" grant' in tools.refusal(
            "file_upload", target=tools.find("receipt"), paths=["a"]
        )
        direct = session.request(
            "POST", "/actions", {"actions": [{"type": "evaluate", "text": "1"}]}
        )
        assert direct.error == (403, "grant_required")

        waiting = session.send(
            "POST",
            "/anthropic",
            {"calls": [browser("form_input", target=tools.find("name field"), value="Ann")]},
        )
        [asked] = until(lambda: session.status()["pending_approvals"])
        session.request("POST", f"/approvals/{asked}", {"decision": "deny"}, role="review").ok()
        assert "Do not try to do it another way" in text(answer(waiting)["results"][0])

        assert "waiting for a person's approval" in tools.say(
            "left_click", target=tools.find("send")
        )
        assert site.received("/ran") == site.received("/sent") == []
