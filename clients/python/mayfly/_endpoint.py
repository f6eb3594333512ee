"""Finds the daemon, as the command line does."""

import base64
import json
import os
import re
import ssl
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Optional, Tuple, Union
from urllib.parse import urlsplit

from ._errors import ConnectionError, misuse

StrPath = Union[str, "os.PathLike[str]"]


@dataclass(frozen=True)
class Endpoint:
    url: str
    token: str = field(repr=False)
    tls: Optional[ssl.SSLContext]
    #: The state folder that gave the address, if one did.
    folder: Optional[Path] = None

    def found_again(self) -> "Endpoint":
        """A local daemon may have come back on another port."""
        return replace(self, url=_read_endpoint(self.folder)[0]) if self.folder else self


def _is_served(folder: Path) -> bool:
    """A daemon that crashed leaves its file, and its port may be another user's by now."""
    import fcntl  # not on Windows, which can still use a remote daemon

    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    finally:
        os.close(descriptor)
    return False


def _state_folder(given: Optional[StrPath]) -> Path:
    usual = Path(os.getenv("XDG_STATE_HOME") or os.path.expanduser("~/.local/state"), "mayfly")
    return Path(given or os.getenv("MAYFLY_STATE_DIR") or usual).absolute()


def _read_endpoint(folder: Path) -> Tuple[str, str]:
    try:
        found = json.loads((folder / "endpoint.json").read_bytes())
        if _is_served(folder):
            return found["url"], found["token"]
    except PermissionError:
        raise misuse(f"the state folder {folder} is another user's") from None
    except (OSError, ValueError, KeyError):
        pass
    remedy = "start one with `mayfly serve`, or set MAYFLY_URL and MAYFLY_TOKEN"
    raise ConnectionError(0, "no_daemon", f"no daemon serves {folder}; {remedy}")


def _is_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        plain = re.fullmatch(r"(?i)https?://[^\s/?#@]+(/[^\s?#]*)?", url)
        return bool(plain and parts.hostname and parts.port != 0)
    except ValueError:
        return False


def _read_certificates(path: StrPath) -> bytes:
    """The file's certificates in DER, whatever its indentation, line ends and comments."""
    blocks = Path(path).read_bytes().split(b"-----BEGIN CERTIFICATE-----")[1:]
    if not blocks:
        raise ValueError("it holds no certificate; it must be a PEM file in UTF-8")
    if not all(b"-----END CERTIFICATE-----" in block for block in blocks):
        raise ValueError("it is cut short")
    return b"".join(base64.b64decode(block.partition(b"-----END")[0]) for block in blocks)


def _trust(ca: Optional[StrPath]) -> ssl.SSLContext:
    try:
        return ssl.create_default_context(cadata=_read_certificates(ca) if ca else None)
    except (OSError, ValueError) as error:
        raise misuse(f"cannot read the CA file {ca}: {error}") from None


def find_endpoint(
    url: Optional[str], token: Optional[str], state_dir: Optional[StrPath], ca: Optional[StrPath]
) -> Endpoint:
    url = url or (None if state_dir else os.getenv("MAYFLY_URL"))
    folder = None if url else _state_folder(state_dir)
    url, owner = _read_endpoint(folder) if folder else (url or "", "")
    token = (token if token is not None else os.getenv("MAYFLY_TOKEN") or owner).strip()

    if not _is_address(url):
        raise misuse("the daemon's URL must be an address such as https://HOST:7420")
    if not token:
        raise misuse("a token is needed: pass `token`, or set MAYFLY_TOKEN")
    if not re.fullmatch("[!-~]+", token):
        raise misuse("the token holds a character that no token has")

    secure = urlsplit(url).scheme == "https"
    return Endpoint(
        url.rstrip("/"), token, _trust(ca or os.getenv("MAYFLY_CA")) if secure else None, folder
    )
