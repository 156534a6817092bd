import asyncio
import json
import sys

from llama_index.tools.mcp import BasicMCPClient, McpToolSpec


async def main(url, calls):
    tools = {it.metadata.name: it for it in await McpToolSpec(BasicMCPClient(url)).to_tool_list_async()}
    names = [tool.metadata.to_openai_tool()["function"]["name"] for tool in tools.values()]
    return names, [str(await tools[name].acall(**arguments)) for name, arguments in calls]


print(json.dumps(asyncio.run(main(*json.loads(sys.argv[1])))))
