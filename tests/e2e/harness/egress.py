"""mayfly-egress alone, certificates for its sites, and a client that sends exact bytes."""

import datetime
import http.client
import ipaddress
import os
import socket
import ssl
import tempfile

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from . import LIBEXEC
from .daemon import Reply
from .peer import Peer

PEM = serialization.Encoding.PEM
FORM = {"Content-Type": "application/x-www-form-urlencoded"}
JSON = {"Content-Type": "application/json"}


class Authority:
    """A root, or with `parent` an intermediate."""

    def __init__(self, name="Test authority", parent=None):
        self.name, self.key = name, ec.generate_private_key(ec.SECP256R1())
        self.certificate = (parent or self).sign(name, self.key, x509.BasicConstraints(True, None))
        self.pem = self.certificate.public_bytes(PEM).decode()

    def sign(self, name, key, extension, issuer_url=None):
        def named(text):
            return x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, text)])

        now, day = datetime.datetime.utcnow(), datetime.timedelta(days=1)
        builder = x509.CertificateBuilder(
            named(self.name), named(name), key.public_key(), x509.random_serial_number(),
            now - day, now + day).add_extension(extension, True)
        if issuer_url:
            builder = builder.add_extension(x509.AuthorityInformationAccess([x509.AccessDescription(
                x509.OID_CA_ISSUERS, x509.UniformResourceIdentifier(issuer_url))]), False)
        return builder.sign(self.key, hashes.SHA256())

    def issue(self, *names, subject="Test site", issuer_url=None):
        """A certificate for these names and 127.0.0.1, and its key, as PEM."""
        key = ec.generate_private_key(ec.SECP256R1())
        names = [*map(x509.DNSName, names), x509.IPAddress(ipaddress.ip_address("127.0.0.1"))]
        certificate = self.sign(subject, key, x509.SubjectAlternativeName(names), issuer_url)
        return (certificate.public_bytes(PEM) + key.private_bytes(
            PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())).decode()

    def context(self, *names, **options):
        """For a Site with such a certificate."""
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        with tempfile.NamedTemporaryFile("w") as file:
            file.write(self.issue(*names, **options))
            file.flush()
            context.load_cert_chain(file.name)
        return context


def read_reply(connection, method="GET"):
    response = http.client.HTTPResponse(connection, method=method)
    response.begin()
    return Reply(response)


def read_head(connection):
    """Takes not a byte more, for a tunnel or an upgrade."""
    head = b""
    while not head.endswith(b"\r\n\r\n") and (byte := connection.recv(1)):
        head += byte
    return head.decode()


def read_to_end(connection):
    data = b""
    try:
        while chunk := connection.recv(65536):
            data += chunk
    except ConnectionResetError:
        pass
    return data


class Egress:
    """`spec` is the `start` call. The test is the keeper, and the guest too."""

    def __init__(self, allow=(), deny=(), inspect=False, wrapper=(), **spec):
        self.peer = Peer.spawn(*wrapper, LIBEXEC / "mayfly-egress",
                               env={**os.environ, "G_DEBUG": "fatal-criticals"})
        network = {"allow": allow, "deny": deny, "inspect": inspect}
        self.started = self.peer.call("start", {"network": network, **spec}).body
        self.placeholders = self.started["placeholders"]
        self.trust = ssl.create_default_context(cadata=self.started["ca_pem"])
        self.listeners = {}
        self.listen(0)

    def listen(self, port):
        """A guest's loopback is stood in for by a Unix socket, whatever namespace we are in."""
        with socket.socket(socket.AF_UNIX) as listener:
            folder = tempfile.TemporaryDirectory(prefix="mayfly-test-")
            listener.bind(f"{folder.name}/socket")
            listener.listen(1024)
            self.peer.call("listen", {"port": port}, fds=[listener.fileno()])
            self.listeners[port] = folder

    def connect(self, port=0):
        connection = socket.socket(socket.AF_UNIX)
        connection.settimeout(30)
        connection.connect(f"{self.listeners[port].name}/socket")
        return connection

    def tunnel(self, authority, agent="Mozilla/5.0"):
        connection = self.connect()
        connection.sendall(f"CONNECT {authority} HTTP/1.1\r\nUser-Agent: {agent}\r\n\r\n".encode())
        return connection, read_head(connection)

    def secure(self, authority, name=None):
        connection, head = self.tunnel(authority if ":" in authority else f"{authority}:443")
        assert head.startswith("HTTP/1.1 200"), head
        return self.trust.wrap_socket(connection, server_hostname=name or authority.split(":")[0])

    def send(self, method, url, body=b"", headers=None, connection=None):
        """Sends a request as a browser would, but with the URL just as it is written."""
        scheme, _, authority, path = url.split("/", 3)
        secure = scheme == "https:"
        body = body.encode() if isinstance(body, str) else body
        length = {"Content-Length": len(body)} if body else {}
        headers = {"Host": authority, **(headers or {}), **length}
        lines = [f"{method} {'/' + path if secure else url} HTTP/1.1",
                 *(f"{name}: {value}" for name, value in headers.items()), "", ""]
        connection = connection or (self.secure(authority) if secure else self.connect())
        connection.sendall("\r\n".join(lines).encode() + body)
        return connection

    def request(self, method, url, *args, **options):
        with self.send(method, url, *args, **options) as connection:
            return read_reply(connection, method)

    def get(self, url, **options):
        return self.request("GET", url, **options)

    def notices(self):
        """The `request` notices since the last look."""
        self.peer.call("network")  # its answer comes after all that was sent before
        inbox = self.peer.inbox["request"]
        return [inbox.get().body for _ in range(inbox.qsize())]

    def decide(self, state):
        """Answers the next hold, and returns what it asked."""
        hold = self.peer.expect("hold")
        self.peer.answer(hold, {"allow": state == "allowed", "state": state})
        return hold.body

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.peer.__exit__()
        for folder in self.listeners.values():
            folder.cleanup()
        assert self.peer.process.returncode == 0
