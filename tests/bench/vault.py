#!/usr/bin/python3
"""Measures the vault beside gocryptfs, or with `scale` up to 10 GiB and 500,000 files. As root."""

import contextlib
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))
from harness import until  # noqa: E402
from harness.vault import Vault, drop_cache, enter_private_namespace, unmount  # noqa: E402

MIB = 1 << 20
DATA = os.urandom(MIB)
ROUNDS = 5


def seconds(action, *arguments):
    start = time.perf_counter()
    action(*arguments)
    return time.perf_counter() - start


def write(file, piece, count, sync_each=False):
    for _ in range(count):
        file.write(piece)
        if sync_each:
            os.fsync(file.fileno())


def read(file):
    file.seek(0)
    while file.read(MIB):
        pass


def create(folder, count):
    folder.mkdir()
    for number in range(count):
        with open(f"{folder}/{number}", "wb", buffering=0) as file:
            file.write(DATA[:1000])


def measure(top, round_number):
    figures = {}
    with open(top / "file", "w+b", buffering=0) as file:
        figures["1 MiB writes, MiB/s"] = 256 / seconds(write, file, DATA, 256)
        drop_cache(file.fileno())
        figures["uncached reads, MiB/s"] = 256 / seconds(read, file)
        figures["4 KiB writes, MiB/s"] = 32 / seconds(write, file, DATA[:4096], 8192)
        drop_cache(file.fileno())
        figures["4 KiB write and fsync, per s"] = 500 / seconds(write, file, DATA[:4096], 500, True)
    (top / "file").unlink()
    figures["1 kB files created, per s"] = 3000 / seconds(create, top / str(round_number), 3000)
    return figures


@contextlib.contextmanager
def gocryptfs():
    enter_private_namespace()
    with tempfile.TemporaryDirectory() as sealed, tempfile.TemporaryDirectory() as plain:
        command = "gocryptfs", "-q", "-extpass", "echo benchmark"
        subprocess.run([*command, "-init", "-scryptn", "10", sealed], check=True)
        with subprocess.Popen([*command, "-fg", "-nosyslog", sealed, plain]):
            until(lambda: os.path.ismount(plain))
            try:
                yield Path(plain)
            finally:
                unmount(Path(plain))


def compare():
    with Vault(quota_mb=2048).mount() as vault, gocryptfs() as baseline:
        rounds = [(measure(vault.root, n), measure(baseline, n)) for n in range(ROUNDS)]
    print(f"| Median of {ROUNDS} | Vault | gocryptfs | Ratio |\n|---|---|---|---|")
    for name in rounds[0][0]:
        ours, theirs = (statistics.median(pair[side][name] for pair in rounds) for side in (0, 1))
        print(f"| {name} | {ours:,.0f} | {theirs:,.0f} | {ours / theirs:.1f} |")


def fill(home, gib, files):
    home.mkdir()
    with open(home / "large", "wb", buffering=0) as file:
        write(file, DATA, gib * 1024 - files * 4096 // MIB)
    for number in range(files // 1000):
        create(home / str(number), 1000)


def scale():
    print("| Data | Files | Filling | Memory | Checkpoint | Stream to a new vault | Destroy |")
    print("|---|---|---|---|---|---|---|")
    for gib, files in (1, 50000), (10, 500000):
        with Vault(quota_mb=11000).mount() as vault, Vault(quota_mb=11000) as fork:
            filling = seconds(fill, vault.root / "home", gib, files)
            status = Path(f"/proc/{vault.pid}/status").read_text()
            memory = int(re.search(r"RssAnon:\s*(\d+)", status)[1]) / 1024
            taking = seconds(vault.call, "checkpoint")
            checkpoint = vault.call("checkpoints")["checkpoints"][0]["id"]
            streaming = seconds(vault.stream_to, fork, checkpoint)
            print(f"| {gib} GiB | {files:,} | {filling:.1f} s | {memory:.0f} MiB "
                  f"| {taking * 1000:.0f} ms | {streaming:.1f} s "
                  f"| {seconds(vault.call, 'destroy') * 1000:.1f} ms |")


if __name__ == "__main__":
    scale() if sys.argv[1:] == ["scale"] else compare()
