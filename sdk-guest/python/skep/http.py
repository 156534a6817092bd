"""Outbound HTTP, to the origins that the operator lists in `allow.http`."""

import json as _stdlib_json
from collections.abc import AsyncIterator, Generator, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, TypedDict, Unpack
from urllib.parse import urlencode

from . import _checks, _host, _json
from ._calls import Call, Shared
from ._errors import FailedError

__all__ = ["Pending", "Request", "Response", "delete", "get", "patch", "post", "put", "request", "start"]

_MAX_QUOTE = 200


class _Content:
    headers: list[tuple[str, str]]
    body: bytes

    def header(self, name: str) -> str | None:
        """The first header with this name, in any letter case."""
        return next((value for key, value in self.headers if key.lower() == name.lower()), None)

    @property
    def text(self) -> str:
        """The body as text, in the charset of its `Content-Type` or else UTF-8. Bad bytes are replaced."""
        content_type = (self.header("content-type") or "").lower()
        _, _, rest = content_type.partition("charset=")
        charset, _, _ = rest.partition(";")
        try:
            return self.body.decode(charset.strip('" ') or "utf-8", errors="replace")
        except (LookupError, ValueError):
            return self.body.decode(errors="replace")

    def json(self) -> Any:
        """The body, read as JSON. Raises `FailedError` if it is not."""
        try:
            return _stdlib_json.loads(self.body)
        except (ValueError, RecursionError) as error:
            raise FailedError(f"the body is not JSON ({error}): {self.text[:_MAX_QUOTE]}") from None


@dataclass
class Request(_Content):
    """A request, as a test's fake server gets it."""

    method: str
    url: str
    headers: list[tuple[str, str]] = field(default_factory=list)
    body: bytes = b""


@dataclass
class Response(_Content):
    """A server's answer."""

    status: int
    headers: list[tuple[str, str]] = field(default_factory=list)
    body: bytes = b""

    @property
    def ok(self) -> bool:
        """Whether the status is 2xx."""
        return 200 <= self.status < 300

    def raise_for_status(self) -> "Response":
        """Raises `FailedError` unless the status is 2xx. Returns the response."""
        if not self.ok:
            raise FailedError(f"the server answered {self.status}: {self.text[:_MAX_QUOTE]}")
        return self


class Pending:
    """A request that is under way. `wait()` or `await` gives its response.

    A `timeout` is the most seconds to wait for each piece of that. Past it, `TimeoutError` is raised and the
    request goes on.
    """

    def __init__(self, request: Request) -> None:
        self._call = Call(_host.imports().send(request))
        self._head: Response | None = None
        self._has_ended = False
        self._read: list[bytes] = []
        self._whole: Shared[Response] = Shared()

    def head(self, timeout: float | None = None) -> Response:
        """The status and the headers, with no body."""
        self._head = self._head or Response(*self._call.next(timeout).value)
        return self._head

    async def head_async(self) -> Response:
        self._head = self._head or Response(*(await self._call.next_async()).value)
        return self._head

    def chunks(self, timeout: float | None = None) -> Iterator[bytes]:
        """The rest of the body, as it arrives."""
        self.head(timeout)
        while not self._has_ended:
            yield from self._chunk_in(self._call.next(timeout).value)

    async def chunks_async(self) -> AsyncIterator[bytes]:
        await self.head_async()
        while not self._has_ended:
            for chunk in self._chunk_in((await self._call.next_async()).value):
                yield chunk

    def _chunk_in(self, value: bytes | None) -> list[bytes]:
        self._has_ended = value is None
        return [value] if value else []

    def wait(self, timeout: float | None = None) -> Response:
        """The response, with all of the body that `chunks` has not given."""
        for chunk in self.chunks(timeout):
            self._read.append(chunk)
        return replace(self.head(), body=b"".join(self._read))

    def __await__(self) -> Generator[Any, None, Response]:
        async def whole() -> Response:
            async for chunk in self.chunks_async():
                self._read.append(chunk)
            return self.wait()

        return self._whole.await_once(whole)

    def cancel(self) -> None:
        """A request that has been sent may still have its effect."""
        self._call.cancel()


class _Options(TypedDict, total=False):
    params: Mapping[str, object] | None
    headers: Mapping[str, str] | Iterable[tuple[str, str]]
    body: bytes | str | None
    json: object
    form: Mapping[str, object] | None


def request(method: str, url: str, **options: Unpack[_Options]) -> Response:
    """Sends a request. Any status is a response, and redirects are not followed.

    `params` join the URL's query, without those that are `None`. The content is one of `body`, `json`
    and `form`; the last two set `Content-Type`.
    """
    return _host.imports().fetch(_build(method, url, **options))


def start(method: str, url: str, **options: Unpack[_Options]) -> Pending:
    """Like `request`, but returns at once. Requests run side by side.

    One that changes something, such as a POST, is sent even if nothing waits for it.
    """
    return Pending(_build(method, url, **options))


def _build(
    method: str,
    url: str,
    *,
    params: Mapping[str, object] | None = None,
    headers: Mapping[str, str] | Iterable[tuple[str, str]] = (),
    body: bytes | str | None = None,
    json: object = None,
    form: Mapping[str, object] | None = None,
) -> Request:
    if sum(content is not None for content in (body, json, form)) > 1:
        raise TypeError("a request takes only one of `body`, `json` and `form`")
    url = _checks.text(url, "a URL").partition("#")[0]
    if query := _encode(params or {}):
        url += ("&" if "?" in url else "?") + query
    sent = Request(_checks.text(method, "a method").upper(), url)
    for name, value in headers.items() if isinstance(headers, Mapping) else headers:
        sent.headers.append(
            (_checks.text(name, "a header's name"), _checks.text(value, f"the header {name}"))
        )

    media_type = None
    if json is not None:
        body, media_type = _json.write(json), "application/json"
    elif form is not None:
        body, media_type = _encode(form), "application/x-www-form-urlencoded"
    if media_type and sent.header("content-type") is None:
        sent.headers.append(("content-type", media_type))
    if body is not None:
        sent.body = _checks.binary(body, "a body")
    return sent


def _encode(fields: Mapping[str, object]) -> str:
    return urlencode({name: value for name, value in fields.items() if value is not None}, doseq=True)


def get(url: str, **options: Unpack[_Options]) -> Response:
    """Sends a GET request, with the options of `request`."""
    return request("GET", url, **options)


def post(url: str, **options: Unpack[_Options]) -> Response:
    """Sends a POST request, with the options of `request`."""
    return request("POST", url, **options)


def put(url: str, **options: Unpack[_Options]) -> Response:
    """Sends a PUT request, with the options of `request`."""
    return request("PUT", url, **options)


def patch(url: str, **options: Unpack[_Options]) -> Response:
    """Sends a PATCH request, with the options of `request`."""
    return request("PATCH", url, **options)


def delete(url: str, **options: Unpack[_Options]) -> Response:
    """Sends a DELETE request, with the options of `request`."""
    return request("DELETE", url, **options)
