// Drives the JavaScript SDK. ../sdk.py describes the commands.

import { createInterface } from "node:readline";
import * as types from "@a2a-js/sdk";
import {
  ClientFactory,
  DefaultAgentCardResolver,
  JsonRpcTransportFactory,
  RestTransportFactory,
} from "@a2a-js/sdk/client";

const transports = { JSONRPC: JsonRpcTransportFactory, "HTTP+JSON": RestTransportFactory };
const sent = { toJSON: (result) => types.SendMessageResponse.toJSON({ payload: tagged(result) }) };
const tagged = (value) => ({ $case: "status" in value ? "task" : "message", value });
const Config = types.TaskPushNotificationConfig;

// The client's function, and the types of its request and its result.
const methods = {
  SendMessage: ["sendMessage", types.SendMessageRequest, sent],
  SendStreamingMessage: ["sendMessageStream", types.SendMessageRequest],
  GetTask: ["getTask", types.GetTaskRequest, types.Task],
  ListTasks: ["listTasks", types.ListTasksRequest, types.ListTasksResponse],
  CancelTask: ["cancelTask", types.CancelTaskRequest, types.Task],
  SubscribeToTask: ["resubscribeTask", types.SubscribeToTaskRequest],
  CreateTaskPushNotificationConfig: ["createTaskPushNotificationConfig", Config, Config],
  GetTaskPushNotificationConfig: [
    "getTaskPushNotificationConfig",
    types.GetTaskPushNotificationConfigRequest,
    Config,
  ],
  ListTaskPushNotificationConfigs: [
    "listTaskPushNotificationConfig",
    types.ListTaskPushNotificationConfigsRequest,
    types.ListTaskPushNotificationConfigsResponse,
  ],
  DeleteTaskPushNotificationConfig: [
    "deleteTaskPushNotificationConfig",
    types.DeleteTaskPushNotificationConfigRequest,
  ],
};
const streams = [];

async function run({ method, params, to }) {
  if (method === "next") {
    const { done, value } = await streams[params.stream].next();
    return done ? null : types.StreamResponse.toJSON(value);
  }
  if (method === "card") return new DefaultAgentCardResolver().resolve(to.url);

  const factory = new ClientFactory({ transports: [new transports[to.binding]()] });
  const client = await factory.createFromUrl(to.url);
  const options = { serviceParameters: to.key ? { Authorization: `Bearer ${to.key}` } : {} };
  if (method === "GetExtendedAgentCard") return client.getAgentCard(options);

  const [name, request, response] = methods[method];
  const result = await client[name](request.fromJSON(params), options);
  if (result?.[Symbol.asyncIterator]) return { stream: streams.push(result) - 1 };
  return response?.toJSON(result) ?? null;
}

for await (const line of createInterface({ input: process.stdin })) {
  const reply = await run(JSON.parse(line)).then(
    (result) => ({ result }),
    (error) => ({ error: `${error.name}: ${error.message}` }),
  );
  console.log(JSON.stringify(reply));
}
