// How a turn ends early, and how a call to the host fails.

/** @import * as Api from "skep" */

import { fromWire, plainText, toWire } from "./part.js";

/** @implements {Api.Stop} */
export class Stop extends Error {
  /**
   * @param {Api.Stop["kind"]} kind
   * @param {string} message
   * @param {Api.Part[]} parts
   */
  constructor(kind, message, parts = []) {
    super(message);
    this.name = "Stop";
    this.kind = kind;
    this.parts = parts;
  }

  /** @type {typeof Api.Stop.ask} */
  static ask(question) {
    const parts = toWire(question);
    return new Stop("ask", plainText(parts), fromWire(parts));
  }

  /** @type {typeof Api.Stop.reject} */
  static reject(reason) {
    return new Stop("reject", reason);
  }

  /** @type {typeof Api.Stop.fail} */
  static fail(reason) {
    return new Stop("fail", reason);
  }
}

/** @implements {Api.HostError} */
export class HostError extends Error {
  /**
   * @param {Api.HostError["code"]} code
   * @param {string} text
   */
  constructor(code, text) {
    super(`${code}: ${text}`);
    this.name = "HostError";
    this.code = code;
  }
}

/** @type {(path: string) => HostError} */
export const notGranted = (path) =>
  new HostError(
    "denied",
    `${path} is in no granted directory; \`allow.dirs\` in the agent's settings grants one`,
  );

/**
 * What a caller or a model is told about anything that was thrown.
 * @param {any} error
 */
export function messageOf(error) {
  try {
    return String(
      error?.message || (error?.constructor === Object ? JSON.stringify(error) : error),
    ).toWellFormed();
  } catch {
    return "the agent threw a value that has no text";
  }
}
