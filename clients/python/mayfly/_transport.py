"""Requests and their retries."""

import json
import os
import selectors
import socket
import ssl
import time
import weakref
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from http.client import HTTPConnection, HTTPException, HTTPResponse, HTTPSConnection
from typing import IO, Any, Generator, Iterable, Iterator, List, Mapping, Optional, Union
from urllib.parse import urlencode, urlsplit

from ._endpoint import Endpoint
from ._errors import ApiError, ConnectionError, MayflyError
from ._scope import Scope, current_scope

Content = Union[bytes, str, IO[bytes], Iterable[bytes]]
Chunks = Generator[bytes, None, None]

CHUNK = 128 << 10
CONNECT_S = 30
FIRST_DELAY_S = 0.1
LONGEST_DELAY_S = 5
RESTART_S = 60
LOOK_S = 0.25


@dataclass(frozen=True)
class Request:
    method: str
    path: str
    token: Optional[str] = field(default=None, repr=False)
    query: Mapping[str, object] = field(default_factory=dict)
    json: Optional[Mapping[str, object]] = field(default=None, repr=False)
    content: Optional[Content] = None
    key: Optional[str] = None
    #: By default, a GET or a request with a key.
    repeatable: Optional[bool] = None
    timeout_s: Optional[float] = None
    #: Of a call that may wait for a person: where to ask, after a restart, whether it still does.
    caller_path: Optional[str] = None
    #: How long such a call waits for the daemon to come back.
    patience_s: float = RESTART_S

    def may_repeat(self) -> bool:
        usual = self.method == "GET" or bool(self.key)
        return usual if self.repeatable is None else self.repeatable


@dataclass
class _Course:
    """What the attempts at one request came to."""

    #: The daemon may have had it, and went before it answered.
    lost: bool = False
    #: The caller has had a part of the reply.
    begun: bool = False
    retry_after_s: Optional[float] = None


class _Unreadable(Exception):
    """Carries an error of the caller's file past the handler for the network's."""


def _given(fields: Mapping[str, object]) -> Mapping[str, object]:
    return {name: value for name, value in fields.items() if value is not None}


def _plain(value: object) -> object:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"{type(value).__name__} cannot be sent as JSON")


def _target(request: Request) -> str:
    query = {
        name: json.dumps(value) if isinstance(value, bool) else value
        for name, value in _given(request.query).items()
    }
    return f"{request.path}?{urlencode(query, doseq=True)}".removesuffix("?")


def _read_source(source: Union[IO[bytes], Iterable[bytes]]) -> Iterator[bytes]:
    read = getattr(source, "read", None)
    try:
        if not read:
            yield from source
        while read and (chunk := read(CHUNK)):
            yield chunk
    except OSError as error:
        raise _Unreadable(error) from None


def _body(request: Request) -> Union[None, bytes, Iterator[bytes]]:
    content = request.content
    if request.json is not None:
        text = json.dumps(_given(request.json), default=_plain, ensure_ascii=False)
        return text.encode(errors="backslashreplace")
    if isinstance(content, str):
        return content.encode()
    if isinstance(content, (bytes, bytearray, memoryview)):
        return bytes(content)
    return None if content is None else _read_source(content)


def _parse(status: int, body: bytes) -> Any:
    with suppress(ValueError, KeyError, TypeError):
        reply = json.loads(body)
        if status < 300:
            return reply
        raise ApiError(status, reply["error"]["code"], reply["error"]["message"])
    raise ApiError(status, "not_mayfly", f"the reply ({status}) is not a Mayfly daemon's")


def _is_passing(error: MayflyError) -> bool:
    if isinstance(error, ConnectionError):
        return error.code != "bad_certificate"
    return error.status == 503 and error.code != "host_unsupported"


def _is_loss(error: MayflyError) -> bool:
    """The daemon has gone, or the one behind a proxy or another host of the fleet."""
    behind = error.status == 502 and error.code in ("host_unreachable", "not_mayfly")
    return behind or isinstance(error, ConnectionError)


def _has_closed(connection: HTTPConnection) -> bool:
    with selectors.DefaultSelector() as selector:
        selector.register(connection.sock, selectors.EVENT_READ)
        return bool(selector.select(0))


def _close_all(connections: List[HTTPConnection]) -> None:
    with suppress(IndexError):  # other threads take from the list too
        while True:
            connections.pop().close()


class Transport:
    def __init__(self, endpoint: Endpoint, retries: int) -> None:
        self.endpoint = endpoint
        self._retries = retries
        self._idle: List[HTTPConnection] = []
        self._process = os.getpid()
        weakref.finalize(self, _close_all, self._idle)

    def json(self, request: Request) -> Any:
        return _parse(200, b"".join(self._resume(request, whole=True)))

    def stream(self, request: Request) -> Chunks:
        return self._resume(request, whole=False)

    def tidy(self, request: Request, timeout_s: float) -> Any:
        """For a caller that was interrupted: one brief try, whose failure gives None."""
        brief = replace(request, timeout_s=timeout_s, repeatable=False, caller_path=None)
        with suppress(MayflyError):
            return Scope().run(partial(self.json, brief))
        return None

    def _resume(self, request: Request, whole: bool) -> Chunks:
        for restarts in range(self._retries + 1):
            course = _Course()
            try:
                yield from self._retry(request, whole, course)
                return
            except MayflyError as error:
                lost = course.lost and not course.begun and _is_loss(error)
                if not lost or restarts == self._retries or not self._is_held(request):
                    raise

    def _is_held(self, request: Request) -> bool:
        """Waits for the daemon, and asks whether the session still has the call."""
        deadline = time.monotonic() + request.patience_s
        while request.caller_path and time.monotonic() < deadline:
            current_scope().check(LOOK_S)
            probe = Request(
                "GET", request.caller_path, request.token, key=request.key, repeatable=False
            )
            try:
                self.endpoint = self.endpoint.found_again()
                return bool(self.json(probe).get("resumable"))
            except MayflyError as error:
                if not _is_loss(error) and error.status != 503:
                    break
        return False

    def _retry(self, request: Request, whole: bool, course: _Course) -> Chunks:
        for attempt in range(self._retries + 1):
            course.retry_after_s = None
            try:
                if attempt > 0:
                    self.endpoint = self.endpoint.found_again()
                with closing(self._exchange(request, course)) as chunks:
                    for chunk in [b"".join(chunks)] if whole else chunks:
                        course.begun = True
                        yield chunk
                return
            except MayflyError as error:
                last = attempt == self._retries
                if course.begun or last or not request.may_repeat() or not _is_passing(error):
                    raise
            advised = course.retry_after_s
            delay = FIRST_DELAY_S * 2**attempt if advised is None else advised
            current_scope().check(min(delay, LONGEST_DELAY_S))

    def _exchange(self, request: Request, course: _Course) -> Chunks:
        """Yields the reply's body."""
        connection = self._connect(request)
        reusable = False
        try:
            with current_scope().watching(connection.sock):
                course.lost = True
                with self._failing_as("unreachable", request.timeout_s):
                    response = self._send(connection, request)
                with response:
                    course.lost = response.status == 502
                    if response.status >= 300:
                        if response.headers.get("Retry-After", "").isdecimal():
                            course.retry_after_s = int(response.headers["Retry-After"])
                        _parse(response.status, b"".join(self._read(response, request)))
                    yield from self._read(response, request)
            reusable = self._retries > 0 and request.may_repeat() and not response.will_close
        finally:
            if reusable:
                self._idle.append(connection)
            else:
                connection.close()

    def _connect(self, request: Request) -> HTTPConnection:
        if self._process != os.getpid():
            self._process = os.getpid()
            _close_all(self._idle)
        # A kept connection may have died, which only a request that can be repeated survives.
        with suppress(IndexError):
            while request.may_repeat():
                kept = self._idle.pop()
                if not _has_closed(kept):
                    return kept
                kept.close()

        host, tls = urlsplit(self.endpoint.url).netloc, self.endpoint.tls
        connection = HTTPSConnection(host, context=tls) if tls else HTTPConnection(host)
        connection.timeout = request.timeout_s or CONNECT_S
        with self._failing_as("unreachable", connection.timeout):
            connection.connect()
        connection.sock.settimeout(request.timeout_s)
        connection.sock.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        return connection

    def _send(self, connection: HTTPConnection, request: Request) -> HTTPResponse:
        headers = {
            "Authorization": f"Bearer {request.token or self.endpoint.token}",
            "Content-Type": f"application/{'octet-stream' if request.json is None else 'json'}",
            **({"Idempotency-Key": request.key} if request.key else {}),
        }
        target = urlsplit(self.endpoint.url).path + _target(request)
        try:
            connection.request(request.method, target, _body(request), headers)
        except (BrokenPipeError, ConnectionResetError, ssl.SSLEOFError):
            pass  # a refusal can come before the body is all sent
        return connection.getresponse()

    def _read(self, response: HTTPResponse, request: Request) -> Iterator[bytes]:
        while True:
            with self._failing_as("cut_short", request.timeout_s):
                chunk = response.read1(CHUNK)
                if not chunk and response.length:
                    raise HTTPException(f"{response.length} bytes are missing")
            if not chunk:
                return
            yield chunk

    @contextmanager
    def _failing_as(self, code: str, timeout_s: Optional[float]) -> Iterator[None]:
        try:
            yield
        except _Unreadable as error:
            raise error.args[0] from None
        except (OSError, HTTPException) as error:
            current_scope().check()
            if isinstance(error, TimeoutError) and not error.errno and not timeout_s:
                raise  # from the caller's own signal handler
            _close_all(self._idle)
            raise self._explain(code, error) from error

    def _explain(self, code: str, error: Exception) -> ConnectionError:
        if code == "cut_short":
            return ConnectionError(0, code, "the daemon's reply was cut short")
        remedy = "if none runs, `mayfly serve` starts one"
        if isinstance(error, ssl.SSLCertVerificationError):
            code = "bad_certificate"
            remedy = "if its certificate is a private one, name its CA's file in MAYFLY_CA"
        return ConnectionError(
            0, code, f"no answer from the daemon at {self.endpoint.url}: {error}; {remedy}"
        )
