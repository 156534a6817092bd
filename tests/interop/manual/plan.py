"""What becomes of the manual's examples. Each is named by its page and an excerpt that only it has.

Shell blocks are run, TOML is loaded and JSON is parsed with no entry here. Any other block needs one.
"""

from dataclasses import dataclass

# Commands that are not run, by how they begin.
COMMANDS_NOT_RUN = {
    ("README.md", "cargo install"): "It builds the binary that is under test",
    ("c.md", "sudo apt-get install"): "`install`, in this folder, does that",
    ("rust.md", "rustup target add"): "`install`, in this folder, finds a Rust with a wasm target",
    ("cluster.md", "nats-server"): "It runs until it is stopped. tests/cluster starts one in the same way",
    ("cluster.md", "skep --store"): "It needs that server",
    ("deployment.md", "sudo "): "It changes the machine. scripts/check-install runs the package's service",
    ("deployment.md", "(umask 077; echo"): "It is for the compose file, which needs a container engine",
    ("install.md", "cargo install"): "It builds skep, which scripts/check-install does",
    ("install.md", "pip install"): "It needs a wheel, which scripts/check-install builds and installs",
    ("install.md", "tar "): "It needs a release archive, which scripts/check-install builds and unpacks",
    ("install.md", "sudo "): "It changes the machine",
    ("mcp.md", "claude mcp add"): "It needs Claude Code, and changes its settings",
}

A2A_DOCS = "a2a_clients/test_docs.py runs it"
FRAGMENT = "A fragment, which uses names that it doesn't define"
MESSAGE = "An error's wording, for an agent that the page doesn't show"

# Blocks that nothing in this folder checks.
BLOCKS_NOT_RUN = {
    ("a2a.md", "import create_client"): A2A_DOCS,
    ("a2a.md", "import ClientFactory,"): A2A_DOCS,
    ("a2a.md", "@a2a-js/sdk"): A2A_DOCS,
    ("architecture.md", "→"): "A diagram",
    ("bus.md", "new WebSocket"): "For a browser. test_deployment.py opens a socket in the same way",
    ("c.md", '{"forecast"'): FRAGMENT,
    ("c.md", "inputResponses"): FRAGMENT,
    ("c.md", "skep_artifact"): FRAGMENT,
    ("c.md", "skep_json_quote"): FRAGMENT,
    ("capabilities.md", "denied: billing"): MESSAGE,
    ("capabilities.md", "base_url"): FRAGMENT,
    ("client.md", "use skep_client"): FRAGMENT,
    ("client.md", "client.stream"): FRAGMENT,
    ("client.md", "client.subscribe"): FRAGMENT,
    ("client.md", "Card::new"): FRAGMENT,
    ("concepts.md", "→"): "A diagram",
    ("javascript.md", "Promise<Forecast>"): FRAGMENT,
    ("javascript.md", "z.object"): FRAGMENT,
    ("javascript.md", "cart.items"): MESSAGE,
    ("javascript.md", "inputResponses"): FRAGMENT,
    ("javascript.md", "output.artifact"): FRAGMENT,
    ("javascript.md", "llm.run"): FRAGMENT,
    ("javascript.md", "needs sockets"): MESSAGE,
    ("python.md", "-> Forecast"): FRAGMENT,
    ("python.md", "inputResponses"): FRAGMENT,
    ("python.md", "output.artifact"): FRAGMENT,
    ("python.md", "rates = http.get"): FRAGMENT,
    ("python.md", "asyncio.gather"): FRAGMENT,
    ("rust.md", "Result<Forecast>"): FRAGMENT,
    ("rust.md", "inputResponses"): FRAGMENT,
    ("rust.md", "output::artifact"): FRAGMENT,
    ("rust.md", "mesh::start"): FRAGMENT,
    ("rust.md", "update_json"): FRAGMENT,
    ("rust.md", "#[test]"): "It would take a second, native build of the SDK",
}

# Blocks that test_shell.py saves in the project that the page's `skep new` makes, before the page builds it.
PROJECT_FILES = {
    ("README.md", "package main"): "shout.go",
    ("building.md", 'language = "js"'): "greeter/skep-project.toml",
    ("c.md", "Converts temperatures"): "temperature/agent.c",
    ("javascript.md", "Converts temperatures"): "temperature/agent.js",
    ("python.md", "Converts temperatures"): "temperature/agent.py",
    ("rust.md", "Converts temperatures"): "temperature/src/lib.rs",
}

# Programs that test_clients.py runs, each of which prints the weather in Oslo.
CLIENTS = [("mcp.md", "from mcp import Client"), ("mcp.md", "@modelcontextprotocol/sdk")]

# The files that test_deployment.py checks. UNIT is a drop-in for packaging/skep.service.
UNIT = ("deployment.md", "[Service]")
NGINX = ("deployment.md", "proxy_pass")


@dataclass(frozen=True)
class Source:
    """A file that is made of a page's blocks, and of the lines around them that the page leaves out."""

    page: str
    path: str
    excerpts: tuple[str, ...]
    before: str = ""
    after: str = ""


@dataclass(frozen=True)
class Project:
    """test_agents.py runs `skep new sample`, saves the sources in `sample/`, and runs `check`."""

    language: str
    sources: tuple[Source, ...]
    check: str
    prints: str


BUILD_AND_INSPECT = "skep build sample && skep inspect agents/sample.wasm"

PROJECTS = {
    "c-notes": Project(
        "c",
        (Source("c.md", "agent.c", ("Keeps notes",), before="#include <skep.h>"),),
        f"{BUILD_AND_INSPECT} --json",
        "notes://{day}",
    ),
    "c-skills": Project(
        "c",
        (
            Source(
                "c.md",
                "agent.c",
                ("From which day?", "skep_http_get"),
                before="#include <skep.h>",
                after="""static const skep_skill skills[] = {
                    {"book", "Books.", SKEP_PARAMS({"city", SKEP_STRING}), book}};
                    SKEP_AGENT("Books", .skills = SKEP_SKILLS(skills), .on_message = rate);""",
            ),
        ),
        "skep build sample && echo Monday | skep run agents/sample.wasm --skill book Oslo",
        "Booked in Oslo from Monday",
    ),
    "js-notes": Project(
        "js",
        (Source("javascript.md", "agent.js", ("Keeps notes",)),),
        f"{BUILD_AND_INSPECT} --json",
        "notes://{day}",
    ),
    "js-test": Project(
        "js",
        (
            Source(
                "javascript.md",
                "agent.js",
                ("function book",),
                before='import { agent, Stop } from "skep";',
                after='export default agent("Books", { skills: [book] });',
            ),
            Source(
                "javascript.md",
                "agent.test.js",
                ("skep/testing",),
                before='import assert from "node:assert/strict"; import { test } from "node:test";',
            ),
        ),
        "skep build sample && cd sample && npm test",
        "booking asks for the day",
    ),
    # Natively, since another 21 MB agent would take most of a minute to build and load.
    "python-test": Project(
        "python",
        (
            Source(
                "python.md",
                "agent.py",
                ("def book", "@agent.resource", "def stock"),
                before="from datetime import date\n"
                "from skep import Agent, Ask, Part, Task, llm, mesh, state\n"
                'agent = Agent("Books")',
            ),
            Source("python.md", "test_agent.py", ("skep.testing",)),
        ),
        'cd sample && "$PYTHON" -m pytest',
        "1 passed",
    ),
    "rust-notes": Project(
        "rust",
        (
            Source(
                "rust.md",
                "src/lib.rs",
                ("fn book(", "Keeps notes"),
                before="use skep_agent::{Part, Result, Stop, Task, agent, prompt, resource, skill, state};",
            ),
        ),
        f"{BUILD_AND_INSPECT} --json",
        "notes://{day}",
    ),
    "rust-chat": Project(
        "rust",
        (Source("rust.md", "src/lib.rs", ("Answers questions",)),),
        BUILD_AND_INSPECT,
        "Answers questions",
    ),
}
