import json
import sys

from crewai.utilities.string_utils import sanitize_tool_name
from crewai_tools import MCPServerAdapter


def main(url, calls):
    with MCPServerAdapter({"url": url, "transport": "streamable-http"}) as listed:
        tools = {tool.name: tool for tool in listed}
        return list(tools), [
            str(tools[sanitize_tool_name(name)].run(**arguments)) for name, arguments in calls
        ]


print(json.dumps(main(*json.loads(sys.argv[1]))))
