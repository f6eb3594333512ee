"""When a click is answered, and that nothing overtakes it."""

from contextlib import closing

import pytest

from harness import until
from harness.browsing import Browser, click, text
from harness.site import Site


@pytest.fixture(scope="module")
def browser(daemon):
    with Site({"/": "start"}) as site, daemon.open(url=site.url) as session:
        yield Browser(session, site)


def test_a_click_that_is_not_waited_for_still_comes_before_what_follows(browser):
    browser.show("""<button style='width: 300px; height: 300px' onclick='
      for (const end = Date.now() + 400; Date.now() < end;);
      console.error("handled"); field.focus()'></button><input id=field aria-label=Field>""")
    browser.session.request("GET", "/console?clear=true").ok()
    browser.session.act(click(100, 200), confirm=False)
    errors = browser.session.request("GET", "/console").ok().json["errors"]
    assert [error["text"] for error in errors] == ["handled"]

    browser.session.act(click(100, 200), confirm=False)
    browser.session.act(text("after"))
    assert browser.find("Field")["value"] == "after"


SLOW_BUTTON = """<button style='width: 300px; height: 300px' onclick='
  for (const end = Date.now() + 600; Date.now() < end;);
  const request = new XMLHttpRequest();
  request.open("POST", "/report", false);
  request.send("1")'></button>"""


@pytest.mark.parametrize("method, path, body", [
    ("GET", "/screenshot", None), ("GET", "/downloads", None), ("POST", "/reset", {}),
    ("POST", "/exec", {"argv": ["true"]}), ("PATCH", "", {"network": {"allow": []}}),
    ("DELETE", "", None)])
def test_no_request_overtakes_a_click_that_is_not_waited_for(daemon, site, method, path, body):
    site.pages["/"] = SLOW_BUTTON
    with daemon.open(url=site.url) as session:
        session.act(click(100, 200), confirm=False)
        session.request(method, path, body, role="owner").ok()
        assert site.reports() == [1]


def test_the_status_has_the_address_that_the_last_click_led_to(browser):
    url = browser.show("<body style='height: 100vh' onclick='history.pushState(0, ``, `#on`)'>")
    browser.session.act(click(100, 200), confirm=False)
    assert browser.session.status()["page"]["url"] == url + "#on"


def test_a_person_is_asked_only_once_the_page_has_the_last_click(daemon, site):
    site.pages["/"] = SLOW_BUTTON
    with daemon.open(url=site.url) as session:
        session.act(click(100, 200), confirm=False)
        asking = {"actions": [{"type": "ask_human", "message": "Is this right?"}]}
        with closing(session.send("POST", "/actions", asking)):
            until(lambda: session.events("approval"))
            assert site.reports() == [1]


def test_a_click_that_is_not_waited_for_does_not_claim_to_have_changed_nothing(browser):
    browser.show("<body style='height: 100vh' onclick='style.background = `#${n++}00`'>"
                 "<script>let n = 1</script>")
    for _ in range(5):
        assert browser.session.act(click(100, 200), confirm=False)["changed"]
        browser.session.act(settle=True)


def test_a_click_is_answered_once_the_page_has_it_unless_asked_otherwise(daemon, site):
    site.pages["/"] = SLOW_BUTTON
    with daemon.open(url=site.url) as session:
        session.act(click(100, 200))
        assert site.reports() == [1]
        for more in {"settle": True}, {"screenshot": True}:
            batch = {"actions": [click(100, 200)], "confirm": False, **more}
            refused = session.request("POST", "/actions", batch)
            assert refused.error == (400, "invalid_field") and "confirm" in refused.message


@pytest.mark.parametrize("meddling", [
    "", "addEventListener('pointerup', event => event.stopImmediatePropagation(), true)",
    """let at; onmousemove = ({ screenX, screenY }) => at = { screenX, screenY };
       with (new MessageChannel) (port1.onmessage = () => {
         dispatchEvent(new PointerEvent("pointerup", at)); port2.postMessage(0); })()"""])
def test_a_click_is_not_answered_while_a_quick_handler_runs(daemon, site, meddling):
    site.pages["/"] = SLOW_BUTTON.replace("600", "3") + f"<script>{meddling}</script>"
    with daemon.open(url=site.url) as session:
        for count in range(1, 31):
            session.act(click(100 + count // 3 * 10, 200))
            assert len(site.reports()) == count


def test_the_next_batch_follows_the_tab_that_a_click_opens(browser):
    url = browser.show("<input autofocus aria-label=Field>")
    for _ in range(5):
        browser.show(f"<a href={url} target=_blank style='display: block; height: 100vh'>open</a>")
        browser.session.act(click(100, 300))
        browser.session.act({"type": "key", "keys": "ctrl+w"})
        assert browser.find("open")["role"] == "link"
