"""Checkpoints inside one vault, and their stream to another."""

import mmap
import os
import signal
import socket
import sqlite3
import subprocess
import sys
import tempfile

import pytest

from harness import until
from harness.peer import Refused
from harness.vault import Vault, describe, read_uncached

MIB = 1 << 20


@pytest.fixture
def vault():
    with Vault(quota_mb=32).mount() as mounted:
        mounted.home = mounted.root / "home"
        mounted.home.mkdir()
        yield mounted


@pytest.fixture
def fork():
    with Vault(quota_mb=32) as fresh:
        yield fresh


def flush(top):
    """As the sandbox does for a frozen guest."""
    for path in top.rglob("*"):
        if path.is_file():
            with open(path, "rb") as file:
                os.fsync(file.fileno())


def save(vault):
    with tempfile.TemporaryFile() as file:
        args = {"checkpoint": vault.call("checkpoint")["id"]}
        size = vault.call("export", args, fds=[file.fileno()])["size"]
        return os.pread(file.fileno(), size + 1, 0)


def load(vault, stream):
    with tempfile.TemporaryFile() as file:
        os.pwrite(file.fileno(), stream, 0)
        vault.call("import", fds=[file.fileno()])


def test_a_fork_gets_that_moment_under_a_new_key_and_outlives_its_parent(vault, fork, tmp_path):
    (tmp_path / "removed").touch()
    merged = vault.overlay(tmp_path)
    (merged / "removed").unlink()
    (merged / "folder").mkdir()
    (merged / "folder/file").write_bytes(os.urandom(MIB + 5))
    os.link(merged / "folder/file", merged / "twin")
    (merged / "link").symlink_to("/etc/passwd")
    os.setxattr(merged / "twin", "user.origin", b"\0shop")
    for path in merged / "twin", merged / "folder":
        os.utime(path, ns=(5, 1234567890123456789))
    (vault.root / "tmp").mkdir()
    os.link(vault.home / "twin", vault.root / "tmp/left-behind")
    then, state = describe(merged), os.urandom(MIB + 1)
    for name in "twin", "folder/file":
        then[name]["links"] = 2
    checkpoint = vault.call("checkpoint", blob=state)["id"]
    (merged / "twin").write_bytes(b"later")

    assert vault.stream_to(fork, checkpoint, folders=["home", "absent"]) == state
    assert fork.ciphertext()[:64] not in vault.ciphertext()
    vault.call("destroy")
    assert os.listdir(fork.mount(uid=1234).root) == ["home"]
    merged = fork.overlay(tmp_path)
    assert describe(merged) == then
    for path in merged / "twin", merged / "folder":
        assert (path.stat().st_mtime_ns, path.stat().st_uid) == (1234567890123456789, 1234)


def test_a_checkpoint_shares_blocks_and_counts_against_the_quota(vault):
    path = vault.home / "file"
    path.write_bytes(os.urandom(20 * MIB))
    checkpoint = vault.call("checkpoint")
    assert vault.call("checkpoints") == {"checkpoints": [checkpoint]}
    assert checkpoint["bytes"] == 20 * MIB < vault.call("usage")["bytes"] < 20.1 * MIB
    with pytest.raises(OSError, match="No space left"):
        path.write_bytes(bytes(20 * MIB))
    with pytest.raises(Refused, match="disk_full"):
        vault.call("checkpoint", blob=bytes(8192))

    vault.call("checkpoint_delete", {"checkpoint": checkpoint["id"]})
    path.write_bytes(bytes(20 * MIB))
    assert vault.call("usage")["bytes"] == 20 * MIB
    assert vault.call("checkpoints") == {"checkpoints": []}
    for op in "export", "checkpoint_delete":
        with pytest.raises(Refused, match="unknown_checkpoint"):
            vault.call(op, {"checkpoint": checkpoint["id"]})


def test_the_number_of_checkpoints_has_a_limit(vault):
    assert len({vault.call("checkpoint")["id"] for _ in range(100)}) == 100
    with pytest.raises(Refused, match="at most 100 checkpoints"):
        vault.call("checkpoint")


def test_fsync_from_outside_brings_in_pages_that_are_still_mapped(vault, fork):
    data = os.urandom(MIB)
    with open(vault.home / "mapped", "w+b") as file:
        file.truncate(MIB)
        with mmap.mmap(file.fileno(), MIB) as view:
            view[:] = data
            flush(vault.home)
            checkpoint = vault.call("checkpoint")["id"]
    vault.stream_to(fork, checkpoint)
    assert (fork.mount().root / "home/mapped").read_bytes() == data


BANK = """
import sqlite3, sys
bank = sqlite3.connect(sys.argv[1], isolation_level=None)
bank.executescript('''pragma journal_mode = wal; pragma wal_autocheckpoint = 20;
    create table account (balance, padding); insert into account values (100, ''), (0, '')''')
print(flush=True)
while True:
    bank.executescript('''begin;
        update account set balance = balance - 1, padding = randomblob(9000) where rowid = 1;
        update account set balance = balance + 1, padding = randomblob(9000) where rowid = 2;
        commit''')
"""


def test_a_database_that_was_being_written_recovers_whole(vault):
    checkpoints = []
    command = sys.executable, "-c", BANK, vault.home / "bank.db"
    with subprocess.Popen(command, stdout=subprocess.PIPE) as writer:
        try:
            writer.stdout.readline()
            for _ in range(5):
                before = (vault.home / "bank.db").stat().st_mtime_ns
                until(lambda: (vault.home / "bank.db").stat().st_mtime_ns != before)
                writer.send_signal(signal.SIGSTOP)
                os.waitpid(writer.pid, os.WUNTRACED)
                flush(vault.home)
                checkpoints.append(vault.call("checkpoint")["id"])
                writer.send_signal(signal.SIGCONT)
        finally:
            writer.kill()
    moved = []
    for checkpoint in checkpoints:
        with Vault() as fork:
            vault.stream_to(fork, checkpoint)
            bank = sqlite3.connect(fork.mount().root / "home/bank.db")
            assert bank.execute("pragma integrity_check").fetchall() == [("ok",)]
            (one,), (other,) = bank.execute("select balance from account")
            bank.close()
        assert one + other == 100
        moved.append(other)
    assert moved == sorted(moved) and moved[0] < moved[-1]


def test_a_stalled_export_holds_up_nothing_and_survives_the_checkpoints_deletion(vault, fork):
    data = os.urandom(8 * MIB)
    (vault.home / "file").write_bytes(data)
    args = {"checkpoint": vault.call("checkpoint")["id"]}
    source, sink = socket.socketpair()
    with source, sink:
        export = vault.peer.begin("export", args, fds=[source.fileno()])
        vault.call("checkpoint_delete", args)
        (vault.home / "file").write_bytes(b"changed")
        assert read_uncached(vault.home / "file") == b"changed"
        load = fork.peer.begin("import", fds=[sink.fileno()])
    vault.peer.finish(export)
    fork.peer.finish(load)
    assert (fork.mount().root / "home/file").read_bytes() == data
    assert vault.call("usage")["bytes"] == 4096


@pytest.mark.parametrize("ending", ["cancelled", "stream_broken"])
def test_an_export_that_is_abandoned_says_so_and_frees_its_blocks(vault, ending):
    (vault.home / "file").write_bytes(bytes(8 * MIB))
    args = {"checkpoint": vault.call("checkpoint")["id"]}
    source, sink = socket.socketpair()
    with source, sink:
        export = vault.peer.begin("export", args, fds=[source.fileno()])
        vault.call("checkpoint_delete", args)
        (vault.home / "file").write_bytes(b"")
        vault.peer.send({"cancel": export[0]}) if ending == "cancelled" else sink.close()
        with pytest.raises(Refused, match=ending):
            vault.peer.finish(export)
    assert vault.call("usage")["bytes"] == 0


def test_an_altered_block_fails_the_export(vault):
    (vault.home / "file").write_bytes(b"x" * 4096)
    os.pwrite(vault.backing.fileno(), bytes(4096), 0)
    with pytest.raises(Refused, match="altered or lost"):
        save(vault)


@pytest.mark.parametrize("damage, reason", [
    (lambda stream: stream[:-1], "cut short"),
    (lambda stream: stream.replace(b"12345678", b"../../xx"), "holds a slash"),
])
def test_a_damaged_stream_is_refused_and_nothing_can_be_mounted(vault, fork, damage, reason):
    (vault.home / "12345678").write_text("contents")
    with pytest.raises(Refused, match=reason):
        load(fork, damage(save(vault)))
    with pytest.raises(Refused, match="part of an import"):
        fork.call("mount", {"uid": 0, "gid": 0})


def test_a_mounted_vault_takes_no_import(vault):
    with pytest.raises(Refused, match="only while it is new"):
        load(vault, save(vault))
