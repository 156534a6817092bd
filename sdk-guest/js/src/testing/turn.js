// The record of one turn.

/** @import * as Api from "skep/testing" */
/** @import * as Wire from "../wire.js" */

import { fromWire, Message, plainText, toWire } from "../part.js";

/** @implements {Api.Turn} */
export class Turn {
  /** @type {Api.Turn["state"]} */
  state = "completed";
  /** @type {string | undefined} */
  question;
  /** @type {string | undefined} */
  error;
  /** @type {string[]} */
  statuses = [];
  /** @type {Api.Turn["chunks"]} */
  chunks = [];
  /** @type {Api.Turn["artifacts"]} */
  artifacts = [];
  /** @type {Api.Turn["details"]} */
  details = [];
  /** @type {Api.Turn["logs"]} */
  logs = [];
  /** @type {Api.Turn["published"]} */
  published = [];
  /** @type {string[]} */
  asked = [];
  slept = 0;

  /** @param {Api.Turn["parts"]} earlier The chunks of the task's earlier turns. */
  constructor(earlier) {
    this.parts = [...earlier];
  }

  /** @param {Wire.Outcome} outcome */
  finish(outcome) {
    this.state = outcome.tag;
    this.parts.push(...this.chunks);
    if (outcome.tag === "completed") this.parts.push(...fromWire(outcome.val));
    else if (outcome.tag === "input-required") this.question = plainText(outcome.val);
    else this.error = outcome.val;
  }

  get text() {
    return plainText(this.#result());
  }

  get data() {
    return new Message(this.#result()).data;
  }

  #result() {
    if (this.state === "completed") return this.parts.flatMap(toWire);
    const logs = this.logs.filter(({ level }) => level === "error").map(({ text }) => `\n${text}`);
    throw new Error(
      `the task is ${this.state}, not completed: ${this.error ?? this.question}${logs.join("")}`,
    );
  }
}
