"""Drives the Python SDK 1.x."""

import asyncio
from functools import cache
from typing import Any

import grpc
import httpx
from a2a import types
from a2a.client import A2ACardResolver, AuthInterceptor, ClientConfig, create_client
from commands import Credentials, obey
from google.protobuf.json_format import MessageToDict, ParseDict

METHODS = {
    "SendMessage": ("send_message", types.SendMessageRequest),
    "SendStreamingMessage": ("send_message", types.SendMessageRequest),
    "GetTask": ("get_task", types.GetTaskRequest),
    "ListTasks": ("list_tasks", types.ListTasksRequest),
    "CancelTask": ("cancel_task", types.CancelTaskRequest),
    "SubscribeToTask": ("subscribe", types.SubscribeToTaskRequest),
    "GetExtendedAgentCard": ("get_extended_agent_card", types.GetExtendedAgentCardRequest),
    "CreateTaskPushNotificationConfig": (
        "create_task_push_notification_config",
        types.TaskPushNotificationConfig,
    ),
    "GetTaskPushNotificationConfig": (
        "get_task_push_notification_config",
        types.GetTaskPushNotificationConfigRequest,
    ),
    "ListTaskPushNotificationConfigs": (
        "list_task_push_notification_configs",
        types.ListTaskPushNotificationConfigsRequest,
    ),
    "DeleteTaskPushNotificationConfig": (
        "delete_task_push_notification_config",
        types.DeleteTaskPushNotificationConfigRequest,
    ),
}


@cache
def channel(address: str) -> Any:
    return grpc.aio.insecure_channel(address, [("grpc.enable_http_proxy", 0)])


async def call(http: httpx.AsyncClient, to: dict[str, Any], method: str, params: Any) -> Any:
    if method == "card":
        return MessageToDict(await A2ACardResolver(http, to["url"]).get_agent_card())
    streaming = method != "SendMessage"
    config = ClientConfig(streaming, httpx_client=http, supported_protocol_bindings=[to["binding"]])
    config.grpc_channel_factory = channel
    client = await create_client(to["url"], config, [AuthInterceptor(Credentials(to["key"]))])

    name, request = METHODS[method]
    reply = getattr(client, name)(ParseDict(params, request()))
    if method == "SendMessage":
        [only] = [event async for event in reply]
        return MessageToDict(only)
    if method in ("SendStreamingMessage", "SubscribeToTask"):
        return (MessageToDict(event) async for event in reply)
    result = await reply
    return None if result is None else MessageToDict(result)


asyncio.run(obey(call))
