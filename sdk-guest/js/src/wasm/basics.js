// The globals that come from the host, on which the polyfills are built. Evaluated before all else.

import environment from "wasi:cli/environment@0.2.12";
import { console } from "../web/console.js";
import { performance } from "../web/performance.js";
import { crypto, random } from "../web/random.js";
import { define } from "./define.js";
import { report } from "./log.js";
import { clearTimer, queueMicrotask, setImmediate, setInterval, setTimeout } from "./loop.js";
import { turn } from "./turn.js";

/** @type {Record<string, string>} */
const env = { NODE_ENV: "production" };
let hasAgentsVariables = false;

const process = {
  get env() {
    // Those of the build are not the agent's.
    if (turn.task && !hasAgentsVariables) {
      Object.assign(env, Object.fromEntries(environment.getEnvironment()));
      hasAgentsVariables = true;
    }
    return env;
  },
};

define({
  clearImmediate: clearTimer,
  clearInterval: clearTimer,
  clearTimeout: clearTimer,
  console,
  crypto,
  global: globalThis,
  onunhandledrejection: (/** @type {{ reason: unknown }} */ event) => report(event.reason),
  performance,
  process,
  queueMicrotask,
  self: globalThis,
  setImmediate,
  setInterval,
  setTimeout,
});

Math.random = random;

// These would wait on the engine's own job queue. The polyfills fill the gaps.
Reflect.deleteProperty(globalThis, "Promise");
Reflect.deleteProperty(Array, "fromAsync");

// An `await` is several frames deep, and the author's own line must not be cut off.
Error.stackTraceLimit = 50;
