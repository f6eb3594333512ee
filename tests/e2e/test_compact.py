"""Outlines for a model: what is on the screen, searches, changes, and pages of any size."""

import json
import re

import pytest

from harness import mcp
from harness.browsing import Browser
from harness.site import Site

ROW = re.compile(r'\| (\d+) \| Crate \d+(?: \[e\d+\])? \| button "Ship" \[(e\d+)\]')


@pytest.fixture(scope="module")
def browser(daemon):
    with Site({"/": "start"}) as site, daemon.open(url=site.url, grants=["cdp"]) as session:
        yield Browser(session, site)


def call(browser, name, **arguments):
    result = mcp.call(browser.session.daemon, browser.session.tokens["agent"], name, **arguments)
    assert result.code is None and len(result.text) < 30_000, result
    return result


def stock(rows):
    return "<h1>Stock</h1><table>" + "".join(
        f"<tr><td>{n}<td>Crate {n}<td><button onclick='report({n})'>Ship</button>"
        for n in range(rows)) + "</table><footer><p style='position: fixed; top: 0'>Banner"


@pytest.mark.parametrize("rows", [100, 3500], ids=["read whole", "read in excerpts"])
def test_the_screen_a_search_and_the_next_part_agree_at_any_size(browser, rows):
    browser.show(stock(rows))
    screen = call(browser, "read_page").text
    numbers = [int(number) for number, _ in ROW.findall(screen)]
    assert numbers == list(range(len(numbers))) and 15 < len(numbers) < 40
    assert 'heading "Stock"' in screen and "Banner" in screen and "off the screen" in screen

    [(_, ref)] = ROW.findall(call(browser, "read_page", find=f"crate {rows - 2}").text)
    moved = call(browser, "act", actions=[{"type": "click", "ref": ref}], page="outline",
                 screenshot=False)
    assert browser.reported() == [rows - 2]
    assert len(moved.raw["content"]) == 1 and str(rows - 1) in dict(ROW.findall(moved.text))
    assert "Nothing has" in call(browser, "read_page", find="barrel").text

    first = browser.page(format="compact", max_bytes=1000)
    second = browser.page(format="compact", max_bytes=1000, start=first["next"])
    numbers = [int(number) for number, _ in ROW.findall(first["outline"] + second["outline"])]
    assert numbers == list(range(len(numbers))) and len(numbers) > 40


def test_an_excerpt_that_ends_before_the_reply_is_full_goes_on(browser):
    browser.show("<ul>" + "".join(f"<li>{'<b></b>' * 40}<a href=#>{n}</a>" for n in range(400)))
    numbers, start = [], {}
    while start is not None:
        page = browser.page(format="compact", **start)
        numbers += re.findall(r'link "(\d+)"', page["outline"])
        start = {"start": page["next"]} if page["truncated"] else None
    assert numbers == [str(n) for n in range(400)]


def test_later_parts_come_from_the_same_read_until_an_action(browser):
    browser.show("<p>one<p id=second>two<script>setInterval(() => second.append('!'), 5)</script>")
    assert browser.page(limit=1)["truncated"]
    assert browser.page(offset=1)["tree"] == (kept := browser.page(offset=1)["tree"])
    browser.evaluate("second.textContent = 'new'")
    assert browser.page(offset=1)["tree"][0]["name"].startswith("new") and kept


def test_a_modal_dialog_is_all_that_the_screen_offers(browser):
    browser.show("""<button>Behind</button><div role=dialog aria-modal=true aria-label=Sure>
        <button>Yes</button></div>""")
    text = call(browser, "read_page").text
    assert 'button "Yes"' in text and "Behind" not in text and "modal dialog" in text


def test_the_shapes_of_a_chart_do_not_flood_the_screen(browser):
    browser.show("<svg width=900>" + "".join(
        f"<rect x={n * 4} width=3 height=9 class=day cursor=pointer onclick=''/>"
        for n in range(200)) + "</svg><a href=/>After</a>")
    text = call(browser, "read_page").text
    assert text.count("day") == 1 and "199 more" in text and "After" in text
    assert call(browser, "read_page", scope="page").text.count("day") == 200


def test_a_batch_gives_the_changes_that_it_made(browser):
    browser.show("""<h1>A heading that stays as it is, and is longer than the changes</h1>
        <a href=/help>Help with all of this</a>
        <p id=state>Waiting</p><button onclick='state.textContent = "Saved"'>Save</button>""")
    ref = re.search(r'"Save" \[(e\d+)', browser.session.act(page="outline")["page"])[1]
    lines = browser.session.act({"type": "click", "ref": ref}, page="changes")["page"].splitlines()
    assert lines[:2] == ['- "Waiting"', '+ "Saved"'] and "Help" not in str(lines)
    assert browser.session.act(page="changes")["page"] == "The outline is as before.\n"
    url = browser.serve("<h1>Next</h1>")
    assert 'heading "Next"' in call(browser, "navigate", url=url, page="changes").text


def test_the_console_and_the_requests_are_short_lines(browser):
    browser.show("<script>for (const _ of 'abc') console.error('bad\\nthing'); fetch('/none')"
                 "</script>")
    console = call(browser, "read_page", format="console").text
    assert re.search(r"^error: bad thing \(page\d+:1\) \(3 times\)$", console, re.MULTILINE)
    for text in console, call(browser, "read_page", format="requests").text:
        assert f"GET {browser.site.url}/none: 404" in text


def test_tabs_and_scripts_work_through_mcp(browser):
    browser.show("<title>First</title>")
    call(browser, "act", actions=[{"type": "new_tab"}])
    first, second = re.findall(r"^Tab (\w+)", call(browser, "read_page").text, re.MULTILINE)
    assert "gave:\nFirst" in call(browser, "act", actions=[
        {"type": "switch_tab", "tab": first}, {"type": "close_tab", "tab": second},
        {"type": "evaluate", "text": "document.title"}]).text


def test_the_status_names_the_first_pages_host(browser):
    assert f"It may reach: {browser.site.host}\n" in call(browser, "status").text


def test_the_schema_is_short_with_every_grant_and_with_handles(daemon):
    spec = json.dumps({"grants": ["exec", "display", "files", "clipboard", "cdp"]})
    tools = daemon.request("POST", "/mcp", mcp.message("tools/list"),
                           headers={"Mayfly-Spec": spec}).ok().json["result"]["tools"]
    assert {"open_desktop", "exec", "read_file", "clipboard"} <= {tool["name"] for tool in tools}
    assert len(json.dumps(tools, separators=(",", ":"))) < 9000


@pytest.mark.parametrize("grants", [[], ["cdp", "files"]])
def test_the_schema_is_short_and_offers_only_what_is_granted(daemon, grants):
    with daemon.open(app=["xterm"], grants=grants) as session:
        tools = daemon.request("POST", "/mcp", mcp.message("tools/list"),
                               session.tokens["agent"]).ok().json["result"]["tools"]
    assert len(json.dumps(tools, separators=(",", ":"))) < 9000
    [act] = [tool for tool in tools if tool["name"] == "act"]
    types = set(act["inputSchema"]["properties"]["actions"]["items"]["properties"]["type"]["enum"])
    assert types & {"evaluate", "upload"} == ({"evaluate", "upload"} if grants else set())
