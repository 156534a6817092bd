// During a turn, `fetch` and `console` belong to the fake host. Outside one they stay Node's.

import { format } from "node:util";
import { HostError } from "../errors.js";
import { worlds } from "./world.js";

const LEVELS = /** @type {const} */ ({
  debug: "debug",
  log: "info",
  info: "info",
  warn: "warn",
  error: "error",
});

export function interceptGlobals() {
  const realFetch = globalThis.fetch;
  globalThis.fetch = async (input, init) => {
    const world = worlds.getStore();
    if (!world) return realFetch(input, init);
    const request = new Request(input, init);
    const { fetch } = world.options;
    if (!fetch)
      throw new HostError("denied", `${request.url} is not allowed; give Host a \`fetch\` function`);
    return worlds.exit(() => fetch(request));
  };

  for (const name of /** @type {(keyof typeof LEVELS)[]} */ (Object.keys(LEVELS))) {
    const print = console[name];
    console[name] = (...values) => {
      worlds.getStore()?.turn.logs.push({ level: LEVELS[name], text: format(...values) });
      print(...values);
    };
  }
}
