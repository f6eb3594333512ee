"""A page sees the same through egress, read or not, as in a bare Chromium."""

import base64
import json
import random
from contextlib import ExitStack
from urllib.parse import unquote

import pytest
from cryptography.hazmat.primitives import serialization

from harness import until
from harness.chromium import Chromium
from harness.daemon import Daemon
from harness.egress import Authority
from harness.servers import KINDS, Servers
from harness.site import Site

PRELUDE = """<!doctype html><meta charset=utf-8><title>Working</title><body><script type=module>
const seen = {};
async function digest(bytes) {
  return btoa(String.fromCharCode(...new Uint8Array(await crypto.subtle.digest("SHA-1", bytes))));
}
async function get(url, options = {}) {
  try {
    const reply = await fetch(url, {cache: "no-store", ...options});
    const bytes = await reply.arrayBuffer();
    const headers = ["content-type", "content-range", "x-odd"].map(n => reply.headers.get(n));
    return [reply.status, ...headers,
            bytes.byteLength < 400 ? new TextDecoder().decode(bytes) : await digest(bytes)];
  } catch {
    return "failed";
  }
}
"""
END = """
document.body.innerHTML = "<pre></pre>";
document.body.firstChild.textContent = `SEEN ${btoa(escape(JSON.stringify(seen)))} END`;
</script>"""
PROBE = PRELUDE + """
seen.protocol = performance.getEntriesByType("navigation")[0].nextHopProtocol;
for (const url of ["/words.txt", "/large.bin", "/missing", "/folder", "/app/cookies", "/app/empty",
                   "/app/%C1%A2", "/app/a%2Fb;v=1", "/app/a//b?q=|{}[]%zz"])
  seen[url] = await get(url);
for (const method of ["HEAD", "OPTIONS", "DELETE", "PROPFIND", "QUERY", "patch"])
  seen[method] = await get("/app/echo", {method});
seen.range = await get("/large.bin", {headers: {range: "bytes=1000-1999"}});
const etag = (await fetch("/large.bin", {method: "HEAD"})).headers.get("etag");
seen.unchanged = await get("/large.bin", {headers: {"if-none-match": etag}});
seen.header = await get("/app/echo", {headers: {"x-note": "caf\\xe9  a,b"}});
seen.upload = await get("/app/echo", {method: "PUT", body: new Uint8Array(3 << 20).fill(7)});
seen.nothing = await get("/app/echo", {method: "POST"});
seen.moved = await get("/app/moved", {method: "POST", body: "a=1"});
seen.many = [...new Set(await Promise.all(Array.from({length: 70}, async (_, n) =>
  String(await get(`/words.txt?${n}`)))))];
const events = new EventSource("/app/events");
seen.event = await new Promise(done => events.onmessage = events.onerror = e => done(e.data));
events.close();
""" + END

OK = b"HTTP/1.1 200 OK\r\nConnection: close\r\n"
CHUNKED = OK + b"Transfer-Encoding: chunked\r\n"
ODD_REPLIES = {
    "equal lengths": OK + b"Content-Length: 2\r\nContent-Length: 2\r\n\r\nhi",
    "listed lengths": OK + b"Content-Length: 2, 2\r\n\r\nhi",
    "unequal lengths": OK + b"Content-Length: 2\r\nContent-Length: 1\r\n\r\nhi",
    "a length and chunks": CHUNKED + b"Content-Length: 99\r\n\r\n2\r\nhi\r\n0\r\n\r\n",
    "a length that is no number": OK + b"Content-Length: two\r\n\r\nhi",
    "a negative length": OK + b"Content-Length: -1\r\n\r\nhi",
    "more than the length": OK + b"Content-Length: 2\r\n\r\nhi there",
    "less than the length": OK + b"Content-Length: 9\r\n\r\nhi",
    "no length": OK + b"\r\nhi",
    "a space before the colon": OK + b"X-Odd : 1\r\nContent-Length : 2\r\n\r\nhi there",
    "a folded header": OK + b"X-Odd: 1\r\n\t2\r\n\r\nhi",
    "lines that are no headers": OK + b"nothing\r\n: 1\r\nX Y: 1\r\nX-Odd: 1\r\n\r\nhi",
    "a repeated header": OK + b"X-Odd: 1\r\nx-odd:\r\nX-ODD: \xe9\r\n\r\nhi",
    "a NUL in a header": OK + b"X-Odd: 1\x002\r\n\r\nhi",
    "a long header": OK + b"X-Long: " + b"a" * 100000 + b"\r\n\r\nhi",
    "many headers": OK + b"X-Many: 1\r\n" * 2000 + b"\r\nhi",
    "line feeds alone": b"HTTP/1.1 200 OK\nX-Odd: 1\n\nhi",
    "no reason": b"HTTP/1.1 404\r\n\r\nhi",
    "no status": b"HTTP/1.1\r\n\r\nhi",
    "status 999": b"HTTP/1.1 999 Denied\r\n\r\nhi",
    "version 1.0 with chunks": b"http/1.0 200 OK\r\nTransfer-Encoding: chunked\r\n\r\nhi",
    "version 2": b"HTTP/2 200 OK\r\n\r\nhi",
    "a line break first": b"\r\n" + OK + b"\r\nhi",
    "early hints": b"HTTP/1.1 100 Go\r\n\r\nHTTP/1.1 103 Hint\r\nX-Odd: 1\r\n\r\n" + OK + b"\r\nhi",
    "a body after 204": b"HTTP/1.1 204 None\r\nConnection: close\r\nContent-Length: 2\r\n\r\nhi",
    "odd chunks": CHUNKED + b"\r\n01 ;a=b\r\nh\r\n1\ni\n0\r\nX-Odd: 1\r\n\r\n",
    "cut chunks": CHUNKED + b"\r\n2\r\nhi\r\n",
    "another transfer coding": OK + b"Transfer-Encoding: identity\r\n\r\nhi",
    "not HTTP": b"SSH-2.0-OpenSSH_9\r\n",
}
# Where Chromium gives up, egress may answer with a page that says why.
FAILURES = {"unequal lengths", "less than the length", "a NUL in a header", "cut chunks",
            "not HTTP"}

MODES = {"unread": {}, "inspected": {"inspect": True}, "guarded": {}}


@pytest.fixture(scope="module")
def authority():
    return Authority()


@pytest.fixture(scope="module")
def servers(authority):
    files = {"probe.html": PROBE.encode(), "words.txt": b"many words " * 2000,
             "folder/index.html": b"inside", "large.bin": random.Random(1).randbytes(5 << 20)}
    with Servers(authority.issue("localhost"), files) as running:
        yield running


@pytest.fixture(scope="module")
def odd_sites(authority):
    def sending(data):
        def send(handler):
            handler.wfile.write(data)
            handler.close_connection = True
        return send

    pages = {f"/{number}": sending(data) for number, data in enumerate(ODD_REPLIES.values())}
    pages["/probe.html"] = PRELUDE + f"""
        for (const [number, name] of {json.dumps(list(ODD_REPLIES))}.entries())
          seen[name] = await get(`/${{number}}`);""" + END
    with Site(pages) as plain, Site(pages, authority.context("localhost")) as secure:
        yield {"plain": plain, "tls": secure}


@pytest.fixture(scope="module")
def trusting_daemon(authority, tmp_path_factory):
    file = tmp_path_factory.mktemp("authority") / "ca.pem"
    file.write_text(authority.pem)
    with Daemon("--ca", file) as running:
        yield running


@pytest.fixture(scope="module")
def sessions(trusting_daemon, servers, odd_sites):
    urls = [*servers.urls.values(), *(site.url for site in odd_sites.values())]
    approve = [{"host": "localhost", "method": "POST", "path": "/checkout*"}]
    with ExitStack() as stack:
        yield {mode: stack.enter_context(trusting_daemon.open(
            network={"allow": urls, **network}, approve=approve * (mode == "guarded")))
            for mode, network in MODES.items()}


@pytest.fixture(scope="module")
def bare():
    with Chromium() as browser, browser.tab("about:blank") as tab:
        tab.call("Security.setIgnoreCertificateErrors", ignore=True)
        yield tab


def decode(text):
    packed = text.split("SEEN ")[1].split(" END")[0]
    return json.loads(unquote(base64.b64decode(packed).decode(), "latin-1"))


def seen_bare(tab, url):
    tab.call("Page.navigate", url=url)
    tab.wait_for_text(" END")
    return decode(tab.text())


def page_text(session):
    return session.request("GET", "/page?format=text").ok().body.decode()


def seen_in(session, url):
    session.act({"type": "navigate", "url": url})
    until(lambda: " END" in page_text(session))
    return decode(page_text(session))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("server", ["nginx", "apache", "node"])
def test_a_real_server_works_as_in_a_bare_browser(sessions, bare, servers, server, kind):
    url = servers.urls[f"{server}-{kind}"] + "/probe.html"
    expected = seen_bare(bare, url)
    assert expected["protocol"] == ("h2" if kind == "h2" else "http/1.1")
    assert expected["upload"][0] == expected["/app/%C1%A2"][0] == 200
    assert (expected["event"], len(expected["many"])) == ("first", 1)
    for mode, session in sessions.items():
        protocol = "h2" if mode == "guarded" else expected["protocol"]
        assert seen_in(session, url) == {**expected, "protocol": protocol}, mode


@pytest.mark.parametrize("kind", ["plain", "tls"])
def test_odd_replies_are_read_as_a_bare_browser_reads_them(sessions, bare, odd_sites, kind):
    url = odd_sites[kind].url + "/probe.html"
    expected = seen_bare(bare, url)
    assert {name for name, seen in expected.items() if seen == "failed"} == FAILURES
    for mode, session in sessions.items():
        assert {name: "failed" if seen[0] == 502 else seen
                for name, seen in seen_in(session, url).items()} == expected, mode


@pytest.mark.parametrize("kind", KINDS)
def test_held_requests_freeze_nothing(sessions, servers, kind):
    session, origin = sessions["guarded"], servers.urls[f"nginx-{kind}"]
    (servers.folder / "www/dot.svg").write_text('<svg xmlns="http://www.w3.org/2000/svg"/>')
    (servers.folder / "www/held.html").write_text(PRELUDE + """
        for (let n = 0; n < 12; n++) fetch(`/checkout/${n}`, {method: "POST"});
        await new Promise(done => onkeydown = done);
        seen.fetch = (await get("/words.txt"))[0];
        // On a plain site, Chromium itself keeps loads of low priority waiting.
        const fetchPriority = location.protocol === "http:" ? "high" : "low";
        seen.image = await new Promise(done => Object.assign(new Image(), {
          onload: () => done("loaded"), fetchPriority, src: "/dot.svg"}));""" + END)

    def pending():
        found = session.request("GET", "/approvals", role="review").ok().json["approvals"]
        return [each for each in found if each["state"] == "pending"]

    session.act({"type": "navigate", "url": f"{origin}/held.html"})
    until(lambda: len(pending()) == 12)
    events = session.act({"type": "key", "keys": "a"})["events"]
    assert events == [{"type": "stalled", "url": origin, "count": 12}] * (kind == "plain")
    until(lambda: " END" in page_text(session))
    assert decode(page_text(session)) == {"fetch": 200, "image": "loaded"}
    session.act({"type": "navigate", "url": f"{origin}/words.txt"})
    until(lambda: not pending())


@pytest.mark.parametrize("mode", ["unread", "inspected"])
def test_a_missing_intermediate_is_fetched_within_the_rules(sessions, authority, mode):
    """Unread, Chromium itself verifies the site, and so is the control."""
    session, middle = sessions[mode], Authority(f"Middle for {mode}", authority)
    before = session.status()["network"]["allow"]

    def visit(site, *hosts):
        session.request("PATCH", "", {"network": {"allow": [*before, *hosts]}}, "owner").ok()
        return session.request(
            "POST", "/actions", {"actions": [{"type": "navigate", "url": site.url}]}).ok().json

    def certificate(handler):
        handler.reply(middle.certificate.public_bytes(serialization.Encoding.DER),
                      headers={"Content-Type": "application/pkix-cert"})

    with Site({"/middle.crt": certificate}) as issuers:
        def site(name):
            return Site({"/": "trusted"}, middle.context(
                "localhost", subject=name, issuer_url=f"{issuers.url}/middle.crt"))

        with site("First") as first, site("Second") as second:
            reply = visit(first, first.host)
            assert not reply["results"][0]["ok"] and issuers.host in reply["blocked"]
            assert issuers.requests == first.requests == []
            assert visit(second, second.host, issuers.host)["results"][0]["ok"]
            assert "trusted" in page_text(session)
