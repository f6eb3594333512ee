"""A mayfly-vault on its own, mounted where only the test can reach it."""

import ctypes
import os
import shutil
import tempfile
from pathlib import Path

from . import LIBEXEC
from .peer import Peer

libc = ctypes.CDLL(None, use_errno=True)
CLONE_NEWNS = 0x20000
MS_NOSUID, MS_NODEV, MS_REC, MS_PRIVATE = 2, 4, 1 << 14, 1 << 18
MNT_DETACH = 2


def checked(result):
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def mount(kind, target, options):
    """Mounts in a new private namespace, which the calling thread and its children then share."""
    checked(libc.unshare(CLONE_NEWNS))
    checked(libc.mount(None, b"/", None, MS_REC | MS_PRIVATE, None))
    checked(libc.mount(b"mayfly-test", bytes(target), kind.encode(), MS_NOSUID | MS_NODEV,
                       options.encode()))


def unmount(target):
    checked(libc.umount2(bytes(target), MNT_DETACH))


class Vault:
    def __init__(self, quota_mb=256, program=LIBEXEC / "mayfly-vault", disk=None, **options):
        self.folder = Path(tempfile.mkdtemp(prefix="mayfly-vault-"))
        self.root = self.folder / "root"
        self.mounts = []
        self.backing = tempfile.TemporaryFile(dir=disk, buffering=0)
        self.peer = Peer.spawn(program, **options)
        self.call("start", {"quota_mb": quota_mb}, fds=[self.backing.fileno()])

    def call(self, op, args=None, **attached):
        return self.peer.call(op, args, **attached).body

    def mount(self, uid=0):
        self.root.mkdir()
        with open("/dev/fuse", "r+b", buffering=0) as device:
            mount("fuse", self.root, f"fd={device.fileno()},rootmode=40000,user_id=0,group_id=0,"
                  "default_permissions,allow_other")
            self.mounts.append(self.root)
            self.call("mount", {"uid": uid, "gid": uid}, fds=[device.fileno()])
        return self

    def overlay(self, lower):
        """Mounts the vault's home/ over `lower`, and returns the merged folder."""
        merged = self.folder / "merged"
        for folder in merged, self.root / "home", self.root / "work":
            folder.mkdir(exist_ok=True)
        mount("overlay", merged,
              f"lowerdir={lower},upperdir={self.root}/home,workdir={self.root}/work,userxattr")
        self.mounts.append(merged)
        return merged

    def ciphertext(self):
        self.backing.seek(0)
        return self.backing.readall()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        for target in reversed(self.mounts):
            unmount(target)
        self.peer.__exit__()
        self.backing.close()
        shutil.rmtree(self.folder)
