"""What a daemon's sessions use on the host."""

import os
from collections import namedtuple
from pathlib import Path

Process = namedtuple("Process", "pid parent name state")


def processes():
    found = []
    for entry in Path("/proc").glob("[0-9]*"):
        try:
            stat = (entry / "stat").read_text()
        except OSError:
            continue
        name, _, rest = stat.partition("(")[2].rpartition(")")
        state, parent = rest.split()[:2]
        found.append(Process(int(entry.name), int(parent), name, state))
    return found


def command_line(pid):
    try:
        return Path(f"/proc/{pid}/cmdline").read_bytes().split(b"\0")
    except OSError:
        return []


def tree_of(session):
    """The session's keeper, and then every process below it."""
    everything = processes()
    tree = [
        p
        for p in everything
        if p.name == "mayfly-keeper" and session.id.encode() in command_line(p.pid)
    ]
    for known in tree:
        tree += [p for p in everything if p.parent == known.pid]
    return tree


def pid_of(session, program):
    """The oldest of the session's processes that runs this program."""
    return next(
        p.pid
        for p in tree_of(session)
        if p.name == program or os.path.basename(command_line(p.pid)[0]) == program.encode()
    )


def still_running(tree):
    pids = {p.pid for p in tree}
    return [p for p in processes() if p.pid in pids and p.state != "Z"]


def unlinked_files(tree, folder):
    """The nameless files under `folder` that these processes hold open, by path in /proc."""
    held = (
        fd
        for p in tree
        if p.name.startswith("mayfly")
        for fd in Path(f"/proc/{p.pid}/fd").iterdir()
    )
    return [
        fd
        for fd in held
        if os.path.realpath(fd).startswith(str(folder))
        and os.path.realpath(fd).endswith("(deleted)")
    ]


def files_of(session):
    state = session.daemon.state
    return sorted(str(path.relative_to(state)) for path in state.rglob(f"*{session.id}*"))


def below(pid):
    """Every process below this one, parents first."""
    everything = processes()
    tree = [p for p in everything if p.parent == pid]
    for known in tree:
        tree += [p for p in everything if p.parent == known.pid]
    return tree


def cgroups_of(session_id):
    return [path for path, _, _ in os.walk("/sys/fs/cgroup") if f"/mayfly-{session_id}" in path]
