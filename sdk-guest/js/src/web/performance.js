// The engine's own `performance` counts from the build, on another machine's clock.

import { now } from "../wasm/loop.js";

/** @type {{ steady: number, wall: number } | undefined} */
let start;

function origin() {
  start ??= { steady: now(), wall: Date.now() };
  return start;
}

export function resetClock() {
  start = undefined;
}

export const performance = {
  now: () => -origin().steady + now(),
  get timeOrigin() {
    return origin().wall;
  },
};
