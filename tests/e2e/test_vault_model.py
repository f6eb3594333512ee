"""Random operations on the vault and on a plain directory must never differ.

MAYFLY_MODEL_OPERATIONS and MAYFLY_MODEL_SEED choose a longer or another run.
"""

import ctypes
import errno
import mmap
import os
import random
import shutil
import stat
from collections import Counter

import pytest

from harness.vault import Vault, checked, describe, drop_cache, libc, mount, unmount

OPERATIONS = int(os.environ.get("MAYFLY_MODEL_OPERATIONS", 15000))
SEED = int(os.environ.get("MAYFLY_MODEL_SEED", 1))
ROUND = 2500
NOISE = random.Random(SEED).randbytes(3 << 20)
KEEP_SIZE, PUNCH_HOLE = 1, 2
AT_FDCWD = -100
NOREPLACE, EXCHANGE, WHITEOUT = 1, 2, 4


class Side:
    """One of the two file systems. Each method is an operation; files stay open in slots."""

    def __init__(self, top):
        top.mkdir()
        self.top, self.files = top, {}

    def open(self, slot, path, flags):
        if (self.top / path).is_fifo():
            return
        file = os.open(self.top / path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW | flags)
        self.close(slot)
        self.files[slot] = file

    def close(self, slot):
        if slot in self.files:
            os.close(self.files.pop(slot))

    def file(self, slot):
        if slot not in self.files:
            raise OSError(errno.EBADF, "empty slot")
        return self.files[slot]

    def write(self, slot, offset, data):
        return os.pwrite(self.file(slot), data, offset)

    def read(self, slot, offset, size):
        drop_cache(self.file(slot))
        status = os.fstat(self.file(slot))
        return status.st_size, status.st_nlink, os.pread(self.file(slot), size, offset)

    def write_mapped(self, slot, offset, data):
        if os.fstat(self.file(slot)).st_size > 0:
            with mmap.mmap(self.file(slot), 0) as view:
                offset %= len(view)
                view[offset:offset + len(data)] = data[:len(view) - offset]

    def truncate(self, slot, size):
        os.ftruncate(self.file(slot), size)

    def fallocate(self, slot, mode, offset, size):
        checked(libc.fallocate(self.file(slot), mode, ctypes.c_long(offset), ctypes.c_long(size)))

    def mkdir(self, path):
        (self.top / path).mkdir()

    def rmdir(self, path):
        (self.top / path).rmdir()

    def unlink(self, path):
        (self.top / path).unlink()

    def mknod(self, path, kind):
        os.mknod(self.top / path, kind | 0o600)

    def symlink(self, path, target):
        (self.top / path).symlink_to(target)

    def link(self, path, other):
        os.link(self.top / path, self.top / other, follow_symlinks=False)

    def rename(self, path, other, flags):
        checked(libc.renameat2(
            AT_FDCWD, bytes(self.top / path), AT_FDCWD, bytes(self.top / other), flags))

    def chmod(self, path, mode):
        (self.top / path).chmod(mode)

    def set_xattr(self, path, name, value, flags):
        os.setxattr(self.top / path, name, value, flags, follow_symlinks=False)

    def remove_xattr(self, path, name):
        os.removexattr(self.top / path, name, follow_symlinks=False)

    def prune(self):
        """Renames bury files deeper than any path reaches, where they would pile up."""
        for path in list(self.top.glob("*/*/*/*/*")):
            shutil.rmtree(path) if path.is_dir() else path.unlink()

    def look(self, path):
        status = (self.top / path).lstat()
        names = stat.S_ISDIR(status.st_mode) and sorted(os.listdir(self.top / path))
        return status.st_mode, status.st_nlink, names


class Dice(random.Random):
    def path(self):
        return "/".join(self.choices("abcd", k=self.choice([1, 2, 2, 3])))

    def slot(self):
        return self.randrange(6)

    def size(self):
        """Mostly small, and often beside the edge of a block or of a map's leaf."""
        limit = self.choices([100, 20000, 300000, 1500000], [30, 50, 18, 2])[0]
        size = self.randrange(1, limit)
        edge = self.choice([1, 4096, 4096, 262144 if size > 262144 else 1])
        return max(1, size - size % edge + self.choice([-1, 0, 0, 1]))

    def data(self):
        start = self.randrange(1 << 20)
        return NOISE[start:start + self.size()]

    def operation(self):
        path, slot, size = self.path(), self.slot(), self.size()
        xattr = "user." + self.choice("xyz")
        return self.choice([
            ("open", slot, path, self.choice([0, 0, os.O_TRUNC, os.O_EXCL])),
            ("write", slot, size - 1, self.data()),
            ("write", slot, size - 1, self.data()),
            ("read", slot, size - 1, self.size()),
            ("write_mapped", slot, size, self.data()),
            ("truncate", slot, size - 1),
            ("fallocate", slot, self.choice([0, KEEP_SIZE]), size - 1, self.size()),
            ("fallocate", slot, KEEP_SIZE | PUNCH_HOLE, size - 1, self.size()),
            ("mkdir", path),
            ("mkdir", path),
            ("rmdir", path),
            ("unlink", path),
            ("unlink", path),
            self.choice([("mknod", path, self.choice([stat.S_IFIFO, stat.S_IFSOCK])),
                         ("symlink", path, "nowhere-" + "x" * (size % 200))]),
            ("link", path, self.path()),
            ("rename", path, self.path(), self.choice([0, 0, NOREPLACE, EXCHANGE, WHITEOUT])),
            ("chmod", path, self.randrange(0o2000)),
            ("set_xattr", path, xattr, NOISE[size:size + size % 300], self.randrange(3)),
            ("remove_xattr", path, xattr),
            ("look", path),
        ])


def attempt(side, name, *arguments):
    try:
        return "done", getattr(side, name)(*arguments)
    except OSError as error:
        return "failed", errno.errorcode[error.errno]


def write_on_a_full_disk(dice, vault, ours, plain):
    """Exactly the bytes that the vault says it took are in the file."""
    slot = dice.choice(list(ours.files))
    with open(vault.root / "ballast", "wb") as ballast:
        free = os.statvfs(vault.root).f_bfree - dice.randrange(4)
        os.posix_fallocate(ballast.fileno(), 0, free * 4096)
        offset, data = dice.size(), dice.data()
        outcome, taken = attempt(ours, "write", slot, offset, data)
        ballast.truncate(0)
    if outcome == "done":
        plain.write(slot, offset, data[:taken])
    else:
        assert taken == "ENOSPC"
    assert ours.read(slot, 0, 4 << 20) == plain.read(slot, 0, 4 << 20)
    return taken != len(data)


@pytest.fixture
def plain(tmp_path):
    """On tmpfs where that takes user.* attributes, since any host has one."""
    mount("tmpfs", tmp_path, "size=512m")
    try:
        os.setxattr(tmp_path, "user.probe", b"")
    except OSError:
        unmount(tmp_path)
        yield Side(tmp_path / "plain")
    else:
        yield Side(tmp_path / "plain")
        unmount(tmp_path)


@pytest.mark.timeout(120 + OPERATIONS // 200)
def test_the_vault_behaves_like_a_plain_directory(plain):
    dice, done, earlier = Dice(SEED), Counter(), None
    with Vault().mount() as vault:
        ours = Side(vault.root / "home")
        for number in range(1, OPERATIONS + 1):
            name, *arguments = dice.operation()
            expected = attempt(plain, name, *arguments)
            assert attempt(ours, name, *arguments) == expected, f"{name}, operation {number}"
            done[name] += expected[0] == "done"
            if number % 100 == 0 and ours.files:
                done["full disk"] += write_on_a_full_disk(dice, vault, ours, plain)
            if number % ROUND != 0:
                continue
            # The kernel caches names, so only a second vault shows what the first one holds.
            now = describe(plain.top)
            assert describe(ours.top) == now, f"after operation {number}"
            if earlier:
                with Vault() as fork:
                    vault.stream_to(fork, earlier[0])
                    assert describe(fork.mount().root / "home") == earlier[1]
                vault.call("checkpoint_delete", {"checkpoint": earlier[0]})
            earlier = vault.call("checkpoint")["id"], now
            ours.prune()
            plain.prune()
        for slot in list(ours.files):
            ours.close(slot)
            plain.close(slot)
    assert min(done.values()) > 0, done
