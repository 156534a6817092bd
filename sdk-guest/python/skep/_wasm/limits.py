"""What Python can't do in the sandbox, explained to whoever tries."""

import socket
import sys
from collections.abc import Iterator
from traceback import walk_tb
from typing import NoReturn

from . import stage

_REMOTE = "run this code outside the sandbox, as a remote agent"
_NO_SOCKETS = f"needs sockets, which an agent doesn't have.\n  Call web APIs with `httpx`, or {_REMOTE}."
_NO_NATIVE_CODE = (
    "needs native code ({}), which an agent can't load.\n"
    f"  Use a pure-Python package, call a service with `skep.http`, or {_REMOTE}."
)

# These import successfully and fail only at their first request, often with a misleading error.
_NETWORK_CLIENTS = (
    *("ftplib", "http.server", "imaplib", "poplib", "smtplib", "aiohttp"),
    *("paho", "pg8000", "pika", "pymongo", "pymysql", "redis", "websocket", "websockets"),
)


class NativeCodeError(ModuleNotFoundError):
    """It is a `ModuleNotFoundError` so that a package with a pure fallback uses that."""

    def __init__(self, module: str) -> None:
        super().__init__(f"`{_owner(module)}` {_NO_NATIVE_CODE.format(module)}")
        self.module = module


class SocketError(OSError):
    def __init__(self, module: str | None = None) -> None:
        super().__init__(f"{f'`{module}`' if module else 'this code'} {_NO_SOCKETS}")
        self.module = module


def forbid_sockets() -> None:
    """The host refuses sockets anyway, but says only "Permission denied"."""

    def refuse(*arguments: object, **options: object) -> NoReturn:
        raise SocketError

    for name in ("getaddrinfo", "gethostbyname", "gethostbyaddr", "socketpair"):
        setattr(socket, name, refuse)
    socket.socket.__init__ = refuse  # type: ignore[method-assign]


def network_client(module: str) -> str | None:
    """The well-known network library that a module is part of."""
    return next((name for name in _NETWORK_CLIENTS if f"{module}.".startswith(f"{name}.")), None)


def _owner(module: str) -> str:
    top = module.partition(".")[0]
    return stage.OWNERS.get(top, top)


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ or (None if error.__suppress_context__ else error.__context__)


def explain(error: BaseException) -> str | None:
    """The cause and a hint, if a limit of the sandbox is behind an exception."""
    modules = [str(frame.f_globals.get("__name__")) for frame, _ in walk_tb(error.__traceback__)]
    # The outermost package is the one that the author asked for.
    package = next((_owner(name) for name in modules if name.partition(".")[0] in stage.OWNERS), None)
    client = next(filter(None, map(network_client, modules)), None)
    for cause in _chain(error):
        missing = cause.name if isinstance(cause, ModuleNotFoundError) else None
        if isinstance(cause, NativeCodeError):
            return f"`{package or _owner(cause.module)}` {_NO_NATIVE_CODE.format(cause.module)}"
        if isinstance(cause, SocketError):
            return str(SocketError(cause.module or package or client))
        if missing and missing.partition(".")[0] in sys.stdlib_module_names:
            needed = f", and `{package}` needs it" if package else ""
            return f"Python in the sandbox has no `{missing}`{needed}.\n  Do without it, or {_REMOTE}."
        if missing and "." not in missing and cause is error:
            return f"there is no module `{missing}`.\n  Add its package to requirements.txt."
    if client and isinstance(error, OSError):
        return str(SocketError(package or client))
    return None
