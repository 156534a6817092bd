// Turns what a function returns or throws into the outcome of a turn.

/** @import { Outcome } from "./wire.js" */

import * as host from "#host";
import { messageOf, Stop } from "./errors.js";
import { output } from "./output.js";
import { toWire } from "./part.js";
import { isThenable } from "./values.js";

/** @type {(value: any) => value is AsyncGenerator | Generator} */
export const isGenerator = (value) => typeof value?.next === "function";

/** @type {(returned: unknown) => Outcome | Promise<Outcome>} */
export function settle(returned) {
  if (typeof returned === "object") {
    if (isThenable(returned)) return Promise.resolve(returned).then(settle).catch(stopped);
    if (isGenerator(returned)) return settle(drain(returned, output.chunk));
    if (returned instanceof Stop) return stopped(returned);
  }
  return { tag: "completed", val: toWire(returned) };
}

/**
 * Passes on what a generator yields, and gives what it returns.
 * @type {(generator: AsyncGenerator | Generator, take: (value: unknown) => void) => Promise<unknown>}
 */
export async function drain(generator, take) {
  for (;;) {
    const { done, value } = await generator.next();
    if (done) return value;
    take(value);
  }
}

/** @type {(error: unknown) => Outcome} */
export function stopped(error) {
  if (!(error instanceof Stop)) host.runtime.report(error);
  else if (error.kind === "ask") return { tag: "input-required", val: error.parts.flatMap(toWire) };
  else if (error.kind === "reject") return { tag: "rejected", val: messageOf(error) };
  return { tag: "failed", val: messageOf(error) };
}
