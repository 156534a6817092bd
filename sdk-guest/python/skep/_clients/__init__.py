"""Has the usual HTTP clients send through the host while a task runs, in the sandbox and in tests alike."""

from .._on_import import on_import


def _adapt_http_client(module: object) -> None:
    from . import connection

    connection.adapt(module)


def _adapt_httpx(module: object) -> None:
    from . import transport

    transport.adapt(module)


def install() -> None:
    on_import("http.client", _adapt_http_client)
    on_import("urllib3.connection", _adapt_http_client)
    on_import("httpx", _adapt_httpx)
    on_import("httpx2", _adapt_httpx)
