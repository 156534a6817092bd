// The fake host, which runs an agent in Node.

/** @import * as Api from "skep/testing" */
/** @import * as Wire from "../wire.js" */

import { Agent } from "../agent.js";
import { toWire } from "../part.js";
import { checkOptions, preview } from "../values.js";
import { interceptGlobals } from "./globals.js";
import { Turn } from "./turn.js";
import { worlds } from "./world.js";

interceptGlobals();

/** @implements {Api.Host} */
export class Host {
  /** @type {Map<string, Uint8Array>} */
  state = new Map();
  #agent;
  #options;
  #answers;
  /** @type {Map<string, Host>} */
  #peers = new Map();
  #tasks = 0;
  /** @type {{ task: Wire.Task, question: Wire.Part[], turn: Turn } | undefined} */
  #waiting;

  /**
   * @param {import("skep").Agent} agent
   * @param {Api.HostOptions} options
   */
  constructor(agent, options = {}) {
    if (!(agent instanceof Agent)) throw new TypeError(`Host takes an agent, not ${preview(agent)}`);
    checkOptions(options, ["config", "fetch", "llm", "peers", "topics", "dirs", "answers"], "Host");
    this.#agent = agent;
    this.#answers = (options.answers ?? []).map(toWire);
    const peers = Object.entries(options.peers ?? {}).map(([name, peer]) => {
      const other = typeof peer === "function" ? new Agent(name, { onMessage: peer }) : peer;
      this.#peers.set(name, new Host(other));
      return [name, other];
    });
    this.#options = { ...options, peers: Object.fromEntries(peers) };
  }

  /** @type {Api.Host["send"]} */
  send(content, options) {
    return this.#start(null, toWire(content), options);
  }

  /** @type {Api.Host["call"]} */
  call(skill, content, options) {
    return this.#start(skill, toWire(content), options);
  }

  /** @type {Api.Host["read"]} */
  read(uri, options) {
    return this.#start(null, toWire({ uri }), { ...options, method: "resources/read" });
  }

  /** @type {Api.Host["prompt"]} */
  prompt(name, args, options) {
    return this.#start(null, toWire({ name, arguments: args }), { ...options, method: "prompts/get" });
  }

  /** @type {Api.Host["answer"]} */
  async answer(content) {
    return this.#resume(toWire(content));
  }

  /** @type {Api.Host["respond"]} */
  async respond(responses) {
    return this.#resume([], responses);
  }

  /** @type {(parts: Wire.Part[], inputResponses?: object) => Promise<Turn>} */
  #resume(parts, inputResponses) {
    if (!this.#waiting) throw new Error("the agent has asked no question");
    const { task, question, turn } = this.#waiting;
    /** @type {Wire.Message[]} */
    const history = [
      ...task.history,
      { role: "user", parts: task.parts, extra: null },
      { role: "agent", parts: question, extra: null },
    ];
    const extra = JSON.stringify({ ...JSON.parse(task.extra ?? "{}"), inputResponses });
    return this.#run({ ...task, history, parts, extra }, new Turn(turn.parts));
  }

  /** @type {(skill: string | null, parts: Wire.Part[], options?: Api.TaskOptions) => Promise<Turn>} */
  #start(
    skill,
    parts,
    {
      contextId = "context-1",
      method = "message/send",
      caller = "anonymous",
      metadata,
      clientCapabilities,
    } = {},
  ) {
    const id = `task-${++this.#tasks}`;
    const extra = JSON.stringify({ caller, metadata, clientCapabilities });
    return this.#run({ id, contextId, method, skill, parts, history: [], extra }, new Turn([]));
  }

  /** @type {(task: Wire.Task, turn: Turn) => Promise<Turn>} */
  async #run(task, turn) {
    const { caller } = JSON.parse(task.extra ?? "{}");
    /** @type {import("./world.js").World} */
    const world = {
      options: this.#options,
      state: this.state,
      answers: this.#answers,
      task,
      turn,
      callPeer: (name, skill, parts) =>
        /** @type {Host} */ (this.#peers.get(name)).#start(skill, parts, { caller }),
    };
    const outcome = await worlds.run(world, () => this.#agent.handle(task));
    turn.finish(outcome);
    this.#waiting = outcome.tag === "input-required" ? { task, question: outcome.val, turn } : undefined;
    return turn;
  }
}
