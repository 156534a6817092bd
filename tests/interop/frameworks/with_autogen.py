import asyncio
import json
import sys

from autogen_core import CancellationToken
from autogen_ext.tools.mcp import StreamableHttpServerParams, mcp_server_tools


async def main(url, calls):
    tools = {it.schema["name"]: it for it in await mcp_server_tools(StreamableHttpServerParams(url=url))}
    results = [await tools[name].run_json(arguments, CancellationToken()) for name, arguments in calls]
    return list(tools), list(map(str, results))


print(json.dumps(asyncio.run(main(*json.loads(sys.argv[1])))))
