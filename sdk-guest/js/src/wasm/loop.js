// The event loop: promise jobs first, then timers that are due, then calls that block.

import clock from "wasi:clocks/monotonic-clock@0.2.12";
import { report } from "./log.js";
import { reportUnhandled, runJobs } from "./promise.js";

/** @type {Map<number, { due: number, every: number | undefined, run: () => void }>} */
const timers = new Map();
/** @type {(() => void)[]} */
const idle = [];
let lastId = 0;

/** Milliseconds on the host's steady clock. */
export const now = () => Number(clock.now()) / 1e6;

/** @type {(repeats: boolean) => (callback: Function, delay?: number, ...args: unknown[]) => number} */
const timer =
  (repeats) =>
  (callback, delay = 0, ...args) => {
    if (typeof callback !== "function") throw new TypeError("a timer's callback must be a function");
    const wait = Math.min(Math.max(Number(delay) || 0, 0), 2 ** 31);
    const every = repeats ? Math.max(wait, 1) : undefined;
    timers.set(++lastId, { due: now() + wait, every, run: () => callback(...args) });
    return lastId;
  };

export const setTimeout = timer(false);
export const setInterval = timer(true);

/** @param {number} id */
export function clearTimer(id) {
  timers.delete(id);
}

/** @param {() => void} job */
export function whenIdle(job) {
  idle.push(job);
}

/**
 * Runs until `isDone`, or until there is nothing left to wait for. What is still pending then is dropped.
 * @param {() => boolean} isDone
 */
export function runUntil(isDone) {
  do runJobs(report);
  while (!isDone() && step());
  reportUnhandled(report);
  if (timers.size > 0) timers.clear();
  if (idle.length > 0) idle.length = 0;
}

function step() {
  let first;
  for (const entry of timers) if (!first || entry[1].due < first[1].due) first = entry;
  const wait = first ? first[1].due - now() : Infinity;
  if (wait > 0 && idle.length > 0) {
    idle.shift()?.();
    return true;
  }
  if (!first) return false;
  if (wait > 0) {
    using alarm = clock.subscribeDuration(BigInt(Math.ceil(wait * 1e6)));
    alarm.block();
  }
  const [id, timer] = first;
  if (timer.every === undefined) timers.delete(id);
  else timer.due = now() + timer.every;
  try {
    timer.run();
  } catch (error) {
    report(error);
  }
  return true;
}
