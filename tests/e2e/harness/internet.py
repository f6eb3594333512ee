"""A small internet: two network namespaces, a cable between them, and a stub resolver.

Every address in it is the test's own, and nothing in it has a route to anywhere else.
"""

import ctypes
import ipaddress
import socket
import struct
import subprocess
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

CLONE_NEWNET = 0x40000000

HOST = "203.0.113.1"  # the public address of the machine that runs egress
HOST_PRIVATE = "10.1.0.1"
PUBLIC = "203.0.113.10"
PUBLIC_V6 = "2001:db8::10"
PRIVATE = "10.1.0.10"
PRIVATE_V6 = "fd00::10"
LINK_LOCAL = "169.254.7.7"


@contextmanager
def offline():
    """Moves this thread, and all that it starts, to a network that has only loopback."""
    libc = ctypes.CDLL(None)
    with open("/proc/thread-self/ns/net") as before:
        assert libc.unshare(CLONE_NEWNET) == 0
        try:
            subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
            yield
        finally:
            assert libc.setns(before.fileno(), CLONE_NEWNET) == 0


class Namespace:
    """A thread in a network namespace of its own. Its sockets and children are in there too."""

    def __init__(self):
        self.thread = ThreadPoolExecutor(1)
        assert self.run(ctypes.CDLL(None).unshare, CLONE_NEWNET) == 0
        self.id = self.run(threading.get_native_id)

    def run(self, function, *args, **options):
        return self.thread.submit(function, *args, **options).result()

    def ip(self, *commands):
        self.run(subprocess.run, ["ip", "-batch", "-"], input="\n".join(commands).encode(),
                 check=True)


class Internet:
    """`names` maps a name to its addresses, or to a function that gives them."""

    def __init__(self, names):
        self.names = names
        self.asked = []
        self.host, self.outside = Namespace(), Namespace()
        self.host.ip(f"link add cable type veth peer name cable netns {self.outside.id}")
        for side, addresses in [
                (self.host, [f"{HOST}/24", f"{HOST_PRIVATE}/24", "169.254.7.1/24",
                             "2001:db8::1/64 nodad", "fd00::1/64 nodad"]),
                (self.outside, [f"{PUBLIC}/24", f"{PRIVATE}/24", f"{LINK_LOCAL}/24",
                                f"{PUBLIC_V6}/64 nodad", f"{PRIVATE_V6}/64 nodad"])]:
            side.ip("link set lo up", *(f"address add {each} dev cable" for each in addresses),
                    "link set cable up")
        self.resolver = self.outside.run(socket.socket, type=socket.SOCK_DGRAM)
        self.resolver.bind((PUBLIC, 53))
        threading.Thread(target=self.resolve, daemon=True).start()
        self.settings = tempfile.NamedTemporaryFile("w", prefix="mayfly-test-", buffering=1)
        self.settings.write(f"nameserver {PUBLIC}\nsearch .\n")
        # For a command on `host`: it then asks the stub resolver.
        self.wrapper = ["unshare", "--mount", "sh", "-c",
                        'mount --bind "$0" /etc/resolv.conf && exec "$@"', self.settings.name]

    def resolve(self):
        while True:
            query, sender = self.resolver.recvfrom(512)
            labels, at = [], 12
            while query[at]:
                labels.append(query[at + 1:at + 1 + query[at]].decode())
                at += 1 + query[at]
            name, kind = ".".join(labels), query[at + 2]
            version = {1: 4, 28: 6}.get(kind)
            self.asked.append((name, version))
            found = self.names.get(name, [])
            found = map(ipaddress.ip_address, found(version) if callable(found) else found)
            records = [struct.pack(">HHHIH", 0xc00c, kind, 1, 0, len(each.packed)) + each.packed
                       for each in found if each.version == version]
            flags = 0x8180 if name in self.names else 0x8183
            self.resolver.sendto(query[:2] + struct.pack(">5H", flags, 1, len(records), 0, 0)
                                 + query[12:at + 5] + b"".join(records), sender)
