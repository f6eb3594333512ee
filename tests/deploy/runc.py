"""Runs a root under runc, with the settings that Docker would make of our two files."""

import ctypes
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import yaml

sys.path.insert(0, str(Path(__file__).parents[1] / "e2e"))

from harness import ROOT, until  # noqa: E402
from harness.daemon import Daemon  # noqa: E402

FOLDER = ROOT / "deploy/container"
SERVICE = yaml.safe_load((FOLDER / "compose.yaml").read_text())["services"]["mayfly"]
LAST_STAGE = (FOLDER / "Containerfile").read_text().replace("\\\n", "").split("\nFROM ")[-1]
IMAGE = dict(re.findall(r"^([A-Z]+) (.*)", LAST_STAGE, re.M))
FIRST_ID = 3_000_000
PATH = "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

# What Docker does unless told otherwise.
MASKED = ["/proc/asound", "/proc/acpi", "/proc/kcore", "/proc/keys", "/proc/latency_stats",
          "/proc/timer_list", "/proc/sched_debug", "/proc/scsi", "/sys/firmware"]
READ_ONLY = ["/proc/bus", "/proc/fs", "/proc/irq", "/proc/sys", "/proc/sysrq-trigger"]
MOUNTS = [
    ("/proc", "proc", "nosuid,noexec,nodev"),
    ("/dev", "tmpfs", "nosuid,mode=755,size=65536k"),
    ("/dev/pts", "devpts", "nosuid,noexec,newinstance,ptmxmode=0666,mode=0620,gid=5"),
    ("/dev/shm", "tmpfs", "nosuid,noexec,nodev,mode=1777,size=65536k"),
    ("/sys", "sysfs", "nosuid,noexec,nodev,ro"),
    ("/sys/fs/cgroup", "cgroup", "nosuid,noexec,nodev,ro"),
]


def mount(target, kind, options, source=None):
    return {"destination": target, "type": kind, "source": str(source or kind),
            "options": options.split(",")}


def settings(service=SERVICE):
    """The runtime's configuration for a Compose service."""
    uid, gid = map(int, service.get("user", IMAGE["USER"]).split(":"))
    options = service["security_opt"]
    assert service["cap_drop"] == ["ALL"] and not service.get("privileged")
    capabilities = [f"CAP_{name}" for name in service.get("cap_add", [])]
    profile = next(word.split("=")[1] for word in options if word.startswith("seccomp="))
    covered = "systempaths=unconfined" not in options
    devices = [{"path": path, "type": "c", "fileMode": 0o666,
                "major": os.major(os.stat(path).st_rdev), "minor": os.minor(os.stat(path).st_rdev)}
               for path in service["devices"]]
    return {
        "ociVersion": "1.0.2",
        "root": {"path": "root", "readonly": service["read_only"]},
        "hostname": "container",
        "process": {
            "args": json.loads(IMAGE["ENTRYPOINT"]) + json.loads(IMAGE["CMD"]),
            "env": [PATH, IMAGE["ENV"]],
            "cwd": "/",
            "user": {"uid": uid, "gid": gid},
            "capabilities": dict.fromkeys(["bounding", "effective", "permitted"], capabilities),
            "noNewPrivileges": "no-new-privileges:true" in options,
            "rlimits": [{"type": f"RLIMIT_{name.upper()}", "soft": value, "hard": value}
                        for name, value in service["ulimits"].items()],
        },
        "mounts": [mount(*row) for row in MOUNTS]
        + [mount(path, "tmpfs", "nosuid,noexec,nodev") for path in service["tmpfs"]],
        "linux": {
            "namespaces": [{"type": kind}
                           for kind in ("mount", "pid", "network", "ipc", "uts", "cgroup")],
            "devices": devices,
            "resources": {"devices": [{"allow": False, "access": "rwm"}] + [
                {"allow": True, "access": "rwm", **{k: d[k] for k in ("type", "major", "minor")}}
                for d in devices]},
            "seccomp": json.loads((FOLDER / profile).read_text()),
            "maskedPaths": MASKED if covered else [],
            "readonlyPaths": READ_ONLY if covered else [],
        },
    }


def join_network(path):
    with open(path) as namespace:
        assert ctypes.CDLL(None).setns(namespace.fileno(), 0) == 0


class Container(Daemon):
    """While it runs, this thread is in its network, so that it reaches the daemon and the daemon
    reaches the test's site. `shifted` gives it a user namespace of 65536 ids."""

    def __init__(self, config, layers=("image",), shifted=False):
        self.folder = Path(tempfile.mkdtemp(prefix="mayfly-container-", dir="/var/tmp"))
        self.folder.chmod(0o711)
        self.name = self.folder.name
        self.runc = ["runc", "--root", self.folder / "runc"]
        self.log = self.folder / "log"
        self.root = self.folder / "root"
        self.state = self.root / IMAGE["VOLUME"][1:]
        self.shifted = shifted
        self.own_network = open("/proc/self/ns/net")
        for name in ("root", "upper", "work"):
            (self.folder / name).mkdir()
        lower = ":".join(f"{os.environ['MAYFLY_ROOTS']}/{layer}" for layer in layers)
        subprocess.run(["mount", "-t", "overlay", "overlay", "root", "-o",
                        f"lowerdir={lower},upperdir=upper,workdir=work,metacopy=on"],
                       cwd=self.folder, check=True)
        if shifted:
            self.shift(config)
        shutil.copytree(self.state, self.folder / "volume")
        os.chown(self.folder / "volume", self.state.stat().st_uid, self.state.stat().st_gid)
        self.state = self.folder / "volume"
        config["mounts"].append(mount(IMAGE["VOLUME"], "bind", "rbind", self.state))
        (self.root / "etc/hosts").write_text("127.0.0.1 localhost\n")
        # A relative path, so the group is made beneath ours.
        config["linux"]["cgroupsPath"] = self.name
        (self.folder / "config.json").write_text(json.dumps(config))

    def shift(self, config):
        for folder, names, files in os.walk(self.root):
            if folder == str(self.root):
                names.remove("usr")  # large, and all may read it
            for path in [f"{folder}/{name}" for name in names + files]:
                status = os.lstat(path)
                os.lchown(path, FIRST_ID + status.st_uid % FIRST_ID,
                          FIRST_ID + status.st_gid % FIRST_ID)
        os.chown(self.root, FIRST_ID, FIRST_ID)
        linux = config["linux"]
        linux["namespaces"].append({"type": "user"})
        linux["uidMappings"] = linux["gidMappings"] = [
            {"containerID": 0, "hostID": FIRST_ID, "size": 65536}]
        # runc would bind the machine's nodes, whose modes are not ours to change.
        for device in linux.pop("devices"):
            node = self.folder / Path(device["path"]).name
            os.mknod(node, 0o20000, os.makedev(device["major"], device["minor"]))
            node.chmod(device["fileMode"])
            config["mounts"].append(mount(device["path"], "bind", "bind", node))

    def describe(self):
        return json.loads(subprocess.check_output([*self.runc, "state", self.name]))

    def create(self):
        with open(self.log, "ab") as log:
            made = subprocess.run([*self.runc, "create", "--bundle", self.folder, self.name],
                                  stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        assert made.returncode == 0, self.log.read_text()
        self.pid = self.describe()["pid"]
        join_network(f"/proc/{self.pid}/ns/net")

    def start(self):
        self.create()
        subprocess.run([*self.runc, "start", self.name], check=True)
        self.await_daemon()

    def await_daemon(self):
        endpoint = self.state / "endpoint.json"
        until(lambda: endpoint.exists() or self.describe()["status"] == "stopped", 120)
        assert endpoint.exists(), self.log.read_text()
        found = json.loads(endpoint.read_text())
        self.url, self.token = found["url"], found["token"]

    def run(self, *command):
        return subprocess.run([*self.runc, "exec", self.name, *command], text=True, timeout=300,
                              stdin=subprocess.DEVNULL, capture_output=True)

    def output(self, *command):
        done = self.run(*command)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def terminate(self):
        """As `docker stop` does."""
        subprocess.run([*self.runc, "kill", self.name, "TERM"], check=True)
        until(lambda: self.describe()["status"] == "stopped", 60)
        subprocess.run([*self.runc, "delete", self.name], check=True)

    def stop(self):
        join_network(f"/proc/self/fd/{self.own_network.fileno()}")
        self.own_network.close()
        subprocess.run([*self.runc, "delete", "--force", self.name])
        subprocess.run(["umount", self.root], check=True)
        print(self.log.read_text())
        shutil.rmtree(self.folder)


if __name__ == "__main__":
    print(IMAGE["RUN"])
