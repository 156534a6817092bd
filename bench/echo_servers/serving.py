"""Serves an application on a free port, with uvicorn at its fastest: uvloop, httptools and no access log."""

import socket

import uvicorn
from starlette.applications import Starlette


def serve(application: Starlette) -> None:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        print(f"listening on http://127.0.0.1:{listener.getsockname()[1]}", flush=True)
        config = uvicorn.Config(application, loop="uvloop", http="httptools", log_level="warning")
        uvicorn.Server(config).run([listener])
