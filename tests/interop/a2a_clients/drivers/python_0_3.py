"""Drives the Python SDK 0.3. A stream's events are `{task, update}`: the task as the SDK has built it up."""

import asyncio
from typing import Any

import httpx
from a2a import types
from a2a.client import A2ACardResolver, AuthInterceptor, ClientConfig, ClientFactory
from commands import Credentials, obey

METHODS = {
    "tasks/get": ("get_task", types.TaskQueryParams),
    "tasks/cancel": ("cancel_task", types.TaskIdParams),
    "tasks/pushNotificationConfig/set": ("set_task_callback", types.TaskPushNotificationConfig),
    "tasks/pushNotificationConfig/get": ("get_task_callback", types.GetTaskPushNotificationConfigParams),
}


def plain(model: Any) -> Any:
    return model and model.model_dump(mode="json", exclude_none=True)


async def call(http: httpx.AsyncClient, to: dict[str, Any], method: str, params: Any) -> Any:
    card = await A2ACardResolver(http, to["url"]).get_agent_card()
    if method == "card":
        return plain(card)
    factory = ClientFactory(ClientConfig(streaming=method != "message/send", httpx_client=http))
    client = factory.create(card, interceptors=[AuthInterceptor(Credentials(to["key"]))])

    if method == "agent/getAuthenticatedExtendedCard":
        return plain(await client.get_card())
    if method in METHODS:
        name, request = METHODS[method]
        return plain(await getattr(client, name)(request.model_validate(params)))
    if method == "tasks/resubscribe":
        events = client.resubscribe(types.TaskIdParams.model_validate(params))
    else:
        send = types.MessageSendParams.model_validate(params)
        events = client.send_message(send.message, configuration=send.configuration)
    if method == "message/send":
        [(task, _)] = [event async for event in events]
        return plain(task)
    return ({"task": plain(task), "update": plain(update)} async for task, update in events)


asyncio.run(obey(call))
