"""What people test their apps with: pictures of a page, PDF, a phone, dark mode and a location."""

import io
import json

import pytest
from PIL import Image, ImageChops

from harness import mcp, until
from harness.browsing import Browser
from harness.site import Site

GREEN, BLUE = (0, 255, 0), (0, 0, 255)
LONG = """<body style="margin: 0; height: 3000px; position: relative">
<style>button { position: absolute; left: 100px; width: 120px; height: 60px; border: 0 }</style>
<button aria-label=Near style="top: 50px; background: #0f0" onclick="report('near')"></button>
<button aria-label=Far style="top: 2900px; background: #00f" onclick="report('far')"></button>"""
ASK = """new Promise(done => navigator.geolocation.getCurrentPosition(
    at => done([at.coords.latitude, at.coords.longitude]), error => done(error.code)))
    .then(place => [place, Notification.permission])"""


@pytest.fixture(scope="module")
def browser(daemon):
    with Site({"/": "start"}) as site, daemon.open(url=site.url, grants=["cdp", "files"]) as opened:
        yield Browser(opened, site)


def call(browser, name, **arguments):
    return mcp.call(browser.session.daemon, browser.session.tokens["agent"], name, **arguments)


def shot(browser, query=""):
    reply = browser.session.request("GET", f"/screenshot?{query}").ok()
    return Image.open(io.BytesIO(reply.body)).convert("RGB")


def box_of(image, colour):
    difference = ImageChops.difference(image, Image.new("RGB", image.size, colour))
    return difference.convert("L").point(lambda value: value == 0).getbbox()


def value(session, script):
    reply = session.request("POST", "/actions", {"actions": [{"type": "evaluate", "text": script}]})
    return json.loads(reply.ok().json["results"][0]["value"])


def emulate(browser, **fields):
    assert call(browser, "act", actions=[{"type": "emulate", **fields}]).code is None


def test_a_picture_shows_the_whole_page_or_one_element(browser):
    browser.show(LONG)
    page = shot(browser, "full_page=true")
    assert page.height == 3000 and box_of(page, BLUE) == (100, 2900, 220, 2960)
    assert call(browser, "screenshot", full_page=True).image.height == 1568

    near, far = browser.find("Near")["ref"], browser.find("Far")["ref"]
    assert shot(browser, f"ref={near}").getcolors() == [(120 * 60, GREEN)]
    assert call(browser, "screenshot", ref=far).code == "not_visible"
    browser.session.act({"type": "scroll_to", "ref": far})
    element = call(browser, "screenshot", ref=far).image.convert("RGB")
    assert element.getcolors() == [(120 * 60, BLUE)]
    assert call(browser, "screenshot", ref="e999999").code == "stale_ref"
    assert call(browser, "screenshot", ref=far, full_page=True).code == "invalid_field"
    watcher = browser.session.request("GET", "/screenshot?full_page=true", role="watch")
    assert watcher.error == (403, "forbidden")


def test_refs_are_drawn_on_the_picture_and_not_on_the_page(browser):
    browser.show(LONG)
    plain = call(browser, "screenshot").image.convert("RGB")
    left, top, right, bottom = box_of(plain, GREEN)
    marked = call(browser, "screenshot", marks=True).image.convert("RGB")
    assert box_of(marked, (0xC4, 0, 0x7A)) == (left, top - 18, right, bottom)
    assert box_of(shot(browser), (0xC4, 0, 0x7A)) is None


def test_a_page_is_saved_as_a_pdf(browser):
    browser.show("<script>document.title = 'Invoice'</script><h1>Invoice</h1>")
    result = call(browser, "act", actions=[{"type": "save_pdf"}])
    assert result.code is None and "Invoice.pdf" in result.text, result
    saved = browser.session.request("GET", "/files/Downloads/Invoice.pdf").ok().body
    assert saved.startswith(b"%PDF-") and saved.rstrip().endswith(b"%%EOF")


@pytest.mark.parametrize("head, width", [
    ('<meta name=viewport content="width=device-width">', 390), ("", 980)])
def test_a_phone_has_touch_and_its_refs_and_boxes_are_right(browser, head, width):
    emulate(browser, device="phone")
    try:
        browser.show(head + LONG + "<script>touches = 0; ontouchstart = () => touches++</script>")
        probe = "[innerWidth, matchMedia('(pointer: coarse)').matches]"
        assert value(browser.session, probe) == [pytest.approx(width, abs=1), True]
        left, top, right, bottom = box_of(shot(browser), GREEN)
        box = browser.find("Near")["box"]
        drawn = {"x": left, "y": top, "width": right - left, "height": bottom - top}
        assert box == pytest.approx(drawn, abs=2)
        browser.press("Near")
        browser.press("Far")
        assert browser.reported(2) == ["near", "far"] and value(browser.session, "touches") == 2
        assert box_of(shot(browser, "full_page=true"), BLUE) == (100, 2900, 220, 2960)
        assert value(browser.session, probe) == [pytest.approx(width, abs=1), True]
    finally:
        emulate(browser, device="desktop")
    assert value(browser.session, probe) == [1280, False]


def test_dark_mode_lasts_into_a_new_tab(browser):
    page = "<style>@media (prefers-color-scheme: dark) { html { background: #00f } }</style>"
    emulate(browser, color_scheme="dark")
    browser.session.act({"type": "new_tab"})
    browser.show(page)
    until(lambda: shot(browser).getpixel((600, 600)) == BLUE)
    emulate(browser, color_scheme="light")
    assert shot(browser).getpixel((600, 600)) == (255, 255, 255)


def test_pages_get_only_the_permissions_and_the_place_that_the_owner_grants(browser, daemon):
    browser.show("Hello")
    place, notifications = value(browser.session, ASK)
    assert place == 1 and notifications != "granted"
    location = {"latitude": 48.85, "longitude": -2.35}
    with daemon.open(url=browser.site.url, location=location,
                     grants=["cdp", "geolocation", "notifications"]) as session:
        assert value(session, ASK) == [[48.85, -2.35], "granted"]
    for spec in [{"location": location},
                 {"location": {**location, "latitude": 91}, "grants": ["geolocation"]}]:
        assert daemon.request("POST", "/v1/sessions", spec).error == (400, "invalid_field")
