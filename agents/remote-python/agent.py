"""A remote agent, with only the standard library. Run it with `python3 agent.py`."""

import json
import os
import sys
import time
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError
from urllib.request import Request, urlopen

URL = os.environ.get("SKEP_URL", "http://127.0.0.1:10105").rstrip("/")
KEY = os.environ.get("SKEP_KEY")
NAME = "remote-python"
SKILL = {"id": "shout", "name": "Shout", "description": "Repeats a message in capitals"}
CARD = {"name": NAME, "description": "Shouts, from a Python process", "skills": [SKILL]}


def work(request: dict[str, Any]) -> dict[str, Any]:
    """Does one task, and returns its `result` or its `error`."""
    words = request["params"]["message"].split()
    if not words:
        return {"error": {"code": -32602, "message": "there is nothing to shout"}}
    progress(request, status=f"Shouting {len(words)} words")
    for word in words:
        progress(request, chunk=f"{word.upper()} ")
    return {"result": "!"}  # It follows the chunks.


def progress(request: dict[str, Any], **news: str) -> None:
    call("/a2a/rpc", {"jsonrpc": "2.0", "method": "task/progress", "params": {"id": request["id"], **news}})


def call(path: str, body: object = None) -> Any:
    headers = {"Content-Type": "application/json"} | ({"Authorization": f"Bearer {KEY}"} if KEY else {})
    data = None if body is None else json.dumps(body).encode()
    with urlopen(Request(URL + path, data, headers), timeout=60) as response:
        return json.loads(response.read() or "null")


def serve() -> None:
    call(f"/a2a/cards/card/default/default/{NAME}", CARD)
    while True:
        if request := call(f"/a2a/inbox/{NAME}?ack=true&timeout=30000"):
            try:
                progress(request)  # Acknowledges the task. Until then, it may go to another worker.
                call("/a2a/rpc", {"jsonrpc": "2.0", "id": request["id"], **work(request)})
            except HTTPError as error:
                if error.code != 409:  # The task has ended, as when its caller cancels it.
                    raise


while True:
    try:
        serve()
    except (OSError, HTTPException) as error:
        problem = f"{error.code} {error.read().decode()}" if isinstance(error, HTTPError) else str(error)
        if isinstance(error, HTTPError) and error.code in (401, 403):
            sys.exit(f"{URL}: {problem}\n  Set SKEP_KEY to the key of a worker that may serve {NAME}.")
        print(f"{URL}: {problem}; trying again", file=sys.stderr)
        time.sleep(1)
