"""Workers and worklets start, and the agent sees what they do."""

import time

import pytest

from harness import until
from harness.browsing import Browser
from harness.site import Site

STARTS = {
    "dedicated": "new Worker('/echo.js').onmessage = ({data}) => report(data)",
    "module": "new Worker('/echo.js', {type: 'module'}).onmessage = ({data}) => report(data)",
    "nested": "new Worker('/outer.js').onmessage = ({data}) => report(data)",
    "shared": "new SharedWorker('/shared.js').port.onmessage = ({data}) => report(data)",
    "service": "navigator.serviceWorker.register('/empty.js');"
               "navigator.serviceWorker.ready.then(() => report('ran'))",
    "audio worklet": "new OfflineAudioContext(1, 128, 44100).audioWorklet.addModule('/empty.js')"
                     ".then(() => report('ran'))",
    "paint worklet": "CSS.paintWorklet.addModule('/empty.js').then(() => report('ran'))",
}
SCRIPTS = {
    "/echo.js": "postMessage('ran')",
    "/outer.js": "new Worker('/echo.js').onmessage = ({data}) => postMessage(data)",
    "/shared.js": "onconnect = ({ports}) => ports[0].postMessage('ran')",
    "/empty.js": "",
    "/noisy.js": "console.log('from a worker'); fetch('/missing'); throw Error('worker broke')",
    "/asks.js": "onmessage = () => fetch('/slow').then(() => postMessage('answered'))",
}


def script(source):
    return lambda handler: handler.reply(source, headers={"Content-Type": "text/javascript"})


@pytest.fixture(scope="module")
def browser(daemon):
    pages = {"/": "start", **{path: script(source) for path, source in SCRIPTS.items()}}
    with Site(pages) as site, daemon.open(url=site.url) as session:
        yield Browser(session, site)


@pytest.mark.parametrize("kind", STARTS)
def test_each_kind_starts(browser, kind):
    browser.show(f"<script>{STARTS[kind]}</script>")
    assert browser.reported() == ["ran"]


def test_the_console_has_what_a_worker_prints_throws_and_fails_to_get(browser):
    def console():
        return browser.session.request("GET", "/console?logs=true").ok().json

    browser.session.request("GET", "/console?clear=true").ok()
    browser.show("<script>new Worker('/noisy.js')</script>")
    until(lambda: console()["failed_requests"] and console()["errors"])
    seen = console()
    assert [entry["text"] for entry in seen["logs"]] == ["from a worker"]
    assert ["worker broke" in entry["text"] for entry in seen["errors"]] == [True]
    assert [entry["url"] for entry in seen["failed_requests"]] == [browser.site.url + "/missing"]


def test_a_batch_waits_for_a_workers_request(browser):
    browser.site.pages["/slow"] = lambda handler: (time.sleep(0.7), handler.reply())
    browser.show("<button onclick='worker.postMessage(0)'>Ask</button><p id=out></p><script>"
                 "const worker = new Worker('/asks.js');"
                 "worker.onmessage = ({data}) => out.textContent = data</script>")
    assert browser.press("Ask", settle={"max_ms": 20000})["settled"]
    assert "answered" in browser.page(format="text")["text"]
