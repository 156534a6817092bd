"""An A2A agent's behaviour, for either SDK. `ROUTES` let a test see it and steer it."""

import asyncio
import sys

import uvicorn
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route

PORT, STREAMS = int(sys.argv[1]), sys.argv[2] == "streams"
SKILL = {"id": "plan", "name": "Plan", "description": "Plans", "tags": []}
# The address that it binds, as many cards have.
URL = "http://0.0.0.0:1/rpc"

seen = []
gate = asyncio.Event()


async def behave(context, updater, part, working):
    def say(text):
        return updater.new_agent_message([part(text)])

    async def write(text, append):
        await updater.add_artifact([part(text)], artifact_id="answer", name="answer", append=append)

    match context.get_user_input().split():
        case ["ask"]:
            await write("Draft. ", append=False)
            return await updater.requires_input(say("Which day?"))
        case ["on", day]:
            await write(f"Booked {day}.", append=True)
        case ["hold"] | ["and", "hold"]:
            await updater.update_status(working, say("thinking"))
            await updater.add_artifact([part("before ")], artifact_id="held")
            await gate.wait()
            await updater.add_artifact([part("after")], artifact_id="held", append=True)
        case ["revise"]:
            await write("wrong", append=False)
            await updater.add_artifact([part("see page 2")], name="notes")
            await write("right", append=False)
        case ["context"]:
            return await updater.complete(say(f"{context.context_id} {context.message.metadata['skill']}"))
        case _:
            return await updater.failed(say("no such plan"))
    await updater.complete()


def serve(routes):
    async def show(request):
        return JSONResponse(seen)

    async def open_gate(request):
        gate.set()
        return JSONResponse(None)

    app = Starlette(routes=[*routes, Route("/seen", show), Route("/open", open_gate)])
    uvicorn.run(app, host="127.0.0.1", port=PORT, log_level="warning")
