"""The loop of a Python driver. ../sdk.py describes the commands."""

import json
import sys
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any

import httpx


class Credentials:
    """Gives the key to the SDK, which has to learn from the card how to send it."""

    def __init__(self, key: str | None) -> None:
        self.key = key

    async def get_credentials(self, _scheme: str, _context: object) -> str | None:
        return self.key


async def obey(call: Callable[..., Awaitable[Any]]) -> None:
    streams: list[AsyncIterator[Any]] = []
    http = httpx.AsyncClient(timeout=60, trust_env=False)

    async def run(method: str, params: dict[str, Any], to: dict[str, Any]) -> Any:
        if method == "next":
            return await anext(streams[params["stream"]], None)
        result = await call(http, to, method, params)
        if isinstance(result, AsyncIterator):
            streams.append(result)
            return {"stream": len(streams) - 1}
        return result

    for line in sys.stdin:
        try:
            reply = {"result": await run(**json.loads(line))}
        except Exception as error:
            reply = {"error": f"{type(error).__name__}: {error}"}
        print(json.dumps(reply), flush=True)
