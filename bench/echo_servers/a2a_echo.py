"""An echo agent on the official A2A SDK. Like skep's, it answers with a completed task."""

from a2a.helpers import new_artifact, new_task
from a2a.server.agent_execution import AgentExecutor, RequestContext
from a2a.server.events import EventQueue
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_jsonrpc_routes
from a2a.server.tasks import InMemoryTaskStore
from a2a.types import AgentCapabilities, AgentCard, AgentInterface, AgentSkill, TaskState
from a2a.utils.errors import TaskNotCancelableError
from serving import serve
from starlette.applications import Starlette


class Echo(AgentExecutor):
    async def execute(self, context: RequestContext, event_queue: EventQueue) -> None:
        assert context.message and context.task_id and context.context_id
        artifacts = [new_artifact(list(context.message.parts), "result")]
        # One event, which is the least work that the SDK can do for a task.
        task = new_task(
            context.task_id, context.context_id, TaskState.TASK_STATE_COMPLETED, artifacts, [context.message]
        )
        await event_queue.enqueue_event(task)

    async def cancel(self, context: RequestContext, event_queue: EventQueue) -> None:
        raise TaskNotCancelableError


card = AgentCard(
    name="echo",
    description="Returns the parts that it was given",
    version="1",
    supported_interfaces=[
        AgentInterface(url="/agents/echo/", protocol_binding="JSONRPC", protocol_version="1.0")
    ],
    capabilities=AgentCapabilities(streaming=False),
    default_input_modes=["text/plain"],
    default_output_modes=["text/plain"],
    skills=[AgentSkill(id="echo", name="echo", description="Echoes", tags=["echo"])],
)
handler = DefaultRequestHandler(Echo(), InMemoryTaskStore(), card)
serve(Starlette(routes=create_jsonrpc_routes(handler, "/agents/echo/")))
