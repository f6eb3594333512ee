"""What the browser saves on Ctrl+S, or prints to a PDF, is listed as a download."""

import email
import hashlib
import io
from urllib.parse import quote

import pytest
from PIL import Image

from harness import until
from harness.browsing import Browser, click, key, navigate, text
from harness.guest import shell
from harness.site import Site

GREEN = (0, 128, 0)
PNG = io.BytesIO()
Image.new("RGB", (9, 9), GREEN).save(PNG, "PNG")


def typed(kind, body):
    return lambda handler: handler.reply(body, headers={"Content-Type": kind})


@pytest.fixture(scope="module")
def opened(daemon):
    pages = {"/": "", "/dot.png": typed("image/png", PNG.getvalue())}
    with Site(pages) as site, daemon.open(url=site.url, grants=["files", "exec"], network={
            "allow": [f"127.0.0.1:{site.port}"]}) as session:
        yield Browser(session, site)


@pytest.fixture
def browser(opened):
    shell(opened.session, "rm -rf Downloads/*")
    return opened


def listed(browser):
    return browser.session.request("GET", "/downloads").ok().json["downloads"]


def content(browser, download):
    body = browser.session.request("GET", f"/files/{quote(download['path'])}").ok().body
    assert (download["size"], download["sha256"]) == (len(body), hashlib.sha256(body).hexdigest())
    return body


def save(browser):
    """The one file that Ctrl+S makes."""
    browser.session.act(key("ctrl+s"), settle={"quiet_ms": 300})
    (download,) = until(lambda: listed(browser))
    return download


def parts_of(archive):
    return [part.get_payload(decode=True) for part in email.message_from_bytes(archive).walk()
            if not part.is_multipart()]


def test_a_page_is_saved_as_it_is_now_with_its_pictures(browser):
    url = browser.show("""<title>../Bill: März</title><img src=/dot.png><p id=sum></p>
        <script>sum.textContent = 6 * 7 + ' €'</script>""")
    download = save(browser)
    assert (download["path"], download["url"]) == ("Downloads/_._Bill_ März.mhtml", url)
    page, picture = parts_of(content(browser, download))
    assert "42 €" in page.decode() and picture == PNG.getvalue()
    assert [event["state"] for event in browser.session.events("download")
            if event["name"] == download["name"]] == ["started", "completed"]
    reply = browser.session.act(key("ctrl+s"), settle={"quiet_ms": 1000})
    assert [(event["type"], event["state"], event["path"]) for event in reply["events"]][-1] == (
        "download", "completed", "/home/guest/Downloads/_._Bill_ März (1).mhtml")


@pytest.mark.parametrize("host", ["localhost", "127.0.0.1"])
def test_the_whole_page_is_saved_from_within_a_frame(browser, host):
    frame = browser.serve("inner words").replace("localhost", host)
    browser.show(f"<iframe src={frame} width=600 height=400></iframe>outer words")
    browser.session.act(click(300, 300))
    outer, inner = parts_of(content(browser, save(browser)))
    assert b"outer words" in outer and b"inner words" in inner


def test_nothing_is_saved_if_the_page_takes_the_key_or_fakes_it(browser):
    browser.show("""<title>Editor</title><script>
        dispatchEvent(new KeyboardEvent('keydown', {key: 's', keyCode: 83, ctrlKey: true}));
        onkeydown = event => event.key == 's' && report(typeof save) && event.preventDefault()
        </script>""")
    browser.session.act(key("ctrl+s"), settle=True)
    assert browser.reported() == ["undefined"]
    browser.show("<title>Control</title>")
    assert save(browser)["name"] == "Control.mhtml"


@pytest.mark.parametrize("name, kind, body", [
    ("a.txt", "text/plain", b"caf\xe9\r\n"), ("a.json", "application/json", b'{"a": 1}'),
    ("a.xml", "text/xml", b"<a/>"), ("a.js", "text/javascript", b"1"),
    ("a.png", "image/png", PNG.getvalue())], ids=["text", "json", "xml", "script", "picture"])
def test_any_other_document_is_saved_once_as_it_was_sent(browser, name, kind, body):
    browser.site.pages[f"/{name}"] = typed(kind, body)
    browser.session.act(navigate(f"{browser.site.url}/{name}"), settle=True)
    download = save(browser)
    assert (download["name"], content(browser, download)) == (name, body)


def test_a_page_is_not_saved_through_a_link(daemon, site):
    site.pages["/"] = "words"
    with daemon.open(url=site.url, grants=["exec"]) as session:
        shell(session, "mkdir elsewhere; rmdir Downloads; ln -s /home/guest/elsewhere Downloads")
        session.act(key("ctrl+s"))
        assert until(lambda: session.events("download")[1:])[0]["state"] == "cancelled"
        shell(session, "rmdir elsewhere")


def press_enter_until(browser, done):
    """The print dialog ignores the key until its preview is ready, and gives no sign of that."""
    until(lambda: browser.session.act(key("Enter"), settle={"quiet_ms": 1000}) and done(), 60)


@pytest.mark.parametrize("path", ["Downloads/Receipt.pdf", "my copy.pdf"])
def test_a_printed_pdf_is_listed(browser, path):
    def pixel(x, y):
        return browser.session.screenshot().convert("RGB").getpixel((x, y))

    url = browser.show("<title>Receipt</title><body bgcolor=green>Paid")
    browser.session.act(key("ctrl+p"))
    until(lambda: pixel(640, 500) != GREEN)
    beside_dialog = pixel(1200, 400)
    press_enter_until(browser, lambda: min(pixel(1200, 400)) > max(beside_dialog))
    if "/" not in path:
        browser.session.act(key("ctrl+a"), text(f"/home/guest/{path}"), settle=True)
    browser.session.act(key("Enter"), settle=True)
    (download,) = until(lambda: listed(browser))
    assert (download["path"], download["url"]) == (path, url)
    body = content(browser, download)
    assert body.startswith(b"%PDF") and body.rstrip().endswith(b"%%EOF")
