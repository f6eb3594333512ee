"""Pages behave as in a bare Chromium, but for the differences that docs/pages.md lists."""

import re
from fnmatch import fnmatchcase

import pytest

from harness import ROOT, internet
from harness.bare import BareChromium
from harness.browsing import click, navigate
from harness.daemon import Daemon
from harness.node import install_packages
from harness.platform import ProbeSite, make_media

ABSENT = object()


@pytest.fixture(scope="module")
def media(tmp_path_factory):
    install_packages()
    folder = tmp_path_factory.mktemp("media")
    make_media(folder)
    return folder


@pytest.fixture(scope="module")
def ours(media):
    with internet.offline(), ProbeSite(media) as site, Daemon() as daemon:
        session = daemon.open(network={"allow": [site.host, f"127.0.0.1:{site.port}"]})

        def step():
            session.request("GET", "/page").ok()
            session.act({"type": "move", "x": 1100, "y": 700}, settle=True, screenshot=True)

        site.click, site.step = lambda x, y: session.act(click(x, y)), step
        session.act(navigate(site.address()))
        results = site.results()
        assert {event["host"] for event in session.events("request")} == {"localhost", "127.0.0.1"}
        return results


@pytest.fixture(scope="module")
def bare(media):
    """Without the probes at which it would wait for a person's answer."""
    with internet.offline(), ProbeSite(media) as site:
        browser = BareChromium(site.address(skip=["ask."]))
        site.click = browser.click
        with browser:
            return site.results()


def listed_differences():
    """The patterns in the last column of the docs' table, from the rows that give a reason."""
    page = (ROOT / "docs/pages.md").read_text()
    table = page.split("\n## Differences\n")[1].split("\n## ")[0]
    rows = re.findall(r"^\| .+ \| .+ \| (.+) \|$", table, re.MULTILINE)
    return re.findall(r"`(.+?)`", " ".join(rows))


@pytest.mark.timeout(240)
def test_pages_differ_from_a_bare_chromium_only_as_the_docs_list(ours, bare):
    differing = {name: (ours.get(name, "absent"), bare.get(name, "absent"))
                 for name in ours | bare if ours.get(name, ABSENT) != bare.get(name, ABSENT)}
    listed = listed_differences()
    assert {name: values for name, values in differing.items()
            if not any(fnmatchcase(name, pattern) for pattern in listed)} == {}
    assert [pattern for pattern in listed
            if not any(fnmatchcase(name, pattern) for name in differing)] == []


def test_webgl_draws_and_media_plays_to_its_end(ours):
    assert [ours[name] for name in ("webgl", "webgl2", "webgl.inWorker")] == [[0, 255, 0, 255]] * 3
    for name, width in [("tone.wav", 0), ("tone.mp3", 0), ("tone.ogg", 0), ("clip.webm", 64),
                        ("clip.mp4", 64), ("source", 64)]:
        assert ours[f"media.{name}"] == [pytest.approx(0.2, abs=0.05), width, False]
    assert ours["media.devices"] == 0


def test_a_request_for_a_permission_is_denied_at_once(ours):
    assert {name: value for name, value in ours.items() if name.startswith("ask.")} == {
        "ask.notifications": "denied", "ask.geolocation": "code 1", "ask.fonts": 0,
        "ask.clipboard": "NotAllowedError", "ask.screens": "NotAllowedError"}
