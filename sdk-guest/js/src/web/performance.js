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
  now() {
    // The origin is read first, so that the first result is not negative.
    const { steady } = origin();
    return now() - steady;
  },
  get timeOrigin() {
    return origin().wall;
  },
};
