"""Lets one thread stop the requests that another is blocked in, as Ctrl-C would."""

import socket
import threading
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Callable, Iterator, Optional, Set, TypeVar

T = TypeVar("T")


class Cancelled(BaseException):
    pass


class Scope:
    def __init__(self) -> None:
        self._cancelled = threading.Event()
        self._lock = threading.Lock()
        self._sockets: Set[socket.socket] = set()

    def run(self, work: Callable[[], T]) -> T:
        before = _current.set(self)
        try:
            return work()
        finally:
            _current.reset(before)

    def cancel(self) -> None:
        with self._lock:
            self._cancelled.set()
            for blocked in self._sockets:
                # The base class's, which leaves a TLS socket's state to the thread that uses it.
                with suppress(OSError):
                    socket.socket.shutdown(blocked, socket.SHUT_RDWR)

    def check(self, wait_s: float = 0) -> None:
        if self._cancelled.wait(wait_s):
            raise Cancelled

    @contextmanager
    def watching(self, used: socket.socket) -> Iterator[None]:
        with self._lock:
            self.check()
            self._sockets.add(used)
        try:
            yield
        finally:
            with self._lock:
                self._sockets.discard(used)
        self.check()


_current: ContextVar[Optional[Scope]] = ContextVar("scope", default=None)


def current_scope() -> Scope:
    return _current.get() or Scope()
