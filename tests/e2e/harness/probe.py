"""Runs inside a guest, and prints what it finds there."""

import ctypes
import errno
import fcntl
import glob
import json
import os
import resource
import socket
import subprocess
import termios


def read(path):
    with open(path) as file:
        return file.read()


def outcome(attempt):
    try:
        attempt()
    except OSError as error:
        return errno.errorcode[error.errno]
    return "allowed"


def call(name, *arguments):
    number = ctypes.CDLL("libseccomp.so.2").seccomp_syscall_resolve_name(name.encode())
    if ctypes.CDLL(None, use_errno=True).syscall(number, *arguments) < 0:
        raise OSError(ctypes.get_errno(), name)


def type_into_terminal():
    fcntl.ioctl(os.openpty()[1], termios.TIOCSTI, b"x")


def connect_to_display(address):
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(address)


descriptors = [fd for fd in range(1024) if os.path.exists(f"/proc/self/fd/{fd}")]
status = dict(line.split(":\t", 1) for line in read("/proc/self/status").splitlines())
mounts = {words[1]: words for words in map(str.split, read("/proc/self/mounts").splitlines())}
listeners = [words[1] for table in glob.glob("/proc/net/tcp*")
             for words in map(str.split, read(table).splitlines()) if words[3] == "0A"]

print(json.dumps({
    "descriptors": descriptors,
    "capabilities": sorted({value for name, value in status.items() if name.startswith("Cap")}),
    "no_new_privileges": status["NoNewPrivs"],
    "writable": {path: words[2] for path, words in mounts.items()
                 if "rw" in words[3].split(",") and words[2] != "devtmpfs"
                 and not (path.startswith("/dev/") and os.path.exists(path)
                          and not os.path.isdir(path))},
    "root": sorted(os.listdir("/")),
    "home": os.listdir(),
    "devices": sorted(os.listdir("/dev")),
    "shm_mb": os.statvfs("/dev/shm").f_blocks * os.statvfs("/dev/shm").f_frsize >> 20,
    "interfaces": [name for _, name in socket.if_nameindex()],
    "listeners": listeners,
    "abstract_sockets": [words[7] for words in map(str.split, read("/proc/net/unix").splitlines())
                         if len(words) > 7 and words[7].startswith("@") and words[3] != "00000000"],
    "environment": dict(os.environ),
    "programs": sorted({read(path).strip() for path in glob.glob("/proc/[0-9]*/comm")}),
    "identity": [os.getuid(), socket.gethostname(), read("/etc/machine-id")],
    "users": [line.split(":")[0] for line in read("/etc/passwd").splitlines()],
    "core_limit": resource.getrlimit(resource.RLIMIT_CORE)[1],
    "ipc": os.readlink("/proc/self/ns/ipc"),
    "display": outcome(lambda: connect_to_display("/tmp/.X11-unix/X0")),
    "user_namespace": subprocess.call(["unshare", "-U", "true"]) == 0,
    "refused": {
        "TIOCSTI": outcome(type_into_terminal),
        "vsock": outcome(lambda: socket.socket(socket.AF_VSOCK)),
        "keyctl": outcome(lambda: call("keyctl", -1, 0, 0)),
        "io_uring": outcome(lambda: call("io_uring_setup", 0, 0)),
        "mount": outcome(lambda: call("mount", 0, 0, 0, 0, 0)),
        "set-id file": outcome(lambda: os.open("/tmp/set-id", os.O_CREAT, 0o4755)),
        "runner's descriptors": outcome(lambda: os.readlink("/proc/1/fd/3")),
        "X folder": outcome(lambda: os.rename("/tmp/.X11-unix", "/tmp/moved")),
    },
}))
