from __future__ import annotations

import os
import re
from typing import TYPE_CHECKING, Any, List, Literal, Mapping, Optional, Union, cast
from urllib.parse import quote

from . import types as wire
from ._download import Download
from ._endpoint import StrPath, find_endpoint
from ._errors import misuse
from ._session import Session, open_session
from ._transport import Content, Request, Transport

if TYPE_CHECKING:
    from typing_extensions import Unpack

DEFAULT_RETRIES = 6


class Mayfly:
    """A daemon. Threads may share it.

    What is not given comes from MAYFLY_URL, MAYFLY_TOKEN, MAYFLY_STATE_DIR and MAYFLY_CA, and then
    from the local daemon's state folder. `retries` is for requests that are safe to repeat.
    """

    def __init__(
        self,
        url: Optional[str] = None,
        token: Optional[str] = None,
        *,
        state_dir: Optional[StrPath] = None,
        ca: Optional[StrPath] = None,
        retries: int = DEFAULT_RETRIES,
    ) -> None:
        self._transport = Transport(find_endpoint(url, token, state_dir, ca), max(retries, 0))
        self.url = self._transport.endpoint.url

    def _json(self, method: str, path: str, **details: Any) -> Any:
        return self._transport.json(Request(method, path, **details))

    def open(self, **spec: Unpack[wire.Spec]) -> Session:
        """Opens a desktop, which `with` closes. The spec's `from` is `from_`."""
        fields = {name.removesuffix("_"): value for name, value in spec.items()}
        return open_session(self._transport, "/v1/sessions", fields)

    def session(self, id: Optional[str] = None) -> Session:
        """An open session, driven with this client's token. A session's own token needs no id."""
        own = re.match(r"mf\.\w+\.([0-9a-f]+)\.\d+\.", self._transport.endpoint.token)
        if id is None:
            id = own[1] if own else os.getenv("MAYFLY_SESSION")
        if not id:
            raise misuse("this token is not one session's, so give the session's id")
        return Session(self._transport, id)

    def sessions(
        self, labels: Optional[Mapping[str, Union[str, Literal[True]]]] = None
    ) -> List[wire.Listed]:
        """The open sessions that have all these labels. True stands for any value."""
        label = [key if text is True else f"{key}={text}" for key, text in (labels or {}).items()]
        return list(self._json("GET", "/v1/sessions", query={"label": label})["sessions"])

    def upload_state(self, content: Content) -> str:
        """Sends a saved state, and returns the id for `open(from_={"saved": id})`."""
        return str(self._json("POST", "/v1/saved", content=content)["id"])

    def create_launcher(self, **launcher: Unpack[wire.LauncherSpec]) -> wire.NewLauncher:
        """Makes a tenant's token, which is shown only now."""
        return cast(wire.NewLauncher, self._json("POST", "/v1/tokens", json=launcher))

    def launchers(self) -> List[wire.Launcher]:
        return list(self._json("GET", "/v1/tokens")["tokens"])

    def revoke_launcher(self, name: str) -> wire.Revoked:
        return cast(wire.Revoked, self._json("DELETE", f"/v1/tokens/{quote(name, safe='')}"))

    def prune(self, **pruning: Unpack[wire.Pruning]) -> wire.Pruned:
        """Deletes the kept records of sessions that ended more than `older_than_s` ago."""
        return cast(wire.Pruned, self._json("POST", "/v1/prune", json=pruning))

    def signing_key(self) -> str:
        """The PEM key that checks receipts."""
        return Download(self._transport, Request("GET", "/v1/signing-key")).text()

    def health(self) -> wire.Health:
        return cast(wire.Health, self._json("GET", "/healthz"))
