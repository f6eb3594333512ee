"""A daemon that runs as an ordinary user, started by tests that run as root."""

import os
import shutil
import tempfile
from pathlib import Path

from . import BUILD
from .daemon import Daemon

UID = 61000

# In a mount namespace of its own, the user gets a /dev/fuse that it may open and a way to the
# build, which may lie under a home that it cannot enter.
SCRIPT = f"""
set -e
place=$1 build=$2
shift 2
mount -t tmpfs -o mode=755 rootless "$place"
mknod -m 666 "$place/fuse" c 10 229
mount --bind "$place/fuse" /dev/fuse
mkdir "$place/build"
mount --bind "$build" "$place/build"
cd /
exec setpriv --reuid {UID} --regid {UID} --clear-groups "$@"
"""


class User:
    """Has a `home`, its own path to `mayfly`, and a `wrapper` that runs a command as it."""

    def __init__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="mayfly-user-"))
        self.folder.chmod(0o755)
        place = self.folder / "place"
        place.mkdir()
        self.home = self.folder / "home"
        self.home.mkdir(mode=0o700)
        os.chown(self.home, UID, UID)
        self.mayfly = place / "build/bin/mayfly"
        self.wrapper = ["unshare", "--mount", "sh", "-c", SCRIPT, "sh", place, BUILD,
                        "env", f"HOME={self.home}"]

    def remove(self):
        shutil.rmtree(self.folder)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.remove()


class RootlessDaemon(Daemon):
    def __init__(self, *flags, **options):
        self.user = User()
        super().__init__(*flags, wrapper=self.user.wrapper, program=self.user.mayfly,
                         state=self.user.home / "state", **options)

    def stop(self):
        super().stop()
        self.user.remove()
