"""A bad network in front of a daemon, which also notes the requests that pass."""

import re
import select
import socket
import threading
from collections import Counter
from socketserver import BaseRequestHandler, ThreadingTCPServer

BUSY = b'{"error": {"code": "no_room", "message": "full"}}'


class Handler(BaseRequestHandler):
    def handle(self):
        with socket.create_connection(("127.0.0.1", self.server.daemon_port)) as daemon:
            fate = None
            while True:
                source = select.select([self.request, daemon], [], [])[0][0]
                data = source.recv(1 << 16)
                if source is self.request:
                    fate = self.server.judge(data) or fate
                if not data or (fate == "lose" and source is daemon):
                    return
                if fate == "refuse":
                    head = b"HTTP/1.1 503 Busy\r\nConnection: close\r\nContent-Length: %d\r\n\r\n"
                    self.request.sendall(head % len(BUSY) + BUSY)
                    while self.request.recv(1 << 16):
                        pass
                    return
                if fate == "cut" and source is daemon and b'"seq"' in data:
                    return self.request.sendall(data[:-20])
                if source is daemon:
                    self.server.replies_pass.wait()
                (daemon if source is self.request else self.request).sendall(data)


class Relay(ThreadingTCPServer):
    """The first open, fork and batch each get a 503, and the reply to their next try is lost. The
    first followed log is cut short."""

    daemon_threads = True

    def __init__(self, daemon):
        super().__init__(("127.0.0.1", 0), Handler)
        self.daemon_port = daemon.port
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.requests = []
        self.tries = Counter()
        self.replies_pass = threading.Event()
        self.replies_pass.set()
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def judge(self, data):
        line = re.match(rb"([A-Z]+) (/\S*) HTTP/1.1\r\n", data)
        if not line:
            return None
        method, target = line[1].decode(), line[2].decode()
        self.requests.append((method, target))
        if "follow=true" in target:
            kind, fates = "follow", ["cut"]
        else:
            kind, fates = target.rpartition("/")[2], ["refuse", "lose"]
        if kind != "follow" and (method != "POST" or kind not in ("sessions", "fork", "actions")):
            return "pass"
        self.tries[kind] += 1
        return dict(enumerate(fates, 1)).get(self.tries[kind], "pass")

    def handle_error(self, request, client_address):
        pass  # either side may hang up

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()
