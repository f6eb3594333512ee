"""Hosts as Kubernetes would run them: each with network and process namespaces of its own, on one
switch with a stub resolver for the headless Service. Nothing has a route to anywhere else."""

import contextlib
import http.client
import os
import secrets
import shutil
import socket
import ssl
import tempfile
import threading
from pathlib import Path

from . import until
from .daemon import Daemon, Session
from .host import processes
from .internet import Internet, Namespace
from .tls import self_signed
from .vnc import WebSocketStream

SERVICE = "mayfly-peers.fleet.test"
SWITCH = "10.9.0.1"
PORT = 7420


class Host(Daemon):
    def __init__(self, fleet, ordinal, *flags):
        self.fleet, self.ordinal = fleet, ordinal
        self.name = f"mayfly-{ordinal}.{SERVICE}"
        self.address = f"10.9.0.{10 + ordinal}"
        self.network = fleet.plug(self.address)
        fleet.publish(self.name, self.address)
        shared = fleet.folder
        super().__init__(
            *["--listen", f"0.0.0.0:{PORT}", "--json", "--public-url", "https://mayfly.test"],
            *["--fleet", self.name, "--fleet-secret", shared / "secret"],
            *["--fleet-ca", shared / "authorities", "--token-file", shared / "owner"],
            *["--tls-cert", fleet.cert, "--tls-key", fleet.key, *flags],
            wrapper=["unshare", "--pid", "--kill-child", "--mount-proc", "sh", "-c"]
            + ['mount --bind "$0" /etc/resolv.conf && exec "$@"', shared / "resolv.conf"],
        )

    def start(self):
        self.network.run(super().start)
        self.pid = next(p.pid for p in processes() if p.parent == self.process.pid)

    def ready(self):
        return self.request("GET", "/readyz", token=False).status == 200

    def signal(self, number):
        os.kill(self.pid, number)

    def kill(self):
        """The daemon and all of its sessions, at once."""
        self.signal(9)
        self.process.wait(30)

    def cable(self, state):
        self.fleet.switch.ip(f"link set {self.address} {state}")

    def stop(self):
        if self.process.poll() is not None:
            self.start()  # to sweep up after the sessions that were killed
        with contextlib.suppress(ProcessLookupError):
            until(lambda: self.has_ended() or self.signal(15))
        self.process.wait(30)
        print(self.log.read_text())
        shutil.rmtree(self.folder)

    def has_ended(self):
        return self.process.poll() is not None

    def dial(self):
        plain = self.fleet.switch.run(socket.socket)
        plain.settimeout(110)
        plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        plain.connect((self.address, PORT))
        return self.fleet.tls.wrap_socket(plain, server_hostname=SERVICE)

    def connect(self):
        connection = http.client.HTTPConnection("mayfly.test")
        connection.sock = self.dial()
        return connection

    def websocket(self, path, token):
        return WebSocketStream(f"wss://mayfly.test{path}", token, socket=self.dial())

    def view(self, session):
        """The same session, reached through this host."""
        return Session(self, session.opened)

    def metrics(self):
        lines = self.request("GET", "/metrics").ok().body.decode().splitlines()
        pairs = (line.rsplit(" ", 1) for line in lines if not line.startswith("#"))
        return {name: float(value) for name, value in pairs}


class Fleet:
    resolve = Internet.resolve

    def __init__(self, count, *flags):
        self.folder = Path(tempfile.mkdtemp(prefix="mayfly-test-"))
        self.names, self.asked = {SERVICE: []}, []
        self.switch = Namespace()
        self.switch.ip(
            "link add switch type bridge",
            f"address add {SWITCH}/24 dev switch",
            "link set switch up",
            "link set lo up",
        )
        self.resolver = self.switch.run(socket.socket, type=socket.SOCK_DGRAM)
        self.resolver.bind((SWITCH, 53))
        threading.Thread(target=self.resolve, daemon=True).start()
        (self.folder / "resolv.conf").write_text(f"nameserver {SWITCH}\nsearch .\n")
        for name in "secret", "owner":
            (self.folder / name).write_text(secrets.token_hex(32))
        self.cert, self.key = self_signed(self.folder, f"DNS:{SERVICE}", "fleet")
        # The hosts trust this one's authority too, but it is for another name.
        self.misnamed = self_signed(self.folder, "DNS:other.fleet.test", "misnamed")
        (self.folder / "authorities").write_text(
            self.cert.read_text() + self.misnamed[0].read_text()
        )
        self.tls = ssl.create_default_context(cafile=self.cert)
        self.flags = ["--drain-s", "100", *flags]
        self.hosts = [Host(self, ordinal, *self.flags) for ordinal in range(count)]
        until(lambda: all(host.ready() for host in self.hosts))
        until(self.is_whole)

    def plug(self, address):
        """A new network namespace on the switch."""
        network = Namespace()
        self.switch.ip(
            f"link add {address} type veth peer name eth0 netns {network.id}",
            f"link set {address} master switch up",
        )
        network.ip("link set lo up", f"address add {address}/24 dev eth0", "link set eth0 up")
        return network

    def publish(self, name, address):
        self.names[name] = [address]
        self.names[SERVICE].append(address)

    def withdraw(self, name):
        self.names[SERVICE].remove(*self.names.pop(name))

    def is_whole(self):
        """Whether each host has seen the present records, and hears from all of them."""
        last = self.hosts[-1]
        path = f"/v1/sessions/{last.ordinal:016x}"
        return all(
            host.request("GET", path).status == 404
            and host.request("GET", "/v1/sessions").json["unreachable"] == []
            for host in self.hosts
        )

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        for host in self.hosts:
            host.stop()
        shutil.rmtree(self.folder)
