"""SSE subscribers on bare sockets, which cost far less than the gateway that feeds them."""

import resource
import socket
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from urllib.parse import urlsplit

from .servers import Server

# Nothing else in a stream has these bytes, so a reader counts them and parses nothing.
EACH = "~"
LAST = "^"


@dataclass(frozen=True)
class Reading:
    counts: list[int]
    seconds: float
    cpu_seconds: float


def subscribed(
    server: Server, topic: str, count: int, stalled: bool = False
) -> AbstractContextManager[list[socket.socket]]:
    return opened(server, [f"/a2a/events?topic={topic}"] * count, stalled)


@contextmanager
def opened(server: Server, paths: list[str], stalled: bool = False) -> Iterator[list[socket.socket]]:
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    url = urlsplit(server.url)
    with ExitStack() as stack:
        streams = [stack.enter_context(socket.socket()) for _ in paths]
        for stream, path in zip(streams, paths, strict=True):
            if stalled:
                # With loopback's defaults, the kernel would take megabytes for each before it stalled.
                stream.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
                stream.setsockopt(socket.IPPROTO_TCP, socket.TCP_MAXSEG, 1400)
            stream.settimeout(60)
            stream.connect((url.hostname, url.port))
            stream.sendall(f"GET {path} HTTP/1.1\r\nHost: {url.netloc}\r\n\r\n".encode())
            if not (head := stream.recv(4096)).startswith(b"HTTP/1.1 200"):
                raise RuntimeError(f"a subscriber was refused: {head!r}")
        yield streams


def read_to_last(streams: list[socket.socket]) -> Reading:
    """Counts each stream's events. It reads the streams in turn, so each read takes all that has built up."""
    began, cpu_began = time.perf_counter(), time.thread_time()
    buffer, each, last = bytearray(1 << 20), ord(EACH), ord(LAST)
    counts = dict.fromkeys(streams, 0)
    unfinished = list(streams)
    while unfinished:
        for stream in list(unfinished):
            if not (size := stream.recv_into(buffer)):
                raise RuntimeError("the gateway dropped a subscriber")
            counts[stream] += buffer.count(each, 0, size)
            if buffer.find(last, 0, size) >= 0:
                unfinished.remove(stream)
        time.sleep(0.005)
    return Reading(list(counts.values()), time.perf_counter() - began, time.thread_time() - cpu_began)
