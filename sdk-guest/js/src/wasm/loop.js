// The event loop: promise jobs first, then events of calls and timers that are due, then waits that block.
//
// The engine runs its own job queue only after an async export, and `handle-task` is not one. So the build
// rewrites `async` functions as generators, and `Promise` is a polyfill that queues its jobs here.

import clock from "wasi:clocks/monotonic-clock@0.2.12";
import { forgetCalls, hasOpenCalls, hasUnansweredCalls, takeNextEvent } from "./calls.js";
import { report } from "./log.js";

/** @type {(() => void)[]} */
let jobs = [];
/** @type {Map<number, () => void>} */
const immediates = new Map();
/** @type {Map<number, { due: number, every: number | undefined, run: () => void }>} */
const timers = new Map();
/** @type {(() => void)[]} */
const idle = [];
let lastId = 0;

/** Milliseconds on the host's steady clock. */
export const now = () => Number(clock.now()) / 1e6;

/** @param {() => void} job */
export function queueMicrotask(job) {
  jobs.push(job);
}

/** @type {(callback: Function, ...args: unknown[]) => number} */
export function setImmediate(callback, ...args) {
  immediates.set(++lastId, () => callback(...args));
  return lastId;
}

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
  immediates.delete(id);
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
  do {
    runJobs();
    if (immediates.size > 0) runImmediates();
  } while (!isDone() && step());
  if (timers.size > 0) timers.clear();
  if (immediates.size > 0) immediates.clear();
  if (idle.length > 0) idle.length = 0;
  forgetCalls();
}

/** @param {() => void} job */
function attempt(job) {
  try {
    job();
  } catch (error) {
    report(error);
  }
}

function runJobs() {
  while (jobs.length > 0) {
    const batch = jobs;
    jobs = [];
    for (let index = 0; index < batch.length; index++) attempt(batch[index]);
  }
}

function runImmediates() {
  for (const [id, run] of [...immediates]) {
    if (immediates.delete(id)) attempt(run);
    runJobs();
  }
}

/** Waits for one thing to happen. Says whether there was any to wait for. */
function step() {
  let first;
  for (const entry of timers) if (!first || entry[1].due < first[1].due) first = entry;
  const untilTimer = first ? Math.max(first[1].due - now(), 0) : Infinity;
  const wait = immediates.size > 0 ? 0 : untilTimer;

  if (wait > 0 && idle.length > 0 && !hasUnansweredCalls()) {
    idle.shift()?.();
    return true;
  }
  const nanoseconds = wait === Infinity ? null : BigInt(Math.ceil(wait * 1e6));
  if (hasOpenCalls()) {
    // A timer that is due runs as well, or a busy stream could hold it back for ever.
    if (takeNextEvent(nanoseconds) && untilTimer > 0) return true;
  } else if (nanoseconds === null) {
    return false;
  } else if (wait > 0) {
    using alarm = clock.subscribeDuration(nanoseconds);
    alarm.block();
  }
  if (first && wait === untilTimer) {
    const [id, timer] = first;
    if (timer.every === undefined) timers.delete(id);
    else timer.due = now() + timer.every;
    attempt(timer.run);
  }
  return true;
}
