"""The shop's server. It listens on loopback, and keeps its one account and its orders in memory."""

import secrets
import socket
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlencode, urlsplit

from . import pages
from .catalogue import FLIES, total

MAX_BODY = 4096


@dataclass(frozen=True)
class Order:
    items: list[str]
    total: str
    address: str


class Shop(ThreadingHTTPServer):
    account = "demo"

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        # Stands in for a tracker: a port of ours that the session does not allow.
        self.tracker = socket.socket()
        self.tracker.bind(("127.0.0.1", 0))
        self.password = secrets.token_urlsafe(12)
        self.cookie = f"visit={secrets.token_urlsafe(16)}"
        self.cart: list[str] = []
        self.orders: list[Order] = []
        self.host = f"localhost:{self.server_port}"
        threading.Thread(target=self.serve_forever, daemon=True).start()


class Handler(BaseHTTPRequestHandler):
    server: Shop

    def do_GET(self) -> None:
        shop, url = self.server, urlsplit(self.path)
        query = dict(parse_qsl(url.query))
        if url.path == "/shop.css":
            self.reply(Path(__file__).with_name("shop.css").read_text(), kind="text/css")
        elif not self.signed_in():
            self.reply(pages.login(failed="failed" in query))
        elif url.path == "/":
            tracker = f"http://tracker.localhost:{shop.tracker.getsockname()[1]}/pixel"
            self.reply(pages.shelf(query.get("q", ""), shop.cart, tracker))
        elif url.path == "/cart":
            self.reply(pages.checkout(shop.cart))
        elif url.path == "/thanks" and shop.orders:
            self.reply(pages.thanks(shop.orders[-1].total, shop.orders[-1].address))
        else:
            self.send_error(404)

    def do_POST(self) -> None:
        length = self.headers.get("Content-Length", "0")
        if not length.isdecimal() or int(length) > MAX_BODY:
            self.send_error(413)
            return
        shop = self.server
        form = dict(parse_qsl(self.rfile.read(int(length)).decode(errors="replace")))
        if self.path == "/login":
            self.sign_in(form)
        elif not self.signed_in():
            self.send_error(403)
        elif self.path == "/cart" and form.get("item") in FLIES:
            shop.cart.append(form["item"])
            self.redirect("/?" + urlencode({"q": form.get("q", "")}))
        elif self.path == "/checkout" and shop.cart and form.get("total") == total(shop.cart):
            shop.orders.append(Order(shop.cart, form["total"], form.get("address", "")))
            shop.cart = []
            self.redirect("/thanks")
        else:
            self.send_error(400)

    def signed_in(self) -> bool:
        return self.server.cookie in self.headers.get("Cookie", "").split("; ")

    def sign_in(self, form: dict[str, str]) -> None:
        shop = self.server
        if (form.get("name"), form.get("password")) == (shop.account, shop.password):
            self.redirect("/", cookie=shop.cookie)
        else:
            self.redirect("/?failed=1")

    def reply(self, text: str, kind: str = "text/html") -> None:
        body = text.encode()
        self.send_response(200)
        self.send_header("Content-Type", f"{kind}; charset=utf-8")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def redirect(self, location: str, cookie: str = "") -> None:
        self.send_response(303)
        self.send_header("Location", location)
        self.send_header("Content-Length", "0")
        if cookie:
            self.send_header("Set-Cookie", f"{cookie}; HttpOnly; SameSite=Lax")
        self.end_headers()

    def log_message(self, format: str, *args: object) -> None:
        pass
