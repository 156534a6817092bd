import asyncio
import json
import sys

from langchain_core.utils.function_calling import convert_to_openai_tool
from langchain_mcp_adapters.client import MultiServerMCPClient


async def main(url, calls):
    client = MultiServerMCPClient({"skep": {"url": url, "transport": "streamable_http"}})
    tools = {tool.name: tool for tool in await client.get_tools()}
    names = [convert_to_openai_tool(tool)["function"]["name"] for tool in tools.values()]
    return names, [str(await tools[name].ainvoke(arguments)) for name, arguments in calls]


print(json.dumps(asyncio.run(main(*json.loads(sys.argv[1])))))
