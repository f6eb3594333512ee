"""No step comes early: an action waits for what the one before it began."""

import time

import pytest

from harness import until
from harness.browsing import Browser, navigate, text
from harness.site import Site

FORM = "<form method=post action={}><input name=a value=1><button>Save</button></form>"
FIELD = "<input autofocus onchange='report(value).then(() => window.close())'>"


@pytest.fixture(scope="module")
def browser(daemon):
    with Site({"/": "start", "/next": "Next", "/pay": "Paid"}) as site:
        approve = [{"host": site.host, "path": "/pay"}]
        with daemon.open(url=site.url, approve=approve) as session:
            yield Browser(session, site)


def late(body, seconds=0.4, **options):
    def answer(handler):
        time.sleep(seconds)
        handler.reply(body, **options)
    return answer


def press(browser, name):
    return {"type": "click", "ref": browser.find(name)["ref"]}


def run(browser, *actions, **options):
    return browser.session.request("POST", "/actions", {"actions": actions, **options}).ok().json


@pytest.mark.parametrize("batches", [1, 2])
@pytest.mark.parametrize("seconds", [0, 0.4])
def test_navigate_after_a_submit_arrives(browser, batches, seconds):
    browser.site.pages["/save"] = late("", seconds, status=303, headers={"Location": "/"})
    browser.show(FORM.format("/save"))
    steps = [press(browser, "Save"), navigate(browser.site.url + "/next")]
    for batch in [steps] if batches == 1 else [steps[:1], steps[1:]]:
        browser.session.act(*batch)
    assert browser.session.act(settle=True)["settled"]
    assert browser.page()["url"] == browser.site.url + "/next"
    assert len(browser.site.received("/save")) == 1


@pytest.mark.parametrize("script", [
    "location = '/slow'",
    "fetch('/slow').then(() => fetch('/slow?again')).then(() => modal.showModal())",
    "window.open('/slow')",
    "window.open('/slow', '', 'width=500,height=300')",
])
def test_text_goes_into_what_the_click_before_it_opened(browser, script):
    browser.site.pages["/slow"] = late(browser.site.pages[browser.path_of(FIELD)])
    browser.show(f"<dialog id=modal>{FIELD}</dialog><button onclick=\"{script}\">Open</button>")
    browser.session.act(press(browser, "Open"), text("hello, world\n"))
    assert browser.reported() == ["hello, world"]
    until(lambda: len(browser.page(format="none")["tabs"]) == 1)


def test_a_path_goes_into_the_picker_that_the_click_before_it_opened(browser):
    browser.show("<input type=file aria-label=File onchange='report(files[0].name)'>")
    browser.session.request("PUT", "/files/cv.txt", b"x", role="owner").ok()
    browser.session.act(press(browser, "File"), text("/home/guest/cv.txt\n"))
    assert browser.reported() == ["cv.txt"]


def test_wait_for_waits_for_text_to_come_and_go_and_for_an_address(browser):
    browser.show("""<p id=state style='text-transform: uppercase'>Idle</p><button onclick="
        setTimeout(() => state.textContent = 'Still   working', 300);
        setTimeout(() => state.textContent = '', 1500);
        setTimeout(() => location = '/next?done=1', 2000)">Start</button>""")
    browser.session.act(press(browser, "Start"), {"type": "wait_for", "text": "still working"})
    browser.session.act({"type": "wait_for", "text": "working", "gone": True})
    assert browser.page(format="text")["text"].strip() in ("Start", "Next")
    browser.session.act({"type": "wait_for", "url": "/next*done", "text": "Next"})
    for missing in {"text": "Never"}, {"text": "Next", "gone": True}, {"url": "/never"}:
        error = browser.failure({"type": "wait_for", "timeout_ms": 100, **missing})
        assert error["code"] == "wait_timeout"


def decide(browser, approval):
    browser.session.request(
        "POST", f"/approvals/{approval}", {"decision": "allow"}, role="owner").ok()
    browser.site.wait_for("/pay")


def test_a_held_request_ends_the_wait_and_is_not_left_behind(browser):
    browser.show("<button onclick=\"fetch('/pay', {method: 'POST'})\">Pay</button>")
    reply = run(browser, press(browser, "Pay"), navigate(browser.site.url),
                settle={"max_ms": 120000})
    [approval] = reply["pending_approvals"]
    assert not reply["settled"] and reply["results"][1]["error"]["code"] == "approval_pending"
    decide(browser, approval)


@pytest.mark.parametrize("by", ["click", "navigate"])
def test_replies_name_the_approval_that_holds_a_navigation(browser, by):
    browser.show(FORM.format("/pay"))
    save = press(browser, "Save")
    steps = [save, text("x")] if by == "click" else [navigate(browser.site.url + "/pay")]
    reply = run(browser, *steps, settle={"max_ms": 120000})
    [approval] = reply["pending_approvals"]
    for error in (reply["results"][-1]["error"], browser.failure(save),
                  browser.session.request("GET", "/page").json["error"]):
        assert error["code"] == "approval_pending" and approval in error["message"]
        assert "navigate" not in error["message"]
    assert not run(browser, settle={"max_ms": 120000})["settled"]
    decide(browser, approval)
    browser.session.act({"type": "wait_for", "text": "Paid"})
