// `#host` in the sandbox. What an agent doesn't use is left out of its bundle and of its imports.

/** @import * as Wire from "../wire.js" */

import configImport from "skep:agent/config";
import llmImport from "skep:agent/llm";
import meshImport from "skep:agent/mesh";
import outputImport from "skep:agent/output";
import pauseImport from "skep:agent/pause";
import stateImport from "skep:agent/state";
import { catchUpAfter, chat } from "./calls.js";
import { report } from "./log.js";
import { setTimeout, whenIdle } from "./loop.js";
import { guard, requireTask } from "./turn.js";

export { files } from "./files.js";

/** @type {Wire.Output} */
export const output = /* @__PURE__ */ guard("output", outputImport);
/** @type {Wire.Config} */
export const config = /* @__PURE__ */ guard("config", configImport);
/** @type {Wire.State} */
export const state = /* @__PURE__ */ guard("state", stateImport);

const models = /* @__PURE__ */ guard("llm", llmImport);

/** @type {Wire.Llm} */
export const llm = {
  // Relayed text joins the result in order, so such a call runs alone.
  chat: (model, request, relay, signal) =>
    relay ? models.chat(model, request, true) : chat(model, request, signal),
};

const pauses = /* @__PURE__ */ guard("task", pauseImport);

/** @type {Wire.Pause} */
export const pause = {
  ask: (question) => catchUpAfter(() => pauses.ask(question)),
  sleep: (milliseconds) => catchUpAfter(() => pauses.sleep(milliseconds)),
};

const children = /* @__PURE__ */ guard("mesh", meshImport);

/** @type {Wire.Mesh} */
export const mesh = {
  peers: () => children.peers(),
  publish: (topic, part) => children.publish(topic, part),
  call(agent, skill, parts, relaysQuestions) {
    const id = children.start(agent, skill, parts);
    // Waiting blocks everything, so first let the agent start whatever else it means to.
    const idle = new Promise((resolve) => whenIdle(() => resolve(undefined)));
    return idle.then(() => catchUpAfter(() => (relaysQuestions ? waitRelaying(id) : children.wait(id))));
  },
};

/** @type {(id: string) => Wire.Part[]} */
function waitRelaying(id) {
  for (;;) {
    const reply = children.next(id);
    if (reply.tag === "completed") return reply.val;
    children.answer(id, pause.ask(reply.val));
  }
}

/** @type {Wire.Runtime} */
export const runtime = {
  task: () => requireTask("llm"),
  sleep: (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds)),
  report,
};
