import asyncio
import json
import sys

import httpx
from a2a.client import ClientConfig, ClientFactory
from google.adk.agents.remote_a2a_agent import RemoteA2aAgent
from google.adk.runners import InMemoryRunner


async def main(card, message, streaming):
    async with httpx.AsyncClient(timeout=60) as http:
        factory = ClientFactory(ClientConfig(httpx_client=http, streaming=streaming))
        agent = RemoteA2aAgent(name="remote", agent_card=card, a2a_client_factory=factory)
        events = await InMemoryRunner(agent).run_debug(message, quiet=True)
    *_, answer = (event for event in events if event.is_final_response() and event.content)
    return "".join(part.text for part in answer.content.parts if not part.thought)


print(json.dumps(asyncio.run(main(*json.loads(sys.argv[1])))))
