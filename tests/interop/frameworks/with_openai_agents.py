import asyncio
import json
import sys

from agents.mcp import MCPServerStreamableHttp
from agents.tool_context import ToolContext

from agents import Agent, RunContextWrapper


async def main(url, calls):
    async with MCPServerStreamableHttp({"url": url}, client_session_timeout_seconds=60) as server:
        agent = Agent(name="user", mcp_servers=[server])
        tools = {tool.name: tool for tool in await agent.get_all_tools(RunContextWrapper(None))}
        results = []
        for name, arguments in calls:
            text = json.dumps(arguments)
            context = ToolContext(None, tool_name=name, tool_call_id="1", tool_arguments=text)
            results.append(str(await tools[name].on_invoke_tool(context, text)))
        return list(tools), results


print(json.dumps(asyncio.run(main(*json.loads(sys.argv[1])))))
