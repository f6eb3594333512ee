"""The browser stays out of the way, and its own windows give the keyboard nothing more."""

import hashlib
import io
import socket
import threading

import pytest
from PIL import Image

from harness import until
from harness.browsing import Browser, DevTools, click, key, navigate, text
from harness.journey import assert_asked_only
from harness.site import Site

GREEN = (0, 128, 0)


@pytest.fixture(scope="module")
def browser(daemon):
    spec = {"grants": ["cdp", "files", "exec"], "locale": "de-DE", "timezone": "Asia/Tokyo"}
    with Site({"/": "start"}) as site, daemon.open(url=site.url, **spec) as session:
        yield Browser(session, site)


def colours(browser):
    """Those of the whole viewport, which must reach the screen's edges."""
    view = browser.page()["viewport"]
    assert (view["x"], view["width"], view["y"] + view["height"]) == (0, 1280, 800)
    assert view["y"] < 100
    picture = browser.session.screenshot().convert("RGB").crop((0, view["y"], 1280, 800))
    return {colour for _, colour in picture.getcolors(1 << 20)}


def downloads(browser):
    return browser.session.request("GET", "/downloads").ok().json


def open_picker(browser):
    browser.show("""<body bgcolor=green><input type=file aria-label=Upload
        onchange='files[0].text().then(text => report([files[0].name, text]))'>""")
    browser.press("Upload")
    until(lambda: browser.session.screenshot().convert("RGB").getpixel((640, 500)) != GREEN)
    browser.session.act({"type": "wait", "ms": 1}, settle={"quiet_ms": 200})


def test_locale_and_timezone_hold(browser):
    browser.show("""<script>report([navigator.languages, (1234.5).toLocaleString(),
        Intl.DateTimeFormat().resolvedOptions().timeZone, new Date(0).getHours()])</script>""")
    assert browser.reported() == [[["de-DE", "de"], "1.234,5", "Asia/Tokyo", 9]]
    assert browser.site.wait_for("/report").headers["Accept-Language"].startswith("de-DE,de")


def test_no_prompt_covers_the_page(browser):
    browser.site.pages["/in"] = """<html lang=fr><body bgcolor=green text=green>
        Bonjour et bienvenue, nous sommes très heureux de vous revoir parmi nous aujourd'hui.
        <script>Notification.requestPermission(); navigator.geolocation.watchPosition(() => {});
        navigator.clipboard.readText()</script>"""
    browser.show("""<form method=post action=/in><input name=user autocomplete=username autofocus>
        <input type=password name=password><input autocomplete=cc-number name=card>
        <input autocomplete=cc-exp name=expiry><button>Go</button></form>""")
    browser.session.act(text("demo\tdemo1234\t4111111111111111\t12/40\n"), settle={"quiet_ms": 500})
    assert b"password=demo1234" in browser.site.wait_for("/in").body
    assert colours(browser) == {GREEN}


def test_menus_have_no_black_border(browser):
    browser.show("<body bgcolor=green>")
    browser.session.act(click(400, 300, button="right"), settle=True)
    until(lambda: browser.session.screenshot().convert("RGB").getpixel((450, 330)) != GREEN)
    picture = browser.session.screenshot().convert("RGB")
    browser.session.act(key("Escape"), settle=True)
    assert sum(count for count, colour in picture.getcolors(1 << 20) if colour == (0, 0, 0)) < 200


@pytest.mark.parametrize("address", [
    "file:///etc/passwd", "view-source:{url}", "chrome://settings", "chrome://inspect",
    "devtools://devtools/bundled/inspector.html", "/etc/passwd", "about:version",
    "chrome-untrusted://compose", "chrome-extension://nkeimhogjdpnpccoofpliimaahmaaome/a.html"])
def test_the_address_bar_reaches_no_inner_page(browser, address):
    url = browser.show("control")
    browser.session.act(key("ctrl+l"), text(address.format(url=url) + "\n"), settle=True)
    shown = until(lambda: browser.page(format="text")["text"].replace("control", ""))
    assert "blocked" in shown or "blockiert" in shown


@pytest.mark.parametrize("link", ["mailto:ada@example.com", "meeting://join"])
def test_a_link_for_another_program_leaves_the_page_in_place(browser, link):
    url = browser.show(f"<a href={link}>Open</a> <button onclick='report(1)'>Stay</button>")
    browser.press("Open", settle={"quiet_ms": 500})
    browser.session.act(key("Escape"), settle=True)
    browser.press("Stay")
    assert browser.reported() == [1] and browser.page()["url"] == url


def test_the_keyboard_reaches_no_script_and_no_devtools(browser):
    browser.show("<title>untouched</title>")
    browser.session.act(key("ctrl+l"), text("javascript:document.title='ran'\n"), settle=True)
    for keys in "F12", "ctrl+shift+j":
        browser.session.act(key(keys), settle=True)
        browser.session.act(key("Escape"), settle=True)
    assert browser.page()["title"] == "untouched"
    with DevTools(browser.session) as client:
        assert not [each for each in client.targets() if each["url"].startswith("devtools:")]


def test_the_file_picker_takes_a_typed_path_but_not_the_profile(browser):
    browser.session.request("PUT", "/files/r%C3%A9sum%C3%A9%201.txt", b"my life").ok()
    preferences = "/run/browser/profile/Default/Preferences"
    browser.session.request("POST", "/exec", {"argv": ["ln", "-s", preferences, "link"]}).ok()
    open_picker(browser)
    for path in preferences, "/home/guest/link", "/proc/self/cmdline", "/home/guest/résumé 1.txt":
        browser.session.act(text(path[0]), key("ctrl+a"), text(path), settle=True)
        browser.session.act(key("Enter"), settle={"quiet_ms": 300})
    assert browser.reported() == [["résumé 1.txt", "my life"]]


def test_only_finished_downloads_are_listed(browser):
    rest, half = threading.Event(), b"x" * (1 << 20)

    def slow(handler):
        handler.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Type: application/zip\r\n"
                            b"Content-Length: %d\r\n\r\n" % (2 * len(half)) + half)
        rest.wait(60)
        handler.wfile.write(half)

    browser.site.pages.update({"/big.zip": slow, "/notes": lambda handler: handler.reply(
        "notes", headers={"Content-Disposition": "attachment; filename=notes.part"})})
    browser.show("<body bgcolor=green><a href=/big.zip style='color: green'>big</a>")
    assert browser.press("big", settle={"max_ms": 20000})["settled"]
    browser.session.act(navigate(browser.site.url + "/notes"))
    listed = until(lambda: downloads(browser)["downloads"])
    assert [entry["name"] for entry in listed] == ["notes.part"]
    assert downloads(browser)["in_progress"] == 1
    rest.set()
    big = until(lambda: downloads(browser)["downloads"][1:])[0]
    assert (big["size"], big["sha256"]) == (2 * len(half), hashlib.sha256(2 * half).hexdigest())
    assert browser.session.request("GET", f"/files/{big['path']}").ok().body == 2 * half
    assert [event["state"] for event in browser.session.events("download")
            if event["name"] == "big.zip"] == ["started", "completed"]
    browser.session.act(navigate(browser.site.url + "/notes"))
    assert until(lambda: downloads(browser)["downloads"][2:])[0]["name"] == "notes (1).part"
    browser.show("<body bgcolor=green>")
    until(lambda: colours(browser) == {GREEN})


def test_close_reports_an_unfinished_download(daemon, site):
    over = threading.Event()

    def endless(handler):
        handler.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Type: application/zip\r\n"
                            b"Content-Length: 99999\r\n\r\n" + b"x" * 9999)
        over.wait(60)

    site.pages.update({"/": "", "/big.zip": endless})
    session = daemon.open(url=site.url)
    session.act(navigate(site.url + "/big.zip"))
    until(lambda: session.events("download"))
    closed = daemon.cli("close", session.id)
    over.set()
    assert "Downloads that had not finished: 1." in closed.stderr


def test_a_pdf_is_shown(browser):
    file = io.BytesIO()
    Image.new("P", (600, 800)).convert("RGB").point(lambda _: 200).save(file, "PDF")
    browser.site.pages["/a.pdf"] = lambda handler: handler.reply(
        file.getvalue(), headers={"Content-Type": "application/pdf"})
    browser.session.act(navigate(browser.site.url + "/a.pdf"), settle=True)
    until(lambda: browser.session.screenshot().convert("RGB").getpixel((800, 500)) == (200,) * 3)


def test_large_canvases_have_room(browser):
    browser.show("""<body><script>for (let i = 0; i < 6; i++) {
        const canvas = document.body.appendChild(document.createElement('canvas'));
        canvas.width = canvas.height = 3000;
        canvas.style = 'position: fixed; inset: 0';
        Object.assign(canvas.getContext('2d'), {fillStyle: 'green'}).fillRect(0, 0, 3000, 3000);
    }</script>""")
    until(lambda: colours(browser) == {GREEN})


def test_webgl_draws_on_the_screen(browser):
    browser.show("""<canvas id=canvas style='position: fixed; inset: 0; width: 100%; height: 100%'>
        </canvas><script>const gl = canvas.getContext('webgl2');
        gl.clearColor(0, 128 / 255, 0, 1); gl.clear(gl.COLOR_BUFFER_BIT)</script>""")
    until(lambda: colours(browser) == {GREEN})


def test_a_page_is_online_and_is_not_told_of_automation(browser):
    browser.show("<script>report([navigator.onLine, navigator.webdriver])</script>")
    assert browser.reported() == [[True, False]]


def test_webrtc_sends_nothing_round_the_proxy(browser):
    with socket.socket(type=socket.SOCK_DGRAM) as listener:
        listener.bind(("127.0.0.1", 0))
        listener.setblocking(False)
        browser.show(f"""<script>const found = [], peer = new RTCPeerConnection(
                {{iceServers: [{{urls: 'stun:127.0.0.1:{listener.getsockname()[1]}'}}]}});
            peer.onicecandidate = ({{candidate}}) =>
                candidate ? found.push(candidate.protocol) : report(found);
            peer.createDataChannel(''); peer.setLocalDescription();
            setTimeout(report, 300, found)</script>""")
        assert "udp" not in browser.reported()[-1]
        with pytest.raises(BlockingIOError):
            listener.recv(1)


def test_typing_in_a_text_area_asks_for_no_dictionary(daemon, site):
    site.pages["/"] = "<textarea autofocus spellcheck=true rows=20 cols=80></textarea>"
    with daemon.open(url=site.url) as session:
        for action in click(40, 140), text("Teh wrods are wrnog. "), click(40, 105, button="right"):
            session.act(action, settle={"quiet_ms": 700})
        assert_asked_only(session, site.host)


def test_the_browser_sends_no_request_of_its_own(browser):
    """Last, so that it covers all that the tests above made the browser do."""
    browser.session.act(key("ctrl+t"), text("weather"), key("ctrl+w"), settle=True)
    assert {event["host"] for event in browser.session.events("request")} == {"localhost"}
    assert browser.session.status()["blocked"] == []
