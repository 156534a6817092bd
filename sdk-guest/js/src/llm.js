/** @import { ChatMessage, ChatRequest } from "skep" */
/** @import * as Wire from "./wire.js" */
/** @import { Skill } from "./skill.js" */

import * as host from "#host";
import { recall, remember } from "./conversation.js";
import { HostError, messageOf, Stop } from "./errors.js";
import { plainText, toWire } from "./part.js";
import { drain, isGenerator } from "./reply.js";
import { skillsById } from "./skill.js";
import { Task } from "./task.js";
import { asText, checkOptions, isObject, preview, tryJson } from "./values.js";

/** @type {typeof import("skep").llm} */
export const llm = {
  async chat(model, request, options = {}) {
    checkOptions(options, ["relay", "signal"], "llm.chat()");
    const { relay, signal } = options;
    signal?.throwIfAborted();
    const body = JSON.stringify(bodyOf(request));
    return JSON.parse(await host.llm.chat(asText(model, "a model's name"), body, Boolean(relay), signal));
  },

  async run(model, request, options = {}) {
    checkOptions(options, ["tools", "relay", "signal", "maxSteps", "remember"], "llm.run()");
    const { relay, signal, maxSteps = 10 } = options;
    const tools = skillsById(options.tools ?? [], "tools");
    /** @type {{ messages: ChatMessage[], tool_choice?: unknown }} */
    const body = {
      ...bodyOf(request),
      ...(tools.size > 0 && { tools: Array.from(tools.values(), declaration) }),
    };
    const context = options.remember ? host.runtime.task().contextId : undefined;
    const messages = context === undefined ? [...body.messages] : await recall(context, body.messages);
    for (let step = 1; ; step++) {
      const reply = await llm.chat(model, { ...body, messages }, { relay, signal });
      if (!reply.tool_calls?.length) {
        const answer = reply.content || reply.refusal || "";
        if (context !== undefined) await remember(context, body.messages, answer);
        return answer;
      }
      if (step >= maxSteps) {
        throw new HostError(
          "over-limit",
          `the model still calls tools after ${step} steps; \`maxSteps\` allows more`,
        );
      }
      const results = reply.tool_calls.map(async (call) => {
        return { role: "tool", tool_call_id: call.id, content: await useTool(tools, call.function) };
      });
      messages.push(reply, ...(await Promise.all(results)));
      // A forced choice would never let the model finish.
      delete body.tool_choice;
    }
  },
};

/** @type {(request: ChatRequest) => { messages: ChatMessage[] }} */
function bodyOf(request) {
  if (typeof request === "string") return { messages: [{ role: "user", content: request }] };
  if (Array.isArray(request)) return { messages: request };
  if (Array.isArray(request?.messages)) return request;
  throw new TypeError(`a request is a string, an array of messages or { messages }, not ${preview(request)}`);
}

/** @param {Skill} tool */
function declaration({ id, description, inputSchema }) {
  return { type: "function", function: { name: id, description, parameters: inputSchema } };
}

/**
 * A failure goes back to the model, which can often recover. A tool that stops with a question runs again
 * with the answer.
 * @type {(tools: Map<string, Skill>, call: { name: string, arguments: unknown }) => Promise<string>}
 */
async function useTool(tools, { name, arguments: given }) {
  const tool = tools.get(name);
  if (!tool) return `error: there is no tool \`${name}\`; the tools are: ${[...tools.keys()].join(", ")}`;
  // Some servers send an object, and some send nothing for no arguments.
  const args = typeof given === "string" ? tryJson(given.trim() || "{}") : (given ?? {});
  if (!isObject(args)) return "error: the arguments must be a JSON object";
  for (let task = host.runtime.task(); ; ) {
    try {
      let text = "";
      let result = await tool.invoke(structuredClone(args), new Task(task));
      if (isGenerator(result)) result = await drain(result, (piece) => (text += plainText(toWire(piece))));
      if (result instanceof Stop) throw result;
      return text + plainText(toWire(result));
    } catch (error) {
      if (error instanceof Stop && error.kind === "ask") task = answered(task, error);
      else {
        if (!(error instanceof Stop)) host.runtime.report(error);
        return `error: ${messageOf(error)}`;
      }
    }
  }
}

/**
 * The task as it would be in the turn after the question and its answer.
 * @type {(task: Wire.Task, stop: Stop) => Wire.Task}
 */
function answered(task, stop) {
  const question = stop.parts.flatMap(toWire);
  /** @type {Wire.Message[]} */
  const history = [
    ...task.history,
    { role: "user", parts: task.parts, extra: null },
    { role: "agent", parts: question, extra: null },
  ];
  try {
    return { ...task, history, parts: host.pause.ask(question) };
  } catch {
    // The turn can't wait here, so it ends with the question.
    throw stop;
  }
}
