"""On the official SDK for A2A 1.0."""

from a2a.helpers import new_task_from_user_message
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from a2a.types import AgentCard, Part, TaskState
from behaviour import SKILL, STREAMS, URL, behave, seen, serve


class Planner(AgentExecutor):
    async def execute(self, context, events):
        seen.append(context.get_user_input())
        if not context.current_task:
            await events.enqueue_event(new_task_from_user_message(context.message))
        updater = TaskUpdater(events, context.task_id, context.context_id)
        await behave(context, updater, lambda text: Part(text=text), TaskState.TASK_STATE_WORKING)

    async def cancel(self, context, events):
        seen.append("cancel")
        await TaskUpdater(events, context.task_id, context.context_id).cancel()


card = AgentCard(
    name="Planner",
    description="Makes plans",
    version="2",
    capabilities={"streaming": STREAMS},
    skills=[SKILL],
    supported_interfaces=[{"url": URL, "protocol_binding": "JSONRPC", "protocol_version": "1.0"}],
)
handler = DefaultRequestHandler(Planner(), InMemoryTaskStore(), card)
serve([*create_agent_card_routes(card), *create_jsonrpc_routes(handler, "/rpc")])
