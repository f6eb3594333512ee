"""The `files` grant, granted folders, their differences, and --base."""

import hashlib
import io
import os
import shutil
import socket
import subprocess
import tarfile
import tempfile
from pathlib import Path
from urllib.parse import quote

import pytest

from harness import until
from harness.daemon import Daemon, Session
from harness.guest import PLAIN, daemon_of, give, python, run, shell

TREE = {"same.txt": "same\n", "edit.txt": "one\ntwo\n", "gone.txt": "gone\n", "empty": "",
        "tool": "true\n", "old/deep/file": "deep\n", "redone/kept": "kept\n", "redone/lost": "x\n"}


def plant(folder):
    for name, text in TREE.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    (folder / "link").symlink_to("same.txt")
    folder.chmod(0o700)


def contents(folder):
    return {str(path.relative_to(folder)):
            os.readlink(path) if path.is_symlink() else (path.read_text(), os.access(path, os.X_OK))
            for path in folder.rglob("*") if path.is_symlink() or path.is_file()}


@pytest.fixture(scope="module", params=["root", "user"])
def session(request):
    with tempfile.TemporaryDirectory() as name:
        host = Path(name)
        host.chmod(0o755)
        for folder in "base", "read", "copy", "write":
            plant(host / folder)
        with daemon_of(request.param, "--base", host / "base") as daemon:
            give(host, daemon.uid)
            folders = [{"host": f"{host}/read"},
                       {"host": f"{host}/copy", "guest": "work/my copy", "mode": "copy"},
                       {"host": f"{host}/write", "guest": "write", "mode": "write"}]
            with daemon.open(grants=["exec", "files"], folders=folders, disk_mb=32,
                             **PLAIN) as opened:
                opened.host = host
                yield opened


def get(session, path):
    return session.request("GET", f"/files/{quote(path)}")


def put(session, path, data):
    return session.request("PUT", f"/files/{quote(path)}", data)


def test_a_file_goes_in_and_comes_out_unchanged(session):
    data, path = os.urandom(3_000_001), "new/folder/résumé 1.bin"
    digest = hashlib.sha256(data).hexdigest()
    assert put(session, path, data).ok().json == {"size": len(data), "sha256": digest}
    assert run(session, "sha256sum", path)["stdout"].startswith(digest)
    assert get(session, path).ok().body == data
    [entry] = get(session, "new/folder").ok().json["entries"]
    assert (entry["name"], entry["type"], entry["size"]) == ("résumé 1.bin", "file", len(data))
    put(session, path, b"").ok()
    assert get(session, path).ok().body == b""
    assert get(session, "new/missing").status == 404
    assert put(session, "new", b"x").error == (400, "not_a_file")


def test_no_link_or_dots_lead_out_of_home(session):
    shell(session, "ln -s /run/browser/profile far; ln -s ../../etc up; ln -s /etc/passwd out;"
                   "ln -s same.txt near")
    for path in "far", "up/passwd", "out", "Downloads/../../../etc/passwd":
        assert get(session, path).status == 400, path
    for path in "far/planted", "up/planted", "../planted":
        assert put(session, path, b"x").status == 400, path
    assert get(session, "near").ok().body == b"same\n"
    put(session, "out", b"mine").ok()
    assert shell(session, "test ! -L out; cat out") == "mine"


def test_a_fifo_is_refused_and_blocks_nothing(session):
    shell(session, "mkfifo fifo")
    assert get(session, "fifo").error == (400, "not_a_file")
    assert put(session, "fifo/below", b"x").status == 404


def test_an_upload_that_breaks_off_or_does_not_fit_leaves_the_old_file(session):
    put(session, "safe/file", b"old").ok()
    connection = session.send("PUT", "/files/safe/file", b"x" * 500_000,
                              headers={"Content-Length": "900000"})
    until(lambda: "upload" in shell(session, "ls -A safe"))
    connection.close()
    until(lambda: shell(session, "ls -A safe") == "file\n")
    assert put(session, "safe/file", bytes(40 << 20)).error == (413, "disk_full")
    assert shell(session, "ls -A safe; cat safe/file") == "file\nold"


def test_the_base_seeds_home_and_stays_as_it_was(session):
    before = contents(session.host / "base")
    assert shell(session, "echo three >> edit.txt; rm -r old; cat edit.txt") == "one\ntwo\nthree\n"
    assert contents(session.host / "base") == before


def test_a_read_folder_cannot_be_changed(session):
    assert shell(session, "cat read/old/deep/file") == "deep\n"
    assert "Read-only" in run(session, "touch", "read/same.txt")["stderr"]
    assert put(session, "read/new", b"x").error == (403, "read_only")


@pytest.mark.parametrize("mode", ["read", "copy", "write"])
def test_only_a_write_folder_grants_its_sockets_and_fifos(session, mode):
    folder = session.host / f"talk-{mode}"
    (folder / "run").mkdir(parents=True)
    os.mkfifo(folder / "run/fifo")
    with socket.socket(socket.AF_UNIX) as server, \
            open(os.open(folder / "run/fifo", os.O_RDONLY | os.O_NONBLOCK)):
        server.bind(str(folder / "run/socket"))
        server.listen()
        give(folder, session.daemon.uid)
        with session.daemon.open(grants=["exec"], **PLAIN, folders=[
                {"host": str(folder), "guest": "talk", "mode": mode}]) as guest:
            for attempt in ["socket.socket(socket.AF_UNIX).connect('talk/run/socket')",
                            "os.open('talk/run/fifo', os.O_WRONLY | os.O_NONBLOCK)"]:
                done = run(guest, "python3", "-c", f"import os, socket; {attempt}")
                assert (done["exit_code"] == 0) == (mode == "write"), done


def test_a_write_folder_gets_files_of_its_owner_but_no_set_id_program(session):
    shell(session, "echo made > write/made; cp /bin/true write/true")
    put(session, "write/sent", b"sent").ok()
    for mode in "u+s", "g+s":
        assert "not permitted" in run(session, "chmod", mode, "write/true")["stderr"]
    for name in "made", "sent":
        assert (session.host / "write" / name).read_text().strip() == name
        assert (session.host / "write" / name).stat().st_uid == session.daemon.uid


def test_a_copy_leaves_the_host_alone_and_its_patch_and_tar_reproduce_it(session, tmp_path):
    original = contents(session.host / "copy")
    assert session.request("GET", "/diff").ok().json["changes"] == []
    shell(session, """cd 'work/my copy'; touch same.txt; printf 'one\\n2' > edit.txt; chmod +x tool
        rm -r gone.txt empty old redone; mkdir redone; echo kept > redone/kept; touch blank
        ln -sf /etc/passwd link; echo new > 'é "new".txt'; mkfifo fifo""")
    assert contents(session.host / "copy") == original

    changes = session.request("GET", "/diff?folder=work/my%20copy").ok().json["changes"]
    assert [(change["path"], change["change"]) for change in changes] == [
        ("blank", "added"), ("edit.txt", "modified"), ("empty", "deleted"), ("gone.txt", "deleted"),
        ("link", "modified"), ("old/deep/file", "deleted"), ("redone/lost", "deleted"),
        ("tool", "modified"), ('é "new".txt', "added")]

    expected = {"same.txt": ("same\n", False), "edit.txt": ("one\n2", False), "blank": ("", False),
                "tool": ("true\n", True), "redone/kept": ("kept\n", False), "link": "/etc/passwd",
                'é "new".txt': ("new\n", False)}
    patch = session.request("GET", "/diff?format=patch").ok().body
    for tool in ["git", "apply"], ["patch", "-p1", "--batch"]:
        applied = shutil.copytree(session.host / "copy", tmp_path / tool[0], symlinks=True)
        subprocess.run(tool, input=patch, cwd=applied, check=True)
        assert contents(applied) == expected

    packed = io.BytesIO(session.request("GET", "/diff?format=tar").ok().body)
    with tarfile.open(fileobj=packed) as tar:
        assert tar.getnames() == [c["path"] for c in changes if c["change"] != "deleted"]
        assert tar.extractfile("edit.txt").read() == b"one\n2"
        assert tar.getmember("link").linkname == "/etc/passwd"
    assert "work/my copy" in session.request("GET", "/diff?folder=write").message


def test_bad_folders_are_refused_with_the_reason(session):
    daemon, good = session.daemon, str(session.host / "read")
    (session.host / "alias").symlink_to(daemon.state)
    for folders, reason in [
            ([{"host": str(daemon.state.parent)}], "state directory"),
            ([{"host": str(session.host / "alias")}], "state directory"),
            ([{"host": "relative"}], "absolute"), ([{"host": good + "/missing"}], "cannot find"),
            ([{"host": good + "/tool"}], "not a folder"), ([{"host": "/proc/sys"}], "kernel"),
            ([{"host": good, "guest": "../x"}], "home"), ([{"host": good, "mode": "cpy"}], "copy"),
            ([{"host": good}, {"host": good, "guest": "read/in"}], "overlaps")]:
        reply = daemon.request("POST", "/v1/sessions", {"folders": folders})
        assert reply.status == 400 and reason in reply.message, folders


def test_a_fork_and_a_reset_carry_a_copy_and_its_differences(session):
    folders = [{"host": f"{session.host}/copy", "guest": "project", "mode": "copy"}]

    def changed(which):
        return [change["path"] for change in which.request("GET", "/diff").ok().json["changes"]]

    with session.daemon.open(grants=["exec", "files"], folders=folders, **PLAIN) as first:
        shell(first, "cd project; echo more >> edit.txt; rm gone.txt")
        checkpoint = first.request("POST", "/checkpoints", {}, role="owner").ok().json["id"]
        shell(first, "touch project/later")
        forked = first.request("POST", "/fork", {"checkpoint": checkpoint}, role="owner").ok().json
        with Session(session.daemon, forked) as second:
            assert changed(second) == ["edit.txt", "gone.txt"]
        first.request("POST", "/reset", {"checkpoint": checkpoint}, role="owner").ok()
        assert changed(first) == ["edit.txt", "gone.txt"]
        first.request("POST", "/reset", {}, role="owner").ok()
        assert changed(first) == []


def test_the_log_counts_and_names_what_changed_in_home_and_in_a_copy(session):
    def logged(line):
        count = len(opened.events("changes"))
        shell(opened, line)
        events = opened.events("changes")[count:]
        return (sum(event["total"] for event in events),
                {file["path"]: file["kind"] for event in events for file in event["files"]})

    folders = [{"host": f"{session.host}/copy", "guest": "my/p", "mode": "copy"}]
    with session.daemon.open(grants=["exec"], folders=folders, **PLAIN) as opened:
        total, named = logged("mkdir many; cd many; seq 2500 | xargs touch")
        assert total == 2500 and len(named) >= 1000
        for word in "one", "two":
            assert logged(f"echo {word} | tee many/2499 my/p/old/deep/file")[1] == {
                "many/2499": "file", "my/p/old/deep/file": "file"}
        assert logged("rm -r my/p/redone; mkdir my/p/redone")[1]["my/p/redone"] == "deleted"
        assert logged("cat many/* my/p/same.txt") == (0, {})
        opened.request("POST", "/checkpoints", {"name": "a"}, role="owner").ok()
        assert logged("rm -r many")[0] == 2500
        count = len(opened.events("changes"))
        opened.request("POST", "/reset", {"checkpoint": "a"}, role="owner").ok()
        assert len(opened.events("changes")) == count
        assert logged("rm many/7") == (1, {"many/7": "deleted"})


@pytest.fixture
def project(session):
    """A session with a copy of a git project of 2,000 files, in `p`."""
    top = session.host / "project"
    for number in range(2000):
        path = top / f"src/m{number % 40}/d{number % 7}/f{number}.c"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"{number}\n" * 100)
    (top / "src/link").symlink_to("m0")
    for name in "a", "b", "c", "d", "large":
        plant(top / name)
    (top / "large/old/deep/blob").write_bytes(bytes(80 << 20))
    (top / "a/old").chmod(0o555)
    os.setxattr(top / "a/old/deep", "user.note", b"kept")
    subprocess.run("git init -q; git add src", shell=True, cwd=top, check=True)
    give(top, session.daemon.uid)
    with session.daemon.open(grants=["exec", "files"], disk_mb=72, **PLAIN,
                             folders=[{"host": str(top), "guest": "p", "mode": "copy"}]) as opened:
        yield opened
    assert (top / "src/m0").is_dir() and not (top / "lib").exists()
    shutil.rmtree(top)


def test_directories_of_a_copy_and_of_the_base_can_be_renamed(project):
    def listing(folder):
        return shell(project, f"cd {folder}; find . -printf '%p %y %m %T@ %l\\n' | sort; "
                              "find . -type f | sort | xargs cat | sha256sum")

    source, small = listing("p/src"), listing("p/a")
    shell(project, "cd p; git mv src lib; test ! -e src")
    assert listing("p/lib") == source
    assert shell(project, "cd p; git diff --stat; git ls-files lib | wc -l") == "2001\n"

    run(project, "sh", "-c", "kill -9 -1", stop_others=True)
    assert python(project, """import ctypes, json, os
os.symlink('/home/guest/p/b', 'far')
os.rename('p/a/', 'p/b/../moved')
os.rename('far/old', '/home/guest/p/b/new')
os.rename('old', 'older', src_dir_fd=os.open('p/c', 0), dst_dir_fd=os.open('p/b', 0))
assert ctypes.CDLL(None).renameat2(-100, b'p/d/old', -100, b'p/d/redone', 2) == 0  # an exchange
os.rename('old', 'from the base'), os.rename('Downloads', 'Fetched')
print(json.dumps([os.getxattr('p/moved/old/deep', 'user.note').decode(), os.listdir('p/d/redone'),
                  sorted(os.listdir('p/d/old')), os.listdir('from the base/deep'),
                  os.listdir('p/b/new'), os.listdir('p/b/older')]))""") == [
        "kept", ["deep"], ["kept", "lost"], ["file"], ["deep"], ["deep"]]
    assert listing("p/moved") == small
    changes = {change["path"]: change["change"]
               for change in project.request("GET", "/diff").ok().json["changes"]}
    assert (changes["a/tool"], changes["moved/tool"]) == ("deleted", "added")

    large, free = listing("p/large"), shell(project, "df --output=avail .")
    refused = run(project, "python3", "-c", "import os; os.rename('p/large', 'p/huge')")
    assert "No space left" in refused["stderr"]
    assert (listing("p/large"), shell(project, "df --output=avail .")) == (large, free)
    assert shell(project, "ls -A p") == ".git\nb\nc\nd\nlarge\nlib\nmoved\n"


def test_a_rename_that_fails_half_way_loses_nothing(session):
    """The guest cannot copy up a file that belongs to a stranger."""
    top = session.host / "mixed"
    plant(top / "a")
    give(top, session.daemon.uid)
    os.chown(top / "a/redone/lost", 4711, 4711)
    with session.daemon.open(grants=["exec", "files"], **PLAIN,
                             folders=[{"host": str(top), "guest": "p", "mode": "copy"}]) as opened:
        before = shell(opened, "find p -printf '%p %m\\n' | sort")
        refused = run(opened, "python3", "-c", "import os; os.rename('p/a', 'p/b')")
        assert "cross-device" in refused["stderr"]
        assert shell(opened, "find p -printf '%p %m\\n' | sort") == before
        assert opened.request("GET", "/diff").ok().json["changes"] == []


def test_what_a_mount_covers_is_not_shown_to_a_guest(tmp_path):
    (tmp_path / "my project").mkdir()
    (tmp_path / "my project/.env").write_text("covered")
    cover = 'mount --bind /dev/null "$0/my project/.env" && exec "$@"'
    with Daemon(wrapper=["unshare", "--mount", "sh", "-c", cover, tmp_path]) as daemon:
        for mode in "read", "copy", "write":
            folders = [{"host": f"{tmp_path}/my project", "mode": mode}]
            reply = daemon.request("POST", "/v1/sessions", {"folders": folders, **PLAIN})
            assert reply.status == 400 and "mounted below" in reply.message


def test_a_patch_carries_binary_files(session, tmp_path):
    def digests(run_line):
        return run_line("find . -type f -printf '%p %m\\n' -exec sha256sum {} + | sort")

    top = session.host / "pictures"
    top.mkdir()
    for name in "edited", "deleted", "now text", "mode":
        (top / name).write_bytes(b"\0" + os.urandom(999))
    give(top, session.daemon.uid)
    with session.daemon.open(grants=["exec", "files"], **PLAIN,
                             folders=[{"host": str(top), "guest": "p", "mode": "copy"}]) as opened:
        shell(opened, """cd p; echo more >> edited; rm deleted; echo text > 'now text'
            chmod +x mode; head -c 300001 /dev/urandom > large; head -c 1 /dev/zero > small
            { seq 99999; cat small; } > late""")
        expected = digests(lambda line: shell(opened, line, cwd="p"))
        patch = opened.request("GET", "/diff?format=patch").ok().body
    applied = shutil.copytree(top, tmp_path / "git")
    subprocess.run(["git", "apply"], input=patch, cwd=applied, check=True)
    assert digests(lambda line: subprocess.check_output(
        line, shell=True, cwd=applied, text=True, env={"LC_ALL": "C"})) == expected
    refused = subprocess.run(["patch", "-p1", "--batch"], input=patch, capture_output=True,
                             cwd=shutil.copytree(top, tmp_path / "patch"))
    assert refused.returncode != 0 and b"large" in refused.stdout


def test_an_app_can_rename_a_directory_of_the_base_also_after_a_pause(session):
    script = "python3 -c \"import os; input(); os.rename('old', 'new')\"; sleep 600"
    with session.daemon.open(grants=["files"], app=["xterm", "-e", "sh", "-c", script]) as opened:
        for route in "/pause", "/resume":
            opened.request("POST", route, role="owner").ok()
        opened.act({"type": "key", "keys": "Enter"})
        until(lambda: get(opened, "new/deep/file").body == b"deep\n")
