"""`httpx`, or its fork `httpx2`, and so the many libraries that are built on them."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from typing import Any

from .. import _host
from .._errors import HostError
from ..http import Pending, Request, Response


def adapt(httpx: Any) -> None:
    send, send_async = httpx.HTTPTransport.handle_request, httpx.AsyncHTTPTransport.handle_async_request
    # A client checks that a response's stream is of its own classes.
    exchange = type("Exchange", (_Exchange, httpx.SyncByteStream, httpx.AsyncByteStream), {})

    def handle_request(transport: object, request: Any) -> object:
        if _host.running is None:
            return send(transport, request)
        request.read()
        return exchange(httpx, request).response()

    async def handle_async_request(transport: object, request: Any) -> object:
        if _host.running is None:
            return await send_async(transport, request)
        await request.aread()
        return await exchange(httpx, request).response_async()

    httpx.HTTPTransport.handle_request = handle_request
    httpx.AsyncHTTPTransport.handle_async_request = handle_async_request


class _Exchange:
    """One request, which is also the stream of its response's body."""

    def __init__(self, httpx: Any, request: Any) -> None:
        self._httpx = httpx
        self._timeout: float | None = request.extensions.get("timeout", {}).get("read")
        try:
            self._pending = Pending(
                Request(request.method, str(request.url), request.headers.multi_items(), request.content)
            )
        except HostError as error:
            raise httpx.ConnectError(str(error)) from None

    @contextmanager
    def _failing_as(self, kind: type[Exception]) -> Iterator[None]:
        try:
            yield
        except TimeoutError:
            self.close()
            raise self._httpx.ReadTimeout("timed out") from None
        except HostError as error:
            raise kind(str(error)) from None

    def response(self) -> object:
        with self._failing_as(self._httpx.ConnectError):
            return self._response_with(self._pending.head(self._timeout))

    async def response_async(self) -> object:
        with self._failing_as(self._httpx.ConnectError):
            async with asyncio.timeout(self._timeout):
                return self._response_with(await self._pending.head_async())

    def _response_with(self, head: Response) -> object:
        headers = [(name.encode(), value.encode()) for name, value in head.headers]
        return self._httpx.Response(head.status, headers=headers, stream=self)

    def __iter__(self) -> Iterator[bytes]:
        with self._failing_as(self._httpx.ReadError):
            yield from self._pending.chunks(self._timeout)

    async def __aiter__(self) -> AsyncIterator[bytes]:
        chunks = self._pending.chunks_async()
        with self._failing_as(self._httpx.ReadError):
            while True:
                async with asyncio.timeout(self._timeout):
                    chunk = await anext(chunks, None)
                if chunk is None:
                    return
                yield chunk

    def close(self) -> None:
        self._pending.cancel()

    async def aclose(self) -> None:
        self._pending.cancel()
