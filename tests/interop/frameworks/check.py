"""Agent frameworks, as they are published. `run` installs them, and then starts this."""

import json
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from a2a_clients.peers import Worker
from gateway import ROOT

FIXTURE = {"agents/fixture.wasm": ROOT / "target/guests/out/fixture.wasm"}
NO_TELEMETRY = {
    "OTEL_SDK_DISABLED": "true",
    "CREWAI_DISABLE_TELEMETRY": "true",
    "CREWAI_DISABLE_VERSION_CHECK": "true",
    "CREWAI_TRACING_ENABLED": "false",
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "ANONYMIZED_TELEMETRY": "False",
    "DO_NOT_TRACK": "1",
}
TEXT = {"type": "string"}
# Each of these is valid, and some client can't read it as it is written.
AWKWARD = {
    "pair": {"type": "array", "prefixItems": [{"type": "number"}] * 2, "minItems": 2, "maxItems": 2},
    "mixed": {"type": "array", "prefixItems": [TEXT, {"type": "integer"}], "items": False},
    "list": {"type": "array"},
    "anything": True,
    "maybe": {"type": ["integer", "null"], "format": "uint32", "minimum": 0},
    "mail": {"type": "string", "format": "idn-email", "pattern": r"^(?!\.)\p{L}"},
    "when": {"type": "string", "format": "date-time"},
    "fixed": {"const": "a"},
    "choice": {"enum": [1, "a", None]},
    "either": {"oneOf": [TEXT, {"type": "object", "properties": {"_id": TEXT}}]},
    "both": {"allOf": [{"$ref": "#/$defs/tree"}, {"required": ["name"]}]},
    "described": {"allOf": [{"$ref": "#/$defs/word"}], "description": "A word"},
    "tree": {"$ref": "#/$defs/tree"},
    "same": {"$ref": "#/properties/it"},
    "map": {"type": "object", "patternProperties": {"^x": TEXT}, "additionalProperties": False},
}
TREE = {"type": "object", "properties": {"name": TEXT, "kids": {"items": {"$ref": "#/$defs/tree"}}}}
SKILLS = [
    {"id": name, "inputSchema": {"properties": {"it": schema}, "$defs": {"tree": TREE, "word": TEXT}}}
    for name, schema in AWKWARD.items()
    if name != "same"
] + [
    {"id": "same", "inputSchema": {"properties": {"it": TEXT, "other": AWKWARD["same"]}}},
    {"id": "names", "inputSchema": {"properties": dict.fromkeys(["_id", "$top", "from", "a-b"], TEXT)}},
    {"id": "value", "inputSchema": {"type": ["array", "null"]}},
    {
        "id": "route",
        "inputSchema": {
            "anyOf": [
                {"properties": {"at": AWKWARD["pair"]}, "required": ["at"]},
                {"properties": {"city": TEXT}, "required": ["city"]},
            ]
        },
        "outputSchema": {"type": "object", "properties": {"due": AWKWARD["when"]}},
    },
]


def run(framework, script, home, *arguments):
    command = [ROOT / f"target/frameworks/{framework}/bin/python", Path(__file__).with_name(script)]
    environment = {**NO_TELEMETRY, "HOME": home}
    ran = subprocess.run([*command, json.dumps(arguments)], env=environment, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr[-3000:]
    return json.loads(ran.stdout.splitlines()[-1])


def words(name):
    """CrewAI respells the names of tools."""
    return name.replace("-", "_").replace("__", "_").lower()


@pytest.mark.parametrize("name", ["langchain", "openai_agents", "adk", "llamaindex", "autogen", "crewai"])
def test_it_lists_every_tool_and_calls_them(serve, tmp_path, name):
    gateway = serve(agents=["echo", "weather-agent"], files=FIXTURE)
    worker = Worker(gateway, skills=SKILLS)
    gateway.http.get(f"/a2a/inbox/{worker.name}", params={"timeout": 0})
    listed = gateway.http.post("/mcp", json={"jsonrpc": "2.0", "id": 1, "method": "tools/list"}).json()
    served = [tool["name"] for tool in listed["result"]["tools"]]
    calls = [
        ("weather-agent__get-weather", {"city": "Oslo"}),
        (next(tool for tool in served if tool.endswith("__route")), {"at": [59.9, 10.7]}),
    ]

    def serve_route():
        (part,) = worker.take()["parts"]
        worker.answer({"outcome": "completed", "parts": [{"data": {"due": "2030-01-31T09:30:00"}}]})
        return part["data"]

    with ThreadPoolExecutor() as pool:
        running = pool.submit(run, name, f"with_{name}.py", tmp_path, f"{gateway.url}/mcp/", calls)
        serving = pool.submit(serve_route)
        names, (weather, route) = running.result()
    assert sorted(map(words, names)) == sorted(map(words, served))
    assert "Oslo is sunny" in weather
    assert "2030-01-31T09:30:00" in route
    assert serving.result() == {"at": [59.9, 10.7]}


@pytest.mark.parametrize("streaming", [True, False])
def test_adk_gets_the_whole_answer_of_a_streaming_agent_over_a2a(serve, tmp_path, streaming):
    card = f"{serve(files=FIXTURE).url}/agents/fixture/.well-known/agent-card.json"
    assert run("adk", "with_adk_a2a.py", tmp_path, card, "stream 3 5", streaming) == "0 1 2 done"
