"""On the official SDK for A2A 0.3."""

from a2a.server.agent_execution import AgentExecutor
from a2a.server.apps import A2AStarletteApplication
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from a2a.types import AgentCard, Part, TaskState, TextPart
from a2a.utils import new_task
from behaviour import SKILL, STREAMS, URL, behave, seen, serve


class Planner(AgentExecutor):
    async def execute(self, context, events):
        seen.append(context.get_user_input())
        if not context.current_task:
            await events.enqueue_event(new_task(context.message))
        updater = TaskUpdater(events, context.task_id, context.context_id)
        await behave(context, updater, lambda text: Part(TextPart(text=text)), TaskState.working)

    async def cancel(self, context, events):
        seen.append("cancel")
        await TaskUpdater(events, context.task_id, context.context_id).cancel()


card = AgentCard(
    name="Planner",
    description="Makes plans",
    version="2",
    capabilities={"streaming": STREAMS},
    skills=[SKILL],
    url=URL,
    default_input_modes=["text/plain"],
    default_output_modes=["text/plain"],
)
handler = DefaultRequestHandler(Planner(), InMemoryTaskStore())
serve(A2AStarletteApplication(card, handler).routes(rpc_url="/rpc"))
