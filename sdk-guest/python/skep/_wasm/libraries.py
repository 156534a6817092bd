"""Fits well-known libraries to the sandbox, as each is imported."""

import importlib
import sys
from contextlib import AbstractAsyncContextManager, AbstractContextManager
from typing import Any

from .. import _clients
from .._on_import import on_import
from . import jiter, ssl, stage

# A library imports these at first use, which would compile them in every task.
_NEEDED_LATER = {
    "asyncio": ("skep._event_loop",),
    "http.client": ("encodings.idna",),
    "openai": ("openai.resources.chat", "openai.resources.embeddings"),
    "requests": ("netrc",),
}


def install() -> None:
    sys.modules["ssl"] = ssl
    if "jiter" in stage.OWNERS:
        sys.modules["jiter"] = jiter
    _clients.install()
    on_import("asyncio", _use_own_event_loop)
    on_import("certifi", _skip_certificate_file)
    on_import("httpx", _skip_connection_pool)
    on_import("httpx2", _skip_connection_pool)
    on_import("requests.adapters", _skip_certificate_check)


def preload() -> None:
    for library, modules in _NEEDED_LATER.items():
        for module in modules if library in sys.modules else ():
            importlib.import_module(module)


def _use_own_event_loop(asyncio: Any) -> None:
    def new_event_loop() -> object:
        from .._event_loop import EventLoop

        return EventLoop()

    asyncio.new_event_loop = asyncio.events.new_event_loop = new_event_loop


class _NoPool(AbstractContextManager["_NoPool"], AbstractAsyncContextManager["_NoPool"]):
    def __exit__(self, *error: object) -> None: ...

    async def __aexit__(self, *error: object) -> None: ...

    def close(self) -> None: ...

    async def aclose(self) -> None: ...


def _skip_connection_pool(httpx: Any) -> None:
    """It would load certificates and a second HTTP library, for connections that it never makes."""

    def initialize(transport: Any, *arguments: object, **options: object) -> None:
        transport._pool = _NoPool()

    httpx.HTTPTransport.__init__ = httpx.AsyncHTTPTransport.__init__ = initialize


def _skip_certificate_file(certifi: Any) -> None:
    """It would unpack its file into a temporary folder."""
    certifi.where = certifi.core.where = lambda: "the gateway's certificates"


def _skip_certificate_check(adapters: Any) -> None:
    """It would look for that file."""
    adapters.HTTPAdapter.cert_verify = lambda *arguments, **options: None
