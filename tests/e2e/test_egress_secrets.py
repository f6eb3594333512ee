"""mayfly-egress puts a value in its one place, and takes it out of replies."""

import base64
import gzip
import html
import json
import socket
import subprocess
import time
import zlib
from urllib.parse import parse_qs, quote, quote_plus

import pytest
from cryptography.hazmat.primitives.hashes import SHA1
from cryptography.hazmat.primitives.twofactor.totp import TOTP
from websocket import ABNF, WebSocket

from harness.egress import FORM, JSON, Authority, Egress, read_head
from harness.site import Site

VALUE = 'Plum "51" &<é>+/\\%41'


def brokering(site, *secrets, **spec):
    secrets = secrets or [{"field": "password"}]
    return Egress([site.host], **spec, secrets=[
        {"name": "pw", "value": VALUE, "host": site.host, "path": "/login", **each}
        for each in secrets])


def basic(user, password):
    return "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()


def multipart(boundary, **fields):
    body = "".join(f'--{boundary}\r\nContent-Disposition: form-data; name="{name}"\r\n\r\n'
                   f"{value}\r\n" for name, value in fields.items()) + f"--{boundary}--\r\n"
    return body.encode(), {"Content-Type": f'multipart/form-data; boundary="{boundary}"'}


def test_the_value_goes_into_its_field_over_verified_https():
    authority = Authority()
    with Site({"/login": "in"}, authority.context("localhost")) as site:
        with brokering(site) as egress:
            body = f"password={egress.placeholders['pw']}"
            assert egress.request("POST", f"{site.url}/login", body, FORM).status == 502
            assert site.requests == []
        with brokering(site, ca=authority.pem) as egress:
            mark, url = egress.placeholders["pw"], f"{site.url}/login"
            egress.request("POST", url, f"q={mark}&password={mark}&z=%7e", FORM).ok()
            egress.request("POST", url, *multipart("b", q=mark, password=mark)).ok()
            egress.request("POST", url, f'{{"q":"{mark}", "password" : "{mark}", "n":1.10}}', JSON)
            notices = egress.notices()
        assert [request.body for request in site.requests] == [
            f"q={mark}&password={quote(VALUE, safe='')}&z=%7e".encode(),
            multipart("b", q=mark, password=VALUE)[0],
            f'{{"q":"{mark}", "password" : {json.dumps(VALUE, ensure_ascii=False)}, "n":1.10}}'
            .encode()]
        assert [notice["secret"] for notice in notices] == ["pw"] * 3
        assert "Plum" not in json.dumps([notices, egress.started])


def test_the_placeholder_stays_everywhere_else(site):
    with Site() as other, brokering(site) as egress:
        egress.peer.call("network", {"allow": [site.host, other.host]})
        mark, url = egress.placeholders["pw"], f"{site.url}/login"
        good = f"password={mark}"
        for request in [
                ("POST", f"{other.url}/login", good, FORM), ("PUT", url, good, FORM),
                ("POST", f"{site.url}/search", good, FORM), ("POST", f"{url}/../s", good, FORM),
                ("POST", f"{site.url}/LOGIN", good, FORM), ("POST", f"{url}?{good}", "a=1", FORM),
                ("POST", url, f"search={mark}", FORM), ("POST", url, f"{good}x", FORM),
                ("POST", url, f"{good}&{good}", FORM), ("POST", url, f"{good}&_method=PUT", FORM),
                ("POST", url, good, {"Content-Type": "text/plain"}),
                ("POST", url, "", {"Password": mark}),
                ("POST", url, json.dumps({"bio": {"password": mark}}), JSON)]:
            egress.request(*request)
        assert len(site.requests + other.requests) == 13
        assert "Plum" not in str([(*seen, seen.headers.items())
                                  for seen in site.requests + other.requests])
        egress.request("POST", url, good, FORM)
        assert b"Plum" in site.requests[-1].body


def test_bearer_basic_and_plain_headers(site):
    with brokering(site, {"header": "Authorization", "value": "plum:51", "path": "/api/*"},
                   {"name": "key", "header": "X-Key", "value": "pear-72", "path": None}) as egress:
        mark, key = egress.placeholders["pw"], egress.placeholders["key"]
        for sent, seen in [(f"Bearer {mark}", "Bearer plum:51"),
                           (basic("ada", mark), basic("ada", "plum:51")),
                           (basic(mark, ""), basic("plum:51", "")),
                           (f"Bearer {key}", f"Bearer {key}")]:
            egress.get(f"{site.url}/api/me", headers={"Authorization": sent, "x-key": key,
                                                      "User-Agent": mark})
            assert site.requests[-1].headers.values()[1:] == [seen, "pear-72", mark]


def test_require_ties_a_secret_to_other_fields(site):
    with brokering(site, {"field": "password", "require": {"user": "ada"}}) as egress:
        mark = egress.placeholders["pw"]
        for query, fields in [("", "user=eve"), ("", "x=1"), ("", "user=ada&user=eve"),
                              ("?user=eve", "user=ada"), ("?user=ada", "x=1"), ("", "user=ada")]:
            egress.request("POST", f"{site.url}/login{query}", f"{fields}&password={mark}", FORM)
        assert [b"Plum" in request.body for request in site.requests] == [False] * 5 + [True]
        assert '"user"' in egress.notices()[0]["withheld"]


def test_totp_sends_the_current_code_and_hides_its_echo(site):
    seed = b"twenty bytes of seed"
    site.pages["/login"] = lambda handler: handler.reply(handler.body)
    with brokering(site, {"field": "code", "totp": True,
                          "value": base64.b32encode(seed).decode().lower()}) as egress:
        mark, before = egress.placeholders["pw"], time.time()
        assert len(mark) == 6 and mark.isdigit()
        reply = egress.request("POST", f"{site.url}/login", f"code={mark}", FORM)
    [code] = parse_qs(site.requests[0].body)[b"code"]
    assert code in [TOTP(seed, 6, SHA1(), 30).generate(moment)
                    for moment in range(int(before), int(time.time()) + 1)]
    assert reply.body.decode() == f"code={mark}"


def brotli_stored(data):
    """One uncompressed block and the end mark."""
    return (((len(data) - 1) << 4) | 1 << 20).to_bytes(3, "little") + data + b"\3"


@pytest.mark.parametrize("encoding, encode", [
    ("identity", bytes), ("gzip", gzip.compress), ("deflate", zlib.compress),
    ("deflate", lambda data: zlib.compress(data)[2:-4]), ("br", brotli_stored),
    ("gzip", lambda data: gzip.compress(data[:9]) + gzip.compress(data[9:])),
    ("zstd", lambda data: subprocess.check_output(["zstd", "-c"], input=data))])
def test_echoes_are_scrubbed_across_chunks_and_compression(site, encoding, encode):
    forms = [VALUE, quote(VALUE), quote_plus(VALUE), quote(quote_plus(VALUE)), html.escape(VALUE),
             json.dumps(VALUE)[1:-1], json.dumps(json.dumps(VALUE))[3:-3], VALUE.encode().hex(),
             base64.urlsafe_b64encode(VALUE.encode()).decode().rstrip("=")]
    filler = " Plum" * 12000

    def echo(handler):
        handler.send_response(200, f"no {quote(VALUE)}")
        handler.send_header("Location", f"/again?p={quote_plus(VALUE)}")
        handler.send_header("Content-Encoding", encoding)
        handler.send_header("Transfer-Encoding", "chunked")
        handler.end_headers()
        data = encode(("|".join(forms) + filler).encode())
        for piece in [*(data[at:at + 1] for at in range(min(len(data), 600))), data[600:]]:
            handler.wfile.write(b"%x\r\n%s\r\n" % (len(piece), piece) if piece else b"")
        handler.wfile.write(b"0\r\n\r\n")

    site.pages["/profile"] = echo
    with brokering(site) as egress:
        mark = egress.placeholders["pw"]
        reply = egress.get(f"{site.url}/profile", headers={"Range": "bytes=0-3"})
        assert reply.body.decode() == "|".join([mark] * len(forms)) + filler
        assert reply.headers["Location"] == f"/again?p={mark}"
        assert "Content-Encoding" not in reply.headers and "Range" not in site.requests[0].headers
        assert read_head(egress.send("GET", f"{site.url}/profile")).startswith(
            f"HTTP/1.1 200 no {mark}\r\n")


@pytest.mark.parametrize("charset, value", [
    ("utf-16-le", VALUE), ("utf-16-be", VALUE), ("utf-16-le", "plum-51"), ("utf-16-be", "plum-51"),
    ("utf-16-le", "пароль😀51"), ("utf-16-be", "пароль😀51"), ("shift_jis", "表ソ合言葉-é51"),
    ("euc-jp", "合言葉-plum"), ("iso-2022-jp", "合言葉-plum"), ("gbk", "密码-plum"),
    ("big5", "密碼-plum"), ("euc-kr", "비밀-plum"), ("koi8-r", "пароль-51"), ("cp1250", "hasło-51")])
def test_echoes_are_scrubbed_in_other_character_sets(site, charset, value):
    def page(*texts):
        return "<p>{}<p>{}".format(*texts).encode(charset, "xmlcharrefreplace")

    def echo(handler):
        handler.send_response(200)
        handler.send_header("Transfer-Encoding", "chunked")
        handler.end_headers()
        for byte in page(html.escape(value), value):
            handler.wfile.write(b"1\r\n%c\r\n" % byte)
        handler.wfile.write(b"0\r\n\r\n")

    site.pages["/profile"] = echo
    with brokering(site, {"field": "password", "value": value}) as egress:
        mark = egress.placeholders["pw"]
        assert egress.get(f"{site.url}/profile").body == page(mark, mark)


def test_echoes_are_scrubbed_on_the_other_ports_of_the_host():
    authority = Authority()
    with Site({"/": "is plum-51."}, authority.context("localhost")) as other, Site() as site, \
            brokering(site, {"field": "password", "value": "plum-51"}, ca=authority.pem) as egress:
        egress.peer.call("network", {"allow": [site.host, other.host]})
        assert egress.get(f"{other.url}/").body.decode() == f"is {egress.placeholders['pw']}."


def test_websocket_messages_are_scrubbed_across_frames(site):
    value, long = VALUE.encode(), "x" * 70000

    def frame(opcode, data, final=True):
        return ABNF(final, 0, 0, 0, opcode, 0, data).format()

    def talk(handler):
        handler.wfile.write(b"HTTP/1.1 101 Yes\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n"
                            + frame(1, value[:5], False) + frame(9, b"ping " + value))
        for byte in frame(0, value[5:] + b"!" * 200) + frame(2, b""):
            handler.wfile.write(bytes([byte]))
        handler.wfile.write(frame(1, long.encode() + value))
        handler.rfile.read(1)
        handler.wfile.write(ABNF(1, 1, 0, 0, 1, 0, b"compressed").format())

    site.pages["/"] = talk
    with brokering(site, approve=[{"host": site.host, "websocket": "allow"}]) as egress:
        mark, client = egress.placeholders["pw"], WebSocket(skip_utf8_validation=True)
        client.sock = egress.send("GET", f"{site.url}/", headers={
            "Connection": "Upgrade", "Upgrade": "websocket",
            "Sec-WebSocket-Extensions": "permessage-deflate"})
        assert read_head(client.sock).startswith("HTTP/1.1 101")
        assert "Sec-WebSocket-Extensions" not in site.requests[0].headers
        client.pong = lambda data: None
        assert [client.recv_data(True) for _ in range(4)] == [
            (9, f"ping {mark}".encode()), (1, mark.encode() + b"!" * 200), (2, b""),
            (1, (long + mark).encode())]
        client.sock.sendall(b"\0")
        assert client.sock.recv(99) == b""


def test_a_reply_that_cannot_be_searched_is_withheld(site):
    site.pages["/"] = lambda handler: handler.reply(VALUE, headers={"Content-Encoding": "lzma"})
    with brokering(site) as egress:
        reply = egress.get(f"{site.url}/")
    assert reply.status == 502 and b"Plum" not in reply.body


def test_a_star_in_a_fields_path_reaches_no_form_below_it(site):
    with brokering(site, {"field": "password", "path": "/*/login*"}) as egress:
        for path in ["/en/comment/login", "/en/login/comment", "/en/login;/comment",
                     "/en/login%2Fcomment", "/en/login.php"]:
            egress.request("POST", site.url + path, f"password={egress.placeholders['pw']}", FORM)
        assert [b"Plum" in request.body for request in site.requests] == [False] * 4 + [True]
        assert "one segment" in egress.notices()[0]["withheld"]


def test_require_can_name_the_query_that_chooses_the_form(site):
    with brokering(site, {"field": "password", "require": {"?do": "login"}}) as egress:
        for query, fields in [("", ""), ("?do=comment", ""), ("?do=comment", "do=login&"),
                              ("?do=login", "do=comment&"), ("?do=login", "")]:
            egress.request("POST", f"{site.url}/login{query}",
                           f"{fields}password={egress.placeholders['pw']}", FORM)
    assert [b"Plum" in request.body for request in site.requests] == [False] * 4 + [True]


def test_a_server_in_the_guest_gets_no_secret(site):
    with Site() as inner, brokering(site) as egress:
        egress.peer.call("network", {"allow": []})
        body = f"password={egress.placeholders['pw']}"
        with egress.send("POST", f"{site.url}/login", body, FORM), \
                socket.create_connection(("127.0.0.1", inner.port)) as dialled:
            egress.peer.answer(egress.peer.expect("dial"), fds=[dialled.fileno()])
            assert inner.wait_for("/login").body == body.encode()
