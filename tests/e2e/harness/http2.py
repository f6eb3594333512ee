"""A client and a server for HTTP/2, on Python's h2, that let a test send each frame itself."""

import socket
import ssl
from collections import defaultdict
from dataclasses import dataclass, field

import h2.config
import h2.connection
from h2 import events


@dataclass
class Stream:
    headers: dict = None
    body: bytes = b""
    trailers: dict = field(default_factory=dict)
    ended: bool = False
    reset: int = None

    @property
    def status(self):
        return int(self.headers[":status"])


class Http2:
    def __init__(self, connection, client=True):
        self.socket = connection
        self.streams = defaultdict(Stream)
        self.h2 = h2.connection.H2Connection(h2.config.H2Configuration(
            client, "utf-8", validate_outbound_headers=False, normalize_outbound_headers=False))
        self.h2.initiate_connection()
        self.flush()

    @classmethod
    def through(cls, egress, host=None):
        """Through a tunnel to `host`, or without one to the proxy itself."""
        trust = ssl.create_default_context(cadata=egress.started["ca_pem"])
        trust.set_alpn_protocols(["h2", "http/1.1"])
        connection = trust.wrap_socket(egress.tunnel(host)[0] if host else egress.connect(),
                                       server_hostname=host.split(":")[0] if host else "127.0.0.2")
        assert connection.selected_alpn_protocol() == "h2"
        return cls(connection)

    @classmethod
    def accept(cls, listener, tls=None):
        connection = listener.accept()[0]
        connection.settimeout(30)
        if tls:
            tls.set_alpn_protocols(["h2"])
        return cls(tls.wrap_socket(connection, True) if tls else connection, client=False)

    def flush(self):
        self.socket.sendall(self.h2.data_to_send())

    def request(self, method, url, body=b"", headers=None, end=True):
        scheme, _, authority, path = url.split("/", 3)
        number = self.h2.get_next_available_stream_id()
        self.send(number, {":method": method, ":scheme": scheme[:-1], ":authority": authority,
                           ":path": f"/{path}", **(headers or {})}, body, end)
        return number

    def send(self, number, headers=None, body=b"", end=True):
        if headers:
            self.h2.send_headers(number, list(headers.items()), end and not body)
        if body:
            self.h2.send_data(number, body, end)
        self.flush()

    def wait(self, number, done=lambda stream: stream.ended):
        """Reads until that stream is reset, or `done` holds for it."""
        while not done(self.streams[number]) and self.streams[number].reset is None:
            data = self.socket.recv(65536)
            assert data, "the connection has ended"
            for event in self.h2.receive_data(data):
                self.note(event, self.streams[getattr(event, "stream_id", 0)])
            self.flush()
        return self.streams[number]

    def note(self, event, stream):
        if isinstance(event, (events.RequestReceived, events.ResponseReceived)):
            stream.headers = dict(event.headers)
        elif isinstance(event, events.TrailersReceived):
            stream.trailers = dict(event.headers)
        elif isinstance(event, events.DataReceived):
            stream.body += event.data
            self.h2.acknowledge_received_data(event.flow_controlled_length, event.stream_id)
        elif isinstance(event, events.StreamEnded):
            stream.ended = True
        elif isinstance(event, events.StreamReset):
            stream.reset = event.error_code

    def ask(self, *args, **options):
        return self.wait(self.request(*args, **options))

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.socket.close()


def listen():
    """A bare listener, and its name in a rule."""
    listener = socket.create_server(("127.0.0.1", 0))
    listener.settimeout(30)
    return listener, f"localhost:{listener.getsockname()[1]}"
