"""In a session with approvals or secrets, no allowed server can be asked for a guarded host unread.
"""

from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.egress import Authority, Egress, read_reply, read_to_end
from harness.http2 import Http2, listen
from harness.site import Site

APPROVE = {"approve": [{"host": "shop.test", "method": "POST"}]}
SECRET = {"secrets": [{"name": "pw", "value": "plum-51", "host": "shop.test", "header": "X-Key"}]}


@pytest.fixture(scope="module")
def authority():
    return Authority()


@pytest.mark.parametrize("spec, status", [
    (APPROVE, 403), (SECRET, 403), ({}, 200), ({**APPROVE, "browser_only": True}, 200)])
def test_a_shared_server_cannot_be_asked_for_the_guarded_host(authority, spec, status):
    with Site({"/": "shared"}, authority.context("localhost")) as site, \
            Egress([site.host], ca=authority.pem, **spec) as egress:
        assert egress.request("POST", f"{site.url}/", "a", {"Host": "shop.test"}).status == status
        assert len(site.requests) == (status == 200)
        assert egress.get(f"{site.url}/").body == b"shared"


@pytest.mark.parametrize("pieces", [
    [b"\r\nPOST / HTTP/1.1\r\nHost: shop.test\r\n\r\n"],
    [b"P", b"OST / HT", b"TP/1.1\r\nHost: shop.test\r\n\r\n"],
    [b"POST\t/\thttp/1.1\nHost: shop.test\n\n"], [b"GET https://shop.test/\r\n"],
    [b"P", b"RI * HTTP/2.0\r\n\r\nSM\r\n\r\n"], [b"\x15\x03\x03\x00\x02\x01\x5a"],
    [b"\x80\x2e\x01\x03\x03\x00\x15"]], ids=repr)
def test_http_and_tls_cannot_pass_for_another_protocol(pieces):
    listener, host = listen()
    with listener, Egress([host], **APPROVE) as egress, egress.tunnel(host)[0] as guest, \
            listener.accept()[0] as server:
        for piece in pieces[:-1]:
            guest.sendall(piece)
            assert server.recv(99) == piece
        guest.sendall(pieces[-1])
        assert read_to_end(server) == read_to_end(guest) == b""
        assert egress.notices()[-1]["reason"] == "unreadable_request"


@pytest.mark.parametrize("protocol", [None, "postgresql"])
@pytest.mark.parametrize("secure", [False, True])
@pytest.mark.parametrize("greeting, first", [
    (b"", b"\0\0\0\x08 http://a"), (b"220 ready\r\n", b"EHLO a\r\nSee http://a\r\n")])
def test_other_protocols_pass_and_count_as_unread(authority, secure, protocol, greeting, first):
    listener, host = listen()
    tls = authority.context("localhost")

    def serve():
        server = listener.accept()[0]
        with tls.wrap_socket(server, True) if secure else server as server:
            server.sendall(greeting)
            server.sendall(server.recv(99).upper())
            server.recv(1)

    with listener, Egress([host], ca=authority.pem, **APPROVE) as egress, \
            ThreadPoolExecutor() as pool:
        for context in [tls, egress.trust] if protocol else []:
            context.set_alpn_protocols([protocol])
        pool.submit(serve)
        with egress.secure(host) if secure else egress.tunnel(host)[0] as guest:
            assert not secure or guest.selected_alpn_protocol() == protocol
            assert not greeting or guest.recv(99) == greeting
            guest.sendall(first)
            assert guest.recv(99) == first.upper()
        assert egress.peer.call("traffic", {"since_ms": 0}).body["hosts"] == [host]


def test_http_2_without_tls_is_read_too():
    listener, host = listen()
    with listener, Egress([host], **APPROVE) as egress:
        tunnel = egress.tunnel(host)[0]
        with Http2.accept(listener) as site, Http2(tunnel) as guest:
            assert guest.ask("POST", "http://shop.test/").status == 403
            call = guest.request("POST", f"http://{host}/call", b"asked")
            assert site.wait(1).body == b"asked"
            site.send(1, {":status": "200"}, b"answered")
            assert guest.wait(call).body == b"answered"


def test_a_site_that_cannot_be_verified_is_named(authority):
    with Site({}, authority.context("localhost")) as site, Egress([site.host], **APPROVE) as egress:
        with egress.send("GET", f"{site.url}/") as connection:
            assert "--ca" in read_reply(connection).headers["Mayfly-Failed"]
