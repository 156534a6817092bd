"""The official clients, each in a process of its own, so that the same tests serve them all.

A driver reads lines of `{method, params, to: {url, binding, key}}`, calls its SDK, and writes `{result}` or
`{error}`. Params and results are in A2A's JSON form. A streaming method gives `{stream}`, which the method
`next` reads until it gives null. The method `card` fetches the public card.
"""

import json
import shutil
import subprocess
import sys
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from gateway import ROOT, Gateway

DRIVERS = Path(__file__).with_name("drivers")
TOOLS = ROOT / "target/a2a"
NODE = TOOLS / "node"


def python_1():
    return [sys.executable, DRIVERS / "python_1.py"]


@cache
def python_0_3():
    python = TOOLS / "python-0.3/bin/python"
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", python.parents[1]], check=True)
    pip = [sys.executable, "-m", "pip", "--python", python, "--disable-pip-version-check", "--quiet"]
    subprocess.run([*pip, "install", "--requirement", DRIVERS / "requirements-0.3.txt"], check=True)
    return [python, DRIVERS / "python_0_3.py"]


@cache
def node():
    NODE.mkdir(parents=True, exist_ok=True)
    for name in ("package.json", "node.mjs"):
        shutil.copy(DRIVERS / name, NODE)
    subprocess.run([ROOT / "scripts/need", "npm"], check=True)
    subprocess.run(["npm", "install", "--no-audit", "--no-fund", "--ignore-scripts"], cwd=NODE, check=True)
    return ["node", NODE / "node.mjs"]


class SdkError(Exception):
    """What the SDK raised: its class's name, then its message."""


@dataclass(frozen=True)
class Client:
    driver: subprocess.Popen
    gateway: Gateway
    binding: str
    key: str | None
    agent: str = "fixture"

    def but(self, **changes):
        return replace(self, **changes)

    def call(self, method, **params):
        to = {"url": f"{self.gateway.url}/agents/{self.agent}/", "binding": self.binding, "key": self.key}
        print(json.dumps({"method": method, "params": params, "to": to}), file=self.driver.stdin, flush=True)
        reply = json.loads(self.driver.stdout.readline())
        if "error" in reply:
            raise SdkError(reply["error"])
        return reply["result"]

    def stream(self, method, **params):
        handle = self.call(method, **params)
        return iter(lambda: self.call("next", **handle), None)
