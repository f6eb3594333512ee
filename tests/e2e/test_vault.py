"""The vault as a disk: what reaches the host, its limits, and real programs through an overlay."""

import errno
import os
import shutil
import socket
import sqlite3
import subprocess

import pytest

from harness import ROOT, until
from harness.peer import Refused
from harness.vault import Vault, mount, read_uncached, unmount

MIB = 1 << 20


@pytest.fixture
def vault():
    with Vault(quota_mb=16).mount() as mounted:
        yield mounted


@pytest.fixture
def home(tmp_path):
    """An overlay, as a guest has."""
    (tmp_path / "base/folder").mkdir(parents=True)
    for name in "base/edited", "base/removed", "base/moved", "base/folder/inner":
        (tmp_path / name).write_text("base")
    with Vault(quota_mb=512).mount() as mounted:
        mounted.path = mounted.overlay(tmp_path / "base")
        yield mounted


def run(folder, *command):
    done = subprocess.run(command, cwd=folder, text=True, stdout=subprocess.PIPE,
                          stderr=subprocess.STDOUT)
    assert done.returncode == 0, done.stdout
    return done.stdout


def error_of(action, *arguments):
    with pytest.raises(OSError) as caught:
        action(*arguments)
    return caught.value.errno


def count_until_full(action):
    for number in range(100000):
        try:
            action(number)
        except OSError as error:
            assert error.errno == errno.ENOSPC
            return number
    pytest.fail("no limit was reached")


def test_contents_and_names_never_reach_the_backing_file(vault):
    canary = b"canary-5b1f0c9e77"
    path = vault.root / canary.decode()
    path.write_bytes(canary * 10000)
    os.setxattr(path, "user.note", canary)
    (vault.root / "link").symlink_to(canary.decode())
    vault.call("checkpoint", blob=canary * 100)
    assert read_uncached(path) == canary * 10000
    assert len(vault.ciphertext()) >= len(canary) * 10100
    assert canary not in vault.ciphertext()

    os.pwrite(vault.backing.fileno(), canary, 5000)
    assert canary in vault.ciphertext(), "the control: this search can find a canary"


def test_an_altered_block_gives_eio_and_spares_other_files(vault):
    (vault.root / "first").write_bytes(b"1" * 4096)
    (vault.root / "second").write_bytes(b"2" * 4096)
    os.pwrite(vault.backing.fileno(), bytes([vault.ciphertext()[7] ^ 1]), 7)
    assert error_of(read_uncached, vault.root / "first") == errno.EIO
    assert read_uncached(vault.root / "second") == b"2" * 4096


def test_a_full_quota_fails_the_write_itself_and_loses_nothing(vault):
    data = os.urandom(20 * MIB)
    with open(vault.root / "big", "wb", buffering=0) as file:
        assert file.write(data) == 16 * MIB
        assert error_of(file.write, b"x") == errno.ENOSPC
        assert os.pwrite(file.fileno(), data[:5000], 0) == 5000
    assert os.statvfs(vault.root).f_bavail == 0
    assert vault.call("usage") == {"bytes": 16 * MIB, "inodes": 2}
    assert read_uncached(vault.root / "big") == data[:16 * MIB]


@pytest.fixture
def one_processor(vault):
    """There a request most often overtakes the kernel's news that a file is gone."""
    usual = os.sched_getaffinity(0)
    for pid in 0, vault.pid:
        os.sched_setaffinity(pid, {min(usual)})
    yield
    os.sched_setaffinity(0, usual)


def test_the_room_of_a_removed_file_is_free_at_once(vault, one_processor):
    with open(vault.root / "next", "wb", buffering=0) as file:
        for _ in range(500):
            with open(vault.root / "big", "wb") as big:
                os.posix_fallocate(big.fileno(), 0, 16 * MIB)
            (vault.root / "big").unlink()
            assert os.pwrite(file.fileno(), b"x", 0) == 1
            file.truncate(0)


def test_an_unlinked_file_lives_until_it_is_closed(vault):
    with open(vault.root / "gone", "w+b", buffering=0) as file:
        (vault.root / "gone").unlink()
        file.write(b"x" * MIB)
        assert read_uncached(f"/proc/thread-self/fd/{file.fileno()}") == b"x" * MIB
        assert vault.call("usage") == {"bytes": MIB, "inodes": 2}
    until(lambda: vault.call("usage") == {"bytes": 0, "inodes": 1})


def test_holes_are_free_and_reserved_room_is_kept(vault):
    with open(vault.root / "sparse", "w+b", buffering=0) as file:
        os.pwrite(file.fileno(), b"end", 1 << 50)
        assert os.fstat(file.fileno()).st_blocks == 8
        os.posix_fallocate(file.fileno(), 0, 8 * MIB)
        assert error_of(os.posix_fallocate, file.fileno(), 0, 1 << 49) == errno.ENOSPC
        assert error_of((vault.root / "other").write_bytes, bytes(9 * MIB)) == errno.ENOSPC
        assert file.write(b"r" * 8 * MIB) == 8 * MIB


def test_names_and_attributes_have_quotas_of_their_own(vault):
    file = vault.root / "file"
    file.touch()
    assert count_until_full(lambda n: os.setxattr(file, f"user.{n}", bytes(65536))) == 15
    assert count_until_full(lambda n: os.setxattr(file, f"user.e{n}", b"")) == 255 - 15
    links = count_until_full(lambda n: (vault.root / f"s{n}").symlink_to("x" * 4000))
    assert 0 < links < 16
    assert count_until_full(lambda n: os.link(file, vault.root / str(n))) == 4096 - 2 - links
    assert error_of((vault.root / "folder").mkdir) == errno.ENOSPC
    (vault.root / "0").unlink()
    (vault.root / "folder").mkdir()


def test_devices_foreign_attributes_and_long_names_are_refused(vault):
    assert error_of(os.mknod, vault.root / "null", 0o20600, os.makedev(1, 3)) == errno.EPERM
    assert error_of(os.setxattr, vault.root, "trusted.x", b"") == errno.EOPNOTSUPP
    assert error_of((vault.root / ("n" * 256)).touch) == errno.ENAMETOOLONG
    (vault.root / ("n" * 255)).touch()


def test_a_write_updates_the_time_and_drops_set_id_bits(vault):
    path = vault.root / "program"
    path.touch()
    path.chmod(0o6755)
    os.utime(path, ns=(1, 2))
    assert (path.stat().st_mtime_ns, path.stat().st_mode) == (2, 0o106755)
    with open(path, "ab") as file:
        file.write(b"x")
    assert path.stat().st_mtime > 1e9
    assert path.stat().st_mode == 0o100755


def test_a_listing_gives_each_name_once_while_others_come_and_go(vault):
    names = [f"file-{number:04}-{'x' * 80}" for number in range(1500)]
    for name in names:
        (vault.root / name).touch()
    seen = []
    for entry in os.scandir(vault.root):
        if entry.name.startswith("file"):
            assert entry.is_file()
            seen.append(entry.name)
            os.rename(entry.path, vault.root / f"a-{len(seen)}")
    assert sorted(seen) == names


def test_a_full_host_disk_loses_nothing(tmp_path):
    mount("tmpfs", tmp_path, "size=2m")
    with Vault(disk=tmp_path).mount() as vault:
        path, data = vault.root / "file", os.urandom(MIB)
        path.write_bytes(data)
        (tmp_path / "ballast").write_bytes(bytes(MIB - 8192))
        with open(path, "r+b", buffering=0) as file:
            assert error_of(file.write, b"new" * 20000) == errno.ENOSPC
            assert read_uncached(path) == data
            with pytest.raises(Refused, match="host_disk_full"):
                vault.call("checkpoint", blob=data)
            (tmp_path / "ballast").unlink()
            assert file.write(b"new" * 20000) == 60000
    unmount(tmp_path)


def test_destroy_answers_under_load_and_ends_every_writer(vault):
    loop = "while dd if=/dev/zero of=$0 bs=1M count=3 conv=notrunc status=none; do :; done"
    writers = [subprocess.Popen(["sh", "-c", loop, vault.root / str(number)],
                                stderr=subprocess.DEVNULL) for number in range(4)]
    until(lambda: vault.call("usage")["bytes"] == 12 * MIB)
    vault.call("destroy")
    assert vault.peer.process.wait(30) == 0
    for writer in writers:
        writer.wait(30)
    assert error_of(os.statvfs, vault.root) == errno.ENOTCONN


def test_the_vault_is_confined_and_is_never_mounted_twice(vault):
    with open(f"/proc/{vault.pid}/status") as file:
        status = file.read()
    assert "Seccomp:\t2" in status and "NoNewPrivs:\t1" in status
    with pytest.raises(Refused, match="never mounted twice"):
        vault.call("mount", {"uid": 0, "gid": 0})


def test_an_overlay_copies_up_and_whites_out_and_changes_lists_it(home, tmp_path):
    with open(home.path / "edited", "a") as file:
        file.write(" and more")
    (home.path / "removed").unlink()
    (home.path / "moved").rename(home.path / "here")
    shutil.rmtree(home.path / "folder")
    (home.path / "folder").mkdir()
    (home.path / os.fsdecode(b"folder/bad-\xff")).symlink_to("/")
    assert sorted(os.listdir(home.path)) == ["edited", "folder", "here"]
    assert len(os.listdir(home.path / "folder")) == 1
    assert (tmp_path / "base/edited").read_text() == "base"

    def changes(**options):
        reply = home.call("changes", {"folders": {"home": "~/", "absent": ""}, **options})
        return [tuple(file.values()) for file in reply["files"]], reply["total"]

    assert changes() == ([
        ("~/edited", "file", 13), ("~/folder", "deleted", 0), ("~/folder/bad-\ufffd", "link", 0),
        ("~/here", "file", 4), ("~/moved", "deleted", 0), ("~/removed", "deleted", 0)], 6)
    assert changes() == ([], 0)

    before = (home.path / "here").stat()
    (home.path / "here").write_text("BASE")
    os.utime(home.path / "here", ns=(before.st_atime_ns, before.st_mtime_ns))
    (home.path / "folder").rename(home.path / "other")
    (home.path / "edited").unlink()
    assert changes() == ([
        ("~/edited", "deleted", 0), ("~/folder", "deleted", 0),
        ("~/folder/bad-\ufffd", "deleted", 0), ("~/here", "file", 4),
        ("~/other/bad-\ufffd", "link", 0)], 5)
    for name in "other/a", "b", "c":
        (home.path / name).touch()
    assert changes(limit=2) == ([("~/b", "file", 0), ("~/c", "file", 0)], 3)


def test_unix_sockets_work_through_an_overlay(home):
    with socket.socket(socket.AF_UNIX) as server, socket.socket(socket.AF_UNIX) as client:
        server.bind(bytes(home.path / "socket"))
        server.listen()
        client.connect(bytes(home.path / "socket"))
        with server.accept()[0] as accepted:
            client.send(b"hello")
            assert accepted.recv(5) == b"hello"


def test_fio_verifies_what_it_wrote(home):
    output = run(home.path, "fio", "--size=6m", "--verify=crc32c", "--verify_fatal=1",
                 "--name=ragged", "--rw=randwrite", "--bsrange=512-96k", "--bs_unaligned",
                 "--name=mapped", "--rw=randwrite", "--bs=4k", "--ioengine=mmap",
                 "--name=direct", "--rw=write", "--bs=2m", "--direct=1")
    assert output.count("err= 0") == 3


@pytest.mark.parametrize("stressor", [
    "chmod", "copy-file", "dentry", "dir", "fallocate", "fcntl", "filename", "fpunch", "hdd",
    "lockf", "msync", "rename", "seek", "utime", "xattr"])
def test_stress_ng_finds_no_fault(home, stressor):
    sizes = {"copy-file": "--copy-file-bytes=128m", "fallocate": "--fallocate-bytes=4m",
             "hdd": "--hdd-bytes=4m", "msync": "--msync-bytes=1m",
             "dentry": "--dentries=200", "dir": "--dir-dirs=200", "seek": "--seek-size=4m"}
    seconds = os.environ.get("MAYFLY_STRESS_SECONDS")
    length = [f"--timeout={seconds}"] if seconds else ["--timeout=1", f"--{stressor}-ops=100"]
    output = run(home.path, "stress-ng", f"--{stressor}=1", "--verify", *length,
                 sizes.get(stressor, "--keep-name"))
    assert " successful run" in output and "skip" not in output and "aborted" not in output


def test_sqlite_keeps_a_write_ahead_log_between_processes(home):
    path = home.path / "shop.db"
    run(home.path, "sqlite3", path, "pragma journal_mode = wal; create table t (writer, blob)")
    script = ".timeout 60000\n" + "insert into t values (0, randomblob(3000));\n" * 300
    with subprocess.Popen(["sqlite3", "-bail", path], stdin=subprocess.PIPE, text=True) as other:
        database = sqlite3.connect(path, timeout=60, isolation_level=None)
        other.stdin.write(script)
        other.stdin.flush()
        for _ in range(300):
            database.execute("insert into t values (1, randomblob(3000))")
    database.close()
    read_uncached(path)
    assert run(home.path, "sqlite3", path,
               "pragma integrity_check; select count(*), sum(writer) from t") == "ok\n600|300\n"


def test_git_clones_and_checks_a_repository(home):
    origin = home.path / "origin"
    shutil.copytree(ROOT / "keys", origin)
    git = "git", "-c", "user.name=test", "-c", "user.email=test@example.com"
    for command in ("init", "-q"), ("add", "."), ("commit", "-qm", "first"), ("gc", "-q"):
        run(origin, *git, *command)
    run(home.path, *git, "clone", "-q", "--no-local", "origin", "clone")
    for pack in home.path.glob("clone/.git/objects/pack/*"):
        read_uncached(pack)
    assert run(home.path / "clone", *git, "fsck", "--full", "--strict") == ""
    run(home.path, "diff", "-r", "--exclude=.git", ROOT / "keys", "clone")
