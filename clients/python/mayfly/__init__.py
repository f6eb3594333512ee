"""Opens and drives Mayfly's ephemeral desktops.

with Mayfly().open(url="http://localhost:3000") as session:
    session.click((640, 300))
    png = session.screenshot()
"""

from . import types
from ._async import AsyncDownload, AsyncMayfly, AsyncSession
from ._client import Mayfly
from ._download import Download
from ._errors import ActionError, ApiError, ConnectionError, MayflyError
from ._session import Session

__all__ = [
    "ActionError",
    "ApiError",
    "AsyncDownload",
    "AsyncMayfly",
    "AsyncSession",
    "ConnectionError",
    "Download",
    "Mayfly",
    "MayflyError",
    "Session",
    "types",
]
