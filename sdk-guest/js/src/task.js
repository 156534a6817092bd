// Reading a task. Every task pays for the constructor, so all that can wait is a getter.

/** @import * as Api from "skep" */
/** @import * as Wire from "./wire.js" */

import * as host from "#host";
import { Message, toWire } from "./part.js";
import { preview } from "./values.js";

/** @implements {Api.Task} */
export class Task extends Message {
  #wire;

  /** @param {Wire.Task} wire */
  constructor(wire) {
    super(wire.parts);
    this.#wire = wire;
  }

  get id() {
    return this.#wire.id;
  }

  get contextId() {
    return this.#wire.contextId;
  }

  get method() {
    return this.#wire.method;
  }

  get skill() {
    return this.#wire.skill ?? undefined;
  }

  get history() {
    return this.#wire.history.map(({ role, parts }) => Object.assign(new Message(parts), { role }));
  }

  /** @returns {Message} */
  get request() {
    const first = this.#wire.history.find((message) => message.role === "user");
    return first ? new Message(first.parts) : this;
  }

  get answer() {
    return this.#wire.history.length > 0 ? this.text : undefined;
  }

  get extra() {
    return JSON.parse(this.#wire.extra ?? "{}");
  }

  get caller() {
    return this.extra.caller;
  }

  get metadata() {
    return this.extra.metadata ?? {};
  }

  /** @type {Api.Task["ask"]} */
  async ask(question) {
    return (await this.askMessage(question)).text;
  }

  /** @type {Api.Task["askMessage"]} */
  async askMessage(question) {
    return new Message(host.pause.ask(toWire(question)));
  }

  /** @type {Api.Task["sleep"]} */
  async sleep(seconds) {
    if (!Number.isFinite(seconds)) throw new TypeError(`task.sleep() takes seconds, not ${preview(seconds)}`);
    host.pause.sleep(BigInt(Math.round(Math.min(Math.max(seconds, 0) * 1000, 2 ** 63))));
  }

  /** @override */
  toJSON() {
    const { id, contextId, method, skill, parts, extra } = this;
    return { id, contextId, method, skill, parts, extra };
  }
}
