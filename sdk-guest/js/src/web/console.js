// `console`, which writes to the gateway's log.

import { log } from "../wasm/log.js";
import { inspect } from "./inspect.js";
import { performance } from "./performance.js";

/** @param {unknown[]} values */
function format(values) {
  const [first, ...rest] = values;
  if (typeof first !== "string" || rest.length === 0) return values.map((value) => inspect(value)).join(" ");
  const filled = first.replace(/%[sdifjoOc%]/g, (specifier) => {
    if (specifier === "%%") return "%";
    if (rest.length === 0) return specifier;
    const value = rest.shift();
    if (specifier === "%c") return "";
    if (specifier === "%j") return JSON.stringify(value);
    return inspect(specifier === "%i" ? Math.trunc(Number(value)) : value);
  });
  return [filled, ...rest.map((value) => inspect(value))].join(" ");
}

/** @type {(level: import("../wire.js").Level) => (...values: unknown[]) => void} */
const writer =
  (level) =>
  (...values) =>
    log(level, format(values));

const info = writer("info");
/** @type {Map<string, number>} */
const counts = new Map();
/** @type {Map<string, number>} */
const starts = new Map();

export const console = {
  debug: writer("debug"),
  log: info,
  info,
  warn: writer("warn"),
  error: writer("error"),
  dir: (/** @type {unknown} */ value) => info(value),
  table: info,
  group: info,
  groupCollapsed: info,
  groupEnd() {},
  /** @param {unknown[]} values */
  trace: (...values) => info(`Trace: ${format(values)}\n${new Error().stack}`.trimEnd()),
  /** @type {(holds: unknown, ...values: unknown[]) => void} */
  assert(holds, ...values) {
    if (!holds) log("error", `Assertion failed: ${format(values)}`);
  },
  count(label = "default") {
    counts.set(label, (counts.get(label) ?? 0) + 1);
    info(`${label}: ${counts.get(label)}`);
  },
  time(label = "default") {
    starts.set(label, performance.now());
  },
  timeEnd(label = "default") {
    info(`${label}: ${(performance.now() - (starts.get(label) ?? 0)).toFixed(3)}ms`);
    starts.delete(label);
  },
};
