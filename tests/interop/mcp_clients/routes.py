"""The fixture agent, and the ways in which a client can reach it."""

import json
import subprocess
from dataclasses import asdict, dataclass, replace

from gateway import ROOT, SKEP, TIMEOUT
from mcp import Client, StdioServerParameters
from mcp.client.oauth import BearerAuth

TOOLS = ROOT / "target/mcp"
WASM = ROOT / "target/guests/out/mcp-fixture.wasm"
FIXTURE = {"agents/fixture.wasm": WASM}
LEGACY, MODERN = "2025-11-25", "2026-07-28"


def spares(count):
    """Settings that give the fixture so many more tools, prompts and resources."""
    return f"[config]\nspares = '{count}'\n"


@dataclass(frozen=True)
class Route:
    """A URL, or else the flags of `skep mcp`."""

    url: str | None = None
    key: str | None = None
    flags: tuple = ()
    prefix: str = "fixture__"
    revision: str = MODERN

    def speaking(self, revision):
        return replace(self, revision=revision)

    def connect(self, **options):
        """The official Python client."""
        server = self.url or StdioServerParameters(command=str(SKEP), args=["mcp", *self.flags])
        auth = BearerAuth(self.key) if self.key else None
        mode = "legacy" if self.revision == LEGACY else "auto"
        return Client(server, mode=mode, read_timeout_seconds=TIMEOUT, **{"auth": auth, **options})

    def run_npm_tests(self):
        environment = {"ROUTE": json.dumps({**asdict(self), "command": str(SKEP)})}
        command = [TOOLS / "node", "--test-reporter=spec", TOOLS / "client.test.js"]
        subprocess.run(command, env=environment, timeout=TIMEOUT, check=True)


def every_agent(gateway, key=None):
    return Route(f"{gateway.url}/mcp", key)


def one_agent(gateway, key=None):
    return Route(f"{gateway.url}/agents/fixture/mcp", key, prefix="")


def stdio(gateway):
    """A server of its own, on the gateway's folders."""
    return Route(flags=("--agents", str(gateway.folder / "agents"), "--data", str(gateway.folder / ".skep")))


def relay(gateway, key=None):
    return Route(flags=("--url", gateway.url, *(("--key", key) if key else ())))


def text(result):
    return "".join(item.text for item in result.content)


async def pages(list_page, field):
    """Every page of a list."""
    page = await list_page()
    found = [getattr(page, field)]
    while page.next_cursor:
        page = await list_page(cursor=page.next_cursor)
        found.append(getattr(page, field))
    return found


async def tools(client):
    return {tool.name: tool for page in await pages(client.list_tools, "tools") for tool in page}
