"""The rows about the vault, straight on its mount."""

import contextlib
import os
import re
import subprocess
import tempfile
from collections.abc import Iterator
from functools import partial
from io import FileIO
from pathlib import Path

from figures import Figure, Target, timed
from harness import until
from harness.vault import Vault, drop_cache, unmount
from product import Bench

MIB = 1 << 20
DATA = os.urandom(MIB)
ROUNDS = 5
WORKS = [
    ("Vault, 1 MiB writes", "MiB/s", 1.5),
    ("Vault, reads past the page cache", "MiB/s", 1),
    ("Vault, 4 KiB writes", "MiB/s", 1.5),
    ("Vault, 4 KiB write and `fsync`", "a second", 3),
    ("Vault, 1 kB files created", "a second", 1),
]


def write(file: FileIO, piece: bytes, count: int, sync_each: bool = False) -> None:
    for _ in range(count):
        file.write(piece)
        if sync_each:
            os.fsync(file.fileno())


def read(file: FileIO) -> None:
    file.seek(0)
    while file.read(MIB):
        pass


def create(folder: Path, count: int) -> None:
    folder.mkdir()
    for number in range(count):
        with open(f"{folder}/{number}", "wb", buffering=0) as file:
            file.write(DATA[:1000])


def measure(top: Path, round_number: int) -> list[float]:
    """One rate for each of WORKS."""
    with open(top / "file", "w+b", buffering=0) as file:
        per_ms = [128 / timed(partial(write, file, DATA, 128))]
        drop_cache(file.fileno())
        per_ms.append(128 / timed(partial(read, file)))
        per_ms.append(16 / timed(partial(write, file, DATA[:4096], 4096)))
        drop_cache(file.fileno())
        per_ms.append(300 / timed(partial(write, file, DATA[:4096], 300, True)))
    (top / "file").unlink()
    per_ms.append(2000 / timed(partial(create, top / str(round_number), 2000)))
    return [rate * 1000 for rate in per_ms]


@contextlib.contextmanager
def gocryptfs() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as sealed, tempfile.TemporaryDirectory() as plain:
        command = "gocryptfs", "-q", "-extpass", "echo benchmark"
        subprocess.run([*command, "-init", "-scryptn", "10", sealed], check=True)
        with subprocess.Popen([*command, "-fg", "-nosyslog", sealed, plain]):
            until(lambda: os.path.ismount(plain))
            try:
                yield Path(plain)
            finally:
                unmount(Path(plain))


def vault(bench: Bench) -> Iterator[Figure]:
    """Writes, reads, fsync and creates, beside gocryptfs"""
    with Vault(quota_mb=2048).mount() as ours, gocryptfs() as baseline:
        rounds = [(measure(ours.root, n), measure(baseline, n)) for n in range(bench.many(ROUNDS))]
    for i, (work, unit, bound) in enumerate(WORKS):
        mayfly, theirs = ([pair[side][i] for pair in rounds] for side in (0, 1))
        yield Figure(work, mayfly, "gocryptfs", theirs, Target("more", bound), unit)


def fill(home: Path, gib: int, files: int) -> None:
    home.mkdir()
    with open(home / "large", "wb", buffering=0) as file:
        write(file, DATA, gib * 1024 - files * 4096 // MIB)
    for number in range(files // 1000):
        create(home / str(number), 1000)


def scale(bench: Bench) -> Iterator[Figure]:
    """The vault at up to 10 GiB in 500,000 files. It needs 21 GiB of disk, and runs only by name"""
    for gib, files in (1, 50000), (10, 500000):
        data = f"{gib} GiB in {files:,} files"
        with Vault(quota_mb=11000).mount() as ours, Vault(quota_mb=11000) as fork:
            yield Figure(f"Filling, {data}", [timed(partial(fill, ours.root / "home", gib, files))])
            kib = re.findall(r"RssAnon:\s*(\d+)", Path(f"/proc/{ours.pid}/status").read_text())[0]
            yield Figure(f"Memory, {data}", [int(kib) / 1024], unit="MiB")
            yield Figure(f"Checkpoint, {data}", [timed(partial(ours.call, "checkpoint"))])
            taken = ours.call("checkpoints")["checkpoints"][0]["id"]
            yield Figure(f"Stream, {data}", [timed(partial(ours.stream_to, fork, taken))])
            yield Figure(f"Destroy, {data}", [timed(partial(ours.call, "destroy"))])
