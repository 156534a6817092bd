"""`print`, `logging` and exceptions, on their way to the gateway's log."""

import io
import logging
import sys
import traceback
from typing import Any

from .. import _checks, _host
from ..output import Level
from . import limits, stage
from .gateway import GATEWAY

_MAX_LINE = 8 << 10
_MAX_FRAMES = 30
_HIDDEN = (f"{stage.ROOT}/skep/", "/world/", "/python/importlib/", "<frozen ")


def _log(level: Level, text: str) -> None:
    for line in _checks.text(text, "a log line").splitlines():
        if line.strip():
            GATEWAY.log(level, line)


class _Stream(io.RawIOBase):
    """Stands in for WASI's stdio, which at build time traps after a few kilobytes."""

    def __init__(self, level: Level) -> None:
        self._level: Level = level
        self._unfinished = b""

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        if _host.running is not None:
            self._unfinished += data
            if len(self._unfinished) > _MAX_LINE:
                self.finish()
            else:
                lines, _, self._unfinished = self._unfinished.rpartition(b"\n")
                _log(self._level, lines.decode(errors="replace"))
            if self._unfinished:
                _unfinished.add(self)
        return len(data)

    def finish(self) -> None:
        text, self._unfinished = self._unfinished, b""
        _log(self._level, text.decode(errors="replace"))


_unfinished: set[_Stream] = set()


def capture_stdio() -> None:
    def stream(level: Level) -> io.TextIOWrapper:
        raw: Any = _Stream(level)
        return io.TextIOWrapper(raw, "utf-8", "backslashreplace", write_through=True)

    sys.stdout, sys.stderr = stream("info"), stream("warn")


def finish_lines() -> None:
    while _unfinished:
        _unfinished.pop().finish()


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        _log(_level(record.levelno), self.format(record))


def _level(number: int) -> Level:
    if number >= logging.WARNING:
        return "error" if number >= logging.ERROR else "warn"
    return "info" if number >= logging.INFO else "debug"


def capture_logging() -> None:
    """Keeps the levels of `logging`, unless the agent has set it up in its own way."""
    if not logging.root.handlers:
        logging.root.addHandler(_Handler())
        if logging.root.level == logging.WARNING:
            logging.root.setLevel(logging.INFO)


def summary(error: BaseException) -> str:
    return limits.explain(error) or message(error)


def message(error: BaseException) -> str:
    try:
        text = str(error)
    except Exception:
        text = ""
    return f"{type(error).__name__}: {text}" if text else type(error).__name__


def location(error: BaseException) -> str | None:
    """The innermost line of the project's own code."""
    for frame, line in reversed(list(traceback.walk_tb(error.__traceback__))):
        generated = frame.f_code.co_filename.startswith("<")
        if not generated and str(frame.f_globals.get("__file__")).startswith(f"{stage.PROJECT}/"):
            return f"{frame.f_code.co_filename}, line {line}"
    return None


def format_traceback(error: BaseException) -> str:
    """Python's traceback, without the frames of the SDK and of the import system."""
    report = traceback.TracebackException.from_exception(error)
    pending = [report]
    while pending:
        each = pending.pop()
        visible = [frame for frame in each.stack if not frame.filename.startswith(_HIDDEN)]
        each.stack[:] = visible[-_MAX_FRAMES:]
        pending += filter(None, (each.__cause__, each.__context__))
    return "".join(report.format())


def exception(error: BaseException) -> None:
    # The first line stands alone, in case the gateway drops the rest.
    where = location(error)
    _log("error", f"{where}: {message(error)}" if where else message(error))
    _log("error", format_traceback(error))
