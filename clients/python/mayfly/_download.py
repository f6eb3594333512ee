import json
import os
import tempfile
from contextlib import closing, suppress
from typing import Any, Generator

from ._endpoint import StrPath
from ._transport import Chunks, Request, Transport


class Download:
    """A streamed reply. Each reading of it makes the request anew."""

    def __init__(self, transport: Transport, request: Request) -> None:
        self._transport = transport
        self._request = request

    def __iter__(self) -> Chunks:
        return self._transport.stream(self._request)

    def read(self) -> bytes:
        return b"".join(self)

    def text(self) -> str:
        return self.read().decode()

    def save(self, path: StrPath) -> None:
        """The file appears whole or not at all, and only you can read it."""
        descriptor, draft = tempfile.mkstemp(".part", dir=os.path.dirname(path) or ".")
        try:
            with open(descriptor, "wb") as file, closing(self.__iter__()) as chunks:
                file.writelines(chunks)
            os.replace(draft, path)
        finally:
            with suppress(FileNotFoundError):
                os.unlink(draft)


def json_lines(download: Download) -> Generator[Any, None, None]:
    rest = b""
    with closing(download.__iter__()) as chunks:
        for chunk in chunks:
            *lines, rest = (rest + chunk).split(b"\n")
            yield from map(json.loads, lines)
