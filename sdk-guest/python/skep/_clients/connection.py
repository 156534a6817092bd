"""`http.client`, and so `urllib.request`, `urllib3` and `requests`. Each connection gets a stand-in for its
socket, which reads the request that is written to it, and writes out the host's response."""

import io
from collections.abc import Callable
from contextlib import suppress
from http import HTTPStatus
from typing import Any
from urllib.error import URLError

from .. import _host
from .._errors import HostError
from ..http import Pending, Request

# These are about the host's connection, not this one.
_FRAMING = ("connection", "keep-alive", "transfer-encoding")


class RequestError(URLError):
    """It is an `OSError`, as these clients expect of a connection."""

    def __str__(self) -> str:
        return str(self.reason)


def adapt(module: Any) -> None:
    for scheme, connection in (("http", module.HTTPConnection), ("https", module.HTTPSConnection)):
        connection.connect = _connect(scheme, connection.connect)


def _connect(scheme: str, original: Callable[[Any], None]) -> Callable[[Any], None]:
    def connect(connection: Any) -> None:
        if _host.running is None:
            return original(connection)
        # The gateway chooses the proxy, so a tunnel's target is requested directly.
        host = connection._tunnel_host or connection.host
        port = connection._tunnel_port or connection.port
        origin = f"{scheme}://[{host}]" if ":" in host else f"{scheme}://{host}"
        connection.sock = _Socket(origin if port == connection.default_port else f"{origin}:{port}")
        connection.sock.settimeout(connection.timeout)
        # The gateway verifies the certificate. Without this, urllib3 warns that nothing has.
        connection.is_verified = True

    return connect


class _Socket:
    def __init__(self, origin: str) -> None:
        self._origin = origin
        self._written = io.BytesIO()
        self._timeout: float | None = None

    def settimeout(self, seconds: object) -> None:
        self._timeout = seconds if isinstance(seconds, int | float) else None

    def sendall(self, data: bytes) -> None:
        self._written.write(data)

    def makefile(self, mode: str) -> io.BufferedReader:
        self._written.seek(0)
        return io.BufferedReader(_Response(_read_request(self._origin, self._written), self._timeout))

    def close(self) -> None:
        """The response is still read after this, and has a `close` of its own."""


def _header_text(line: bytes) -> str:
    """The host sends text as UTF-8, so bytes that are UTF-8 already go out unchanged."""
    try:
        return line.decode()
    except UnicodeDecodeError:
        return line.decode("latin-1")


def _read_request(origin: str, written: io.BytesIO) -> Request:
    method, target, _ = written.readline().decode("latin-1").split(" ")
    request = Request(method, origin + target if target.startswith("/") else target)
    while line := _header_text(written.readline().strip()):
        name, _, value = line.partition(":")
        request.headers.append((name, value.strip(" \t")))
    if request.header("transfer-encoding") != "chunked":
        request.body = written.read()
        return request
    chunks = []
    while size := int(written.readline(), 16):
        chunks.append(written.read(size))
        written.readline()
    request.body = b"".join(chunks)
    return request


class _Response(io.RawIOBase):
    def __init__(self, request: Request, timeout: float | None) -> None:
        self._request, self._timeout = request, timeout
        self._pending: Pending | None = None
        self._unread = io.BytesIO()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if count := self._unread.readinto(buffer):
            return count
        try:
            self._unread = io.BytesIO(self._next_bytes())
        except HostError as error:
            raise RequestError(error) from None
        return self._unread.readinto(buffer)

    def _next_bytes(self) -> bytes:
        if self._pending is not None:
            return next(self._pending.chunks(self._timeout), b"")
        self._pending = Pending(self._request)
        head = self._pending.head(self._timeout)
        reason = ""
        with suppress(ValueError):
            reason = HTTPStatus(head.status).phrase
        fields = [f"{name}: {value}" for name, value in head.headers if name not in _FRAMING]
        return "\r\n".join(
            [f"HTTP/1.1 {head.status} {reason}", *fields, "connection: close", "", ""]
        ).encode()

    def close(self) -> None:
        if self._pending is not None:
            self._pending.cancel()
        super().close()
