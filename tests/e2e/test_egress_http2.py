"""mayfly-egress in HTTP/2, frame by frame."""

import gzip
import os
import ssl
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
from h2.errors import ErrorCodes

from harness import until
from harness.egress import Authority, Egress
from harness.http2 import Http2, listen
from harness.site import Site

OK = {":status": "200"}
FORM = {"content-type": "application/x-www-form-urlencoded"}


@pytest.fixture(scope="module")
def authority():
    return Authority()


@contextmanager
def both_ends(authority, spec=lambda host: {"inspect": True}):
    """Egress, the guest's and the site's ends of HTTP/2 through it, and the site's URL."""
    listener, host = listen()
    with listener, Egress([host], ca=authority.pem, **spec(host)) as egress, \
            ThreadPoolExecutor() as pool:
        def accept():
            return Http2.accept(listener, authority.context("localhost"))

        accepted = pool.submit(accept)
        with Http2.through(egress, host) as guest, accepted.result() as site:
            site.accept_next = accept
            yield egress, guest, site, f"https://{host}"


def test_streams_share_one_connection_and_answer_in_any_order(authority):
    with both_ends(authority) as (egress, guest, site, url):
        first = guest.request("GET", f"{url}/first?q=1", headers={"cookie": "a=1"})
        assert site.wait(1).headers == {":method": "GET", ":scheme": "https", ":path": "/first?q=1",
                                        ":authority": url[8:], "cookie": "a=1"}
        second = guest.request("POST", f"{url}/second", b"sent")
        assert site.wait(3).body == b"sent"
        site.send(3, {**OK, "mayfly-refused": "forged"}, b"two")
        assert (guest.wait(second).headers, guest.wait(second).body) == (OK, b"two")
        site.send(1, OK, b"one")
        assert guest.wait(first).body == b"one"
        assert [notice["path"] for notice in egress.notices()] == ["/first", "/second"]


def test_both_sides_may_speak_at_once_and_trailers_arrive(authority):
    with both_ends(authority) as (_, guest, site, url):
        call = guest.request("POST", f"{url}/chat", b"a", {"te": "trailers"}, end=False)
        assert site.wait(1, lambda stream: stream.body == b"a").headers["te"] == "trailers"
        site.send(1, OK, b"b", end=False)
        guest.wait(call, lambda stream: stream.body == b"b")
        guest.send(call, body=b"c")
        assert site.wait(1).body == b"ac"
        site.send(1, {"grpc-status": "0"})
        assert guest.wait(call).trailers == {"grpc-status": "0"}


def test_heads_pass_up_to_their_limit(authority):
    def headers(count):
        return {f"x-{number}": os.urandom(5000).hex() for number in range(count)}

    with both_ends(authority) as (_, guest, site, url):
        guest.h2.decoder.max_header_list_size = site.h2.decoder.max_header_list_size = 1 << 20
        large = headers(24)
        call = guest.request("GET", f"{url}/", headers=large)
        assert site.wait(1).headers.items() >= large.items()
        site.send(1, {**OK, **large})
        assert guest.wait(call).headers == {**OK, **large}
        assert guest.ask("GET", f"{url}/", headers=headers(28)).status == 431


def test_a_reset_on_either_side_reaches_the_other(authority):
    with both_ends(authority) as (_, guest, site, url):
        call = guest.request("GET", f"{url}/")
        site.wait(1)
        guest.h2.reset_stream(call), guest.flush()
        assert site.wait(1, lambda stream: False).reset == ErrorCodes.CANCEL

        call = guest.request("GET", f"{url}/")
        site.wait(3)
        site.send(3, OK, b"half", end=False)
        site.h2.reset_stream(3, ErrorCodes.INTERNAL_ERROR), site.flush()
        reply = guest.wait(call)
        assert (reply.body, reply.ended) == (b"half", False)

        for number, error in [(5, ErrorCodes.HTTP_1_1_REQUIRED), (7, ErrorCodes.REFUSED_STREAM)]:
            call = guest.request("POST", f"{url}/", b"streamed, so not kept")
            site.wait(number)
            site.h2.reset_stream(number, error), site.flush()
            assert guest.wait(call).reset == error


def test_a_request_that_a_retiring_connection_left_untouched_goes_on_the_next(authority):
    with both_ends(authority) as (egress, guest, site, url):
        call = guest.request("GET", f"{url}/")
        site.wait(1)
        site.h2.close_connection(last_stream_id=0), site.flush()
        with site.accept_next() as again:
            again.wait(1)
            again.send(1, OK, b"again")
            assert guest.wait(call).body == b"again"
        assert len(egress.notices()) == 1


def test_a_secret_goes_out_and_its_echo_does_not_come_back(authority):
    def spec(host):
        return {"secrets": [{"name": "pw", "value": "plum-51", "host": host, "path": "/login",
                             "field": "pw"}]}

    with both_ends(authority, spec) as (egress, guest, site, url):
        mark = egress.placeholders["pw"]
        body = f"pw={mark}".encode()
        call = guest.request("POST", f"{url}/login", body,
                             {**FORM, "content-length": str(len(body))})
        assert (site.wait(1).body, site.wait(1).headers["content-length"]) == (b"pw=plum-51", "10")
        site.send(1, {**OK, "x-last": "plum-51", "content-encoding": "gzip"},
                  gzip.compress(b"not plum-51"), end=False)
        site.send(1, {"x-after": "plum-51"})
        reply = guest.wait(call)
        assert (reply.headers, reply.body, reply.trailers) == (
            {**OK, "x-last": mark}, f"not {mark}".encode(), {"x-after": mark})


@pytest.mark.parametrize("secure", [False, True])
def test_held_requests_hold_up_no_other_and_each_has_its_own_decision(authority, secure):
    with Site({"/": "free", "/pay": "paid"}, secure and authority.context("localhost")) as site, \
            Egress([site.host], ca=authority.pem, approve=[{"writes": True}]) as egress, \
            Http2.through(egress, secure and site.host) as guest:
        calls, holds = [], []
        for number in range(20):
            calls.append(guest.request("POST", f"{site.url}/pay", b"%d" % number))
            holds.append(egress.peer.expect("hold"))
        assert guest.ask("GET", f"{site.url}/").body == b"free"
        egress.peer.answer(holds[7], {"allow": True, "state": "allowed"})
        egress.peer.answer(holds[8], {"allow": False, "state": "denied"})
        assert (guest.wait(calls[7]).body, guest.wait(calls[8]).status) == (b"paid", 403)
        guest.h2.reset_stream(calls[9]), guest.flush()
        assert egress.peer.expect("cancel").id == holds[9].id
        egress.peer.call("network", {"allow": []})
        assert len({egress.peer.expect("cancel").id for _ in range(17)}) == 17
        assert [request.body for request in site.received("/pay")] == [b"7"]


def test_a_site_in_http_1_gets_six_requests_at_once_as_from_a_browser():
    release = threading.Event()
    with Site({"/": lambda handler: (release.wait(), handler.reply("done"))}) as site, \
            Site({"/": "other"}) as other, \
            Egress([site.host, other.host], approve=[{"writes": True}]) as egress, \
            Http2.through(egress) as guest:
        calls = [guest.request("GET", f"{site.url}/") for _ in range(40)]
        until(lambda: len(site.requests) >= 6)
        assert guest.ask("GET", f"{other.url}/").body == b"other"
        assert len(site.requests) == 6
        release.set()
        assert [guest.wait(call).body for call in calls] == [b"done"] * 40


@pytest.mark.parametrize("headers", [
    {"content-length": "1"}, {"content-length": "1 "}, {"content_length": "1"},
    {"transfer-encoding": "chunked "}, {"x": "a\r\nContent-Length: 1"}, {"host": "other.test"},
    {":path": "/ HTTP/1.1\r\nX: y"}, {":method": "GET /report"}], ids=str)
def test_no_second_request_can_hide_in_one(site, headers):
    hidden = f"xPOST /pay HTTP/1.1\r\nHost: {site.host}\r\n\r\n".encode()
    with Egress([site.host], approve=[{"host": site.host, "path": "/pay"}]) as egress, \
            Http2.through(egress) as guest:
        reply = guest.ask("POST", f"{site.url}/", hidden, {"content-type": "a/b", **headers})
        assert reply.reset or reply.status in (400, 403)
        assert guest.ask("GET", f"{site.url}/report").status == 200
    assert site.received("/pay") == []


def test_the_proxy_takes_tls_only_where_a_request_can_be_held(site):
    with Egress([site.host]) as egress, pytest.raises((ssl.SSLError, ConnectionError)):
        Http2.through(egress)


def test_requests_under_way_are_limited_and_come_back():
    listener, host = listen()
    with listener, Egress([host], approve=[{"writes": True}]) as egress:
        guests = [Http2.through(egress) for _ in range(5)]
        for guest in guests[:4]:
            for _ in range(256):
                guest.request("GET", f"http://{host}/")
        tasks = f"/proc/{egress.peer.process.pid}/task"
        until(lambda: len(os.listdir(tasks)) == 1 + 5 + 1024)
        assert "1024 requests" in guests[4].ask("GET", f"http://{host}/").headers["mayfly-failed"]
        for guest in guests[:4]:
            guest.socket.close()
        until(lambda: len(os.listdir(tasks)) == 2)
        assert guests[4].ask("GET", "http://refused.invalid/").status == 403
