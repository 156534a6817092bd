// `#host` in Node.

/** @import { Agent } from "skep" */
/** @import * as Wire from "../wire.js" */

import { inspect } from "node:util";
import { cardToWire } from "../card.js";
import { HostError } from "../errors.js";
import { fromWire, Part, plainText, toWire } from "../part.js";
import { world } from "./world.js";

export { files } from "./files.js";

/** @type {<T>(table: Record<string, T> | undefined, key: string) => T | undefined} */
const lookUp = (table, key) => (table && Object.hasOwn(table, key) ? table[key] : undefined);

/** @type {(name: string, option: string) => HostError} */
const denied = (name, option) =>
  new HostError("denied", `\`${name}\` is not in the \`${option}\` of this Host`);

/** @type {Wire.Output} */
export const output = {
  status: (text) => world().turn.statuses.push(text),
  chunk: (part) => world().turn.chunks.push(new Part(part)),
  artifact: (name, parts) => world().turn.artifacts.push({ name, parts: fromWire(parts) }),
  detail: (json) => world().turn.details.push(JSON.parse(json)),
  log: (level, text) => world().turn.logs.push({ level, text }),
};

/** @type {Wire.Pause} */
export const pause = {
  ask(question) {
    const answer = world().answers.shift();
    if (!answer) throw new HostError("failed", "no answer is left in the `answers` of this Host");
    world().turn.asked.push(plainText(question));
    return answer;
  },

  sleep(millis) {
    world().turn.slept += Number(millis);
  },
};

/** @type {Wire.Config} */
export const config = {
  get: (key) => lookUp(world().options.config, key) ?? null,
};

/** @type {Wire.State} */
export const state = {
  get: (key) => world().state.get(key)?.slice() ?? null,
  set: (key, value) => world().state.set(key, Uint8Array.from(value)),
  delete: (key) => world().state.delete(key),
  keys: (prefix) => [...world().state.keys()].filter((key) => key.startsWith(prefix)).sort(),
  swap(key, expected, value) {
    const holds = state.get(key)?.join() === expected?.join();
    if (holds) state.set(key, value);
    return holds;
  },
  // No time passes here, so nothing expires.
  setFor: (key, value) => state.set(key, value),
  swapFor: (key, expected, value) => state.swap(key, expected, value),
};

/** @type {Wire.Mesh} */
export const mesh = {
  peers() {
    const peers = /** @type {Record<string, Agent>} */ (world().options.peers);
    return Object.entries(peers).map(([name, peer]) => ({ name, card: cardToWire(peer.card) }));
  },

  async call(name, skill, parts) {
    if (!lookUp(world().options.peers, name)) throw denied(name, "peers");
    const turn = await world().callPeer(name, skill, parts);
    if (turn.state === "completed") return turn.parts.flatMap(toWire);
    throw new HostError("failed", turn.error ?? `\`${name}\` asked for input: ${turn.question}`);
  },

  publish(topic, part) {
    if (!world().options.topics?.includes(topic)) throw denied(topic, "topics");
    world().turn.published.push({ topic, part: new Part(part) });
  },
};

/** @type {Wire.Llm} */
export const llm = {
  async chat(name, request, relay) {
    const model = lookUp(world().options.llm, name);
    if (!model) throw denied(name, "llm");
    const reply = await model(JSON.parse(request));
    const message = typeof reply === "string" ? { role: "assistant", content: reply } : reply;
    if (relay && message.content) output.chunk(toWire(message.content)[0]);
    return JSON.stringify(message);
  },
};

/** @type {Wire.Runtime} */
export const runtime = {
  task: () => world().task,
  async sleep(milliseconds) {
    world().turn.slept += milliseconds;
  },
  report: (error) => output.log("error", `Uncaught ${inspect(error)}`),
};
