"""An echo tool on the official MCP SDK. Like skep, it keeps no sessions and answers in plain JSON."""

from mcp.server import MCPServer
from serving import serve

server = MCPServer("echo", log_level="WARNING")


@server.tool(name="echo__ask", structured_output=False)
async def ask(message: str) -> str:
    """Returns the message."""
    return message


serve(server.streamable_http_app(stateless_http=True, json_response=True))
