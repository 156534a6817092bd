// The gateway's log.

import output from "skep:agent/output";
import { inspect } from "../web/inspect.js";
import { BUNDLE, mapStack } from "./stack.js";
import { turn } from "./turn.js";

/** @type {import("./stack.js").LineTable | undefined} */
let table;

/** @type {(level: import("../wire.js").Level, text: string) => void} */
export function log(level, text) {
  // During the build there is no host.
  if (!turn.task) return;
  if (text.includes(BUNDLE)) {
    table ??= JSON.parse(globalThis.__skepLines ?? "");
    if (table) text = mapStack(text, table);
  }
  output.log(level, text.toWellFormed());
}

/**
 * Logs an error that nothing caught. During the build it fails the build.
 * @param {unknown} error
 */
export function report(error) {
  if (!turn.task) throw error;
  const stack = error instanceof Error ? "" : `\n${globalThis.__skepThrow?.stack ?? ""}`.trimEnd();
  globalThis.__skepThrow = undefined;
  log("error", `Uncaught ${inspect(error)}${stack}`);
}
