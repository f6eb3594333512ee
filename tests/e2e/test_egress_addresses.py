"""Where mayfly-egress connects, and where not, in an internet of the test's own."""

import base64
import shutil
import socket
import ssl
import threading

import pytest

from harness.egress import FORM, Authority, Egress, read_head, read_reply
from harness.internet import (HOST, HOST_PRIVATE, LINK_LOCAL, PRIVATE, PRIVATE_V6, PUBLIC,
                              PUBLIC_V6, Internet)
from harness.site import Site

DAEMON_PORT = 7420
NAMES = {
    "shop.test": [PUBLIC], "www.shop.test": [PUBLIC], "evilshop.test": [PUBLIC],
    "xn--bcher-kva.test": [PUBLIC], "six.test": [PUBLIC_V6], "intranet.test": [PRIVATE],
    "private-six.test": [PRIVATE_V6], "mapped.test": [f"::ffff:{PRIVATE}"],
    "link.test": [LINK_LOCAL], "loop.test": ["127.0.0.1"], "zero.test": ["0.0.0.0"],
    "self.test": [HOST], "mixed.test": [PUBLIC, PRIVATE],
}


class World:
    def __init__(self):
        self.internet = net = Internet(dict(NAMES))
        self.authority = Authority()
        pages = {"/": lambda handler: handler.reply(handler.connection.getsockname()[0])}
        tls = self.authority.context("shop.test", "www.shop.test", "only-proxy.test")
        self.sites = [
            net.outside.run(Site, pages, address=("::", 80)),
            net.outside.run(Site, pages, tls, address=("::", 443)),
            net.outside.run(Site, pages, address=("::", 8080)),
            net.host.run(Site, pages, address=("::", 80)),
            net.host.run(Site, pages, address=("::", DAEMON_PORT))]

    def egress(self, *rules, **spec):
        egress = self.internet.host.run(
            Egress, *rules, wrapper=self.internet.wrapper, daemon_port=DAEMON_PORT,
            ca=self.authority.pem, **spec)
        for port in [80, DAEMON_PORT]:
            egress.listen(port)  # so that it asks for no server in the guest
        return egress

    def requests(self):
        return [request for site in self.sites for request in site.requests]


@pytest.fixture(scope="module")
def shared_world():
    world = World()
    yield world
    for site in world.sites:
        site.__exit__()


@pytest.fixture
def world(shared_world):
    shared_world.internet.asked.clear()
    for site in shared_world.sites:
        site.requests.clear()
    return shared_world


def statuses(egress, *hosts):
    return [egress.get(f"http://{host}/").status for host in hosts]


def test_empty_allowlist_denies_and_asks_no_resolver(world):
    with world.egress() as egress:
        for scheme in ["http", "https"]:
            reply = egress.get(f"{scheme}://shop.test/?q=<b>")
            assert reply.status == 403
            assert 'add the rule "shop.test"' in reply.headers["Mayfly-Refused"]
            assert b"&quot;shop.test&quot;" in reply.body and b"<b>" not in reply.body
            assert {(each["allowed"], each["suggest"]) for each in egress.notices()} == {
                (False, "shop.test")}
        assert egress.tunnel("shop.test:443", agent="curl")[1].startswith("HTTP/1.1 403")
        assert (world.internet.asked, world.requests()) == ([], [])

        egress.peer.call("network", {"allow": ["shop.test"]})
        assert egress.get("https://shop.test/").status == 200
        assert ("shop.test", 4) in world.internet.asked


def test_rules_match_whole_names_and_their_ports(world):
    with world.egress(["*.Shop.TEST.", "https://Bücher.test/x?y", "six.test:8080"]) as egress:
        assert statuses(egress, "www.shop.test", "WWW.shop.test.", "xn--bcher-kva.test",
                        "six.test:8080") == [200] * 4
        assert statuses(egress, "shop.test", "evilshop.test", "www.shop.test:8080", "six.test",
                        "www.shop.test.evilshop.test", PUBLIC) == [403] * 6
        assert statuses(egress, "www.shop.test@evilshop.test", "evilshop.test%00.shop.test",
                        "evilshop.test\0.shop.test", "evilshop.test\\.shop.test") == [400] * 4


def test_deny_wins_by_name_and_by_address(world):
    with world.egress(["public", "www.shop.test"], ["*.shop.test", "2001:db8::/32"],
                      url="http://www.shop.test/") as egress:
        assert statuses(egress, "shop.test", "www.shop.test", "six.test") == [200, 403, 403]
        assert [notice["rule"] for notice in egress.notices()] == [
            "public", "*.shop.test", "[2001:db8::]/32"]


NOT_PUBLIC = [
    "intranet.test", "private-six.test", "mapped.test", "link.test", "loop.test", "zero.test",
    "self.test", "mixed.test", PRIVATE, f"[{PRIVATE_V6}]", f"[::ffff:{PRIVATE}]", "0x0a01000a",
    "167837706", "012.1.10", f"[64:ff9b::{PRIVATE}]", LINK_LOCAL, HOST, HOST_PRIVATE,
    "[2001:db8::1]", "localhost", "127.1", "127.0.0.9", "0", "[::1]", "[::]", "a.localhost"]


@pytest.mark.parametrize("rules", [["public"], ["*.test", "0.0.0.0/0", "::/0"]])
def test_only_public_addresses_are_reached_unless_named(world, rules):
    with world.egress(rules) as egress:
        assert dict(zip(NOT_PUBLIC, statuses(egress, *NOT_PUBLIC))) == dict.fromkeys(
            NOT_PUBLIC, 403)
        for host in NOT_PUBLIC:
            assert egress.tunnel(f"{host}:80", agent="curl")[1].startswith("HTTP/1.1 403"), host
        assert world.requests() == []
        assert statuses(egress, "shop.test", "six.test", PUBLIC, f"[{PUBLIC_V6}]") == [200] * 4


def test_the_suggested_rule_opens_each_refused_address(world):
    """Also the control of the test above: there is a server behind each of them."""
    for host in ["intranet.test", "private-six.test", "link.test", "loop.test", "self.test"]:
        with world.egress([host]) as egress:
            assert statuses(egress, host) == [403]
            egress.peer.call("network", {"allow": [host, egress.notices()[0]["suggest"]]})
            assert statuses(egress, host) == [200]


def test_a_private_range_leaves_out_the_host_itself(world):
    with world.egress(["10.0.0.0/8", "169.254.0.0/16", "intranet.test"]) as egress:
        assert statuses(egress, PRIVATE, "intranet.test") == [200, 200]
        assert statuses(egress, HOST_PRIVATE, LINK_LOCAL, "mapped.test") == [403] * 3


@pytest.mark.parametrize("host, status", [
    ("shop.test", 200), (PRIVATE, 200), ("intranet.test", 403), (LINK_LOCAL, 403)])
def test_the_url_allows_its_own_host_and_port(world, host, status):
    with world.egress(url=f"http://{host}/") as egress:
        assert statuses(egress, host, f"{host}:8080") == [status, 403]


def test_a_name_is_resolved_once_and_that_address_is_dialled(world):
    answers = iter([[PUBLIC], [PRIVATE]])
    world.internet.names["rebind.test"] = lambda version: next(answers) if version == 4 else []
    with world.egress(["rebind.test"]) as egress:
        assert egress.get("http://rebind.test/").body.decode() == f"::ffff:{PUBLIC}"
        assert statuses(egress, "rebind.test") == [403]


def test_the_daemons_port_is_refused_in_every_spelling(world):
    hosts = ["localhost", "127.0.0.1", "127.0.0.9", "0x7f.1", "[::1]", "[::ffff:127.0.0.1]", "0",
             "a.localhost", "loop.test", "zero.test", "self.test", HOST, HOST_PRIVATE]
    with world.egress(["public:*", "127.0.0.9:*", f"{HOST}:*", f"{HOST_PRIVATE}:*"]) as egress:
        assert statuses(egress, *(f"{host}:{DAEMON_PORT}" for host in hosts)) == [403] * len(hosts)
        assert {notice["reason"] for notice in egress.notices()} == {"daemon_port"}
        assert world.requests() == []
        assert statuses(egress, "127.0.0.9", HOST) == [200, 200]


@pytest.mark.parametrize("inspect", [False, True])
def test_connect_target_server_name_and_host_must_agree(world, inspect):
    with world.egress(["shop.test"], inspect=inspect) as egress:
        for name in ["www.shop.test", PUBLIC]:  # an address goes without a server name
            with pytest.raises((ssl.SSLError, ConnectionError)):
                egress.secure("shop.test", name)
        plain, _ = egress.tunnel("shop.test:80")
        plain.sendall(b"\r\nGET / HTTP/1.1\r\nHost: www.shop.test\r\n\r\n")
        assert read_reply(plain).status == 403
        if inspect:
            assert egress.get("https://shop.test/", headers={"Host": "www.shop.test"}).status == 403
        assert {notice["reason"] for notice in egress.notices()} == {"name_mismatch"}
        assert world.requests() == []


def test_a_secret_does_not_go_out_over_plain_http_or_to_another_host(world):
    secret = {"name": "pw", "value": "plum-51", "host": "shop.test", "path": "/", "field": "pw"}
    with world.egress(["public"], secrets=[secret]) as egress:
        body = f"pw={egress.placeholders['pw']}".encode()
        for url in ["http://shop.test/", "https://www.shop.test/"]:
            egress.request("POST", url, body, FORM).ok()
        assert [request.body for request in world.requests()] == [body, body]
        assert egress.notices()[0]["withheld"] == "pw: it goes out only over HTTPS"
        egress.request("POST", "https://shop.test/", body, FORM).ok()
        assert world.sites[1].requests[-1].body == b"pw=plum-51"


def test_an_approval_for_an_address_holds_under_any_of_its_names(world):
    with world.egress(["public", "localhost"], approve=[{"host": "localhost"}]) as egress:
        with egress.send("GET", "http://loop.test/") as connection:
            egress.decide("denied")
            assert read_reply(connection).status == 403


class CompanyProxy:
    """Wants a password, and takes every name for the public server."""

    PASSWORD = "Proxy-Authorization: Basic " + base64.b64encode(b"ada:p@ss:1").decode()

    def __init__(self, outside):
        self.lines = []
        self.listener = outside.run(socket.create_server, (PRIVATE, 0))
        self.authority = f"{PRIVATE}:{self.listener.getsockname()[1]}"
        outside.run(threading.Thread(target=self.serve, daemon=True).start)

    def serve(self):
        while True:
            client, _ = self.listener.accept()
            head = read_head(client)
            self.lines.append(head.split(" HTTP/")[0])
            if self.PASSWORD not in head:
                client.sendall(b"HTTP/1.1 407 Who\r\nContent-Length: 0\r\n\r\n")
            elif not head.startswith("CONNECT"):
                client.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 7\r\n\r\nproxied")
            else:
                site = socket.create_connection((PUBLIC, 443))
                client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
                for one, other in [(client, site), (site, client)]:
                    threading.Thread(target=self.copy, args=(one, other), daemon=True).start()

    @staticmethod
    def copy(one, other):
        try:
            shutil.copyfileobj(one.makefile("rb", 0), other.makefile("wb", 0))
        except OSError:
            pass


@pytest.mark.parametrize("inspect", [False, True])
def test_a_company_proxy_carries_what_the_rules_allow(world, inspect):
    proxy = CompanyProxy(world.internet.outside)
    with world.egress(["public", "localhost"], inspect=inspect, no_proxy="10.0.0.0/8, .shop.test",
                      proxy=f"http://ada:p%40ss:1@{proxy.authority}/") as egress:
        assert egress.get("http://only-proxy.test/a?b").body == b"proxied"
        assert egress.get("https://only-proxy.test/").status == 200
        assert statuses(egress, "shop.test", "www.shop.test", "localhost") == [200] * 3
        assert statuses(egress, "intranet.test", PRIVATE) == [403] * 2
    assert proxy.lines == ["GET http://only-proxy.test/a?b", "CONNECT only-proxy.test:443"]
    assert not any("Proxy-Authorization" in request.headers for request in world.requests())


def test_public_does_not_cover_an_intranet_name_that_only_the_proxy_knows(world):
    proxy = CompanyProxy(world.internet.outside)
    with world.egress(["public", "*.team.corp"],
                      proxy=f"http://ada:p%40ss:1@{proxy.authority}") as egress:
        assert statuses(egress, "wiki", "wiki.corp", "files.internal") == [403] * 3
        assert egress.notices()[-1]["suggest"] == "files.internal"
        assert statuses(egress, "wiki.team.corp") == [200]
    assert proxy.lines == ["GET http://wiki.team.corp/"]


def test_a_wrong_proxy_password_is_explained_and_not_shown(world):
    proxy = CompanyProxy(world.internet.outside)
    with world.egress(["public"], proxy=f"http://ada:wrong-plum@{proxy.authority}") as egress:
        for scheme in ["http", "https"]:
            reply = egress.get(f"{scheme}://shop.test/")
            assert reply.status == 502 and "--proxy" in reply.headers["Mayfly-Failed"]
            assert b"wrong-plum" not in reply.body
