import asyncio
import json
import sys

from google.adk.agents import LlmAgent
from google.adk.models import BaseLlm, LlmResponse
from google.adk.runners import InMemoryRunner
from google.adk.tools.mcp_tool import McpToolset, StreamableHTTPConnectionParams
from google.genai import types


async def main(url, calls):
    names = []

    class Scripted(BaseLlm):
        async def generate_content_async(self, request, stream=False):
            parts = [types.Part(text="done")]
            if not names:
                names.extend(it.name for tool in request.config.tools for it in tool.function_declarations)
                parts = [types.Part.from_function_call(name=name, args=args) for name, args in calls]
            yield LlmResponse(content=types.Content(role="model", parts=parts))

    toolset = McpToolset(connection_params=StreamableHTTPConnectionParams(url=url, timeout=60))
    runner = InMemoryRunner(LlmAgent(name="caller", model=Scripted(model="scripted"), tools=[toolset]))
    events = await runner.run_debug("go", quiet=True)
    await runner.close()
    return names, [str(it.response) for event in events for it in event.get_function_responses()]


print(json.dumps(asyncio.run(main(*json.loads(sys.argv[1])))))
