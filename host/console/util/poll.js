// Keeps the page up to date, within its share of the key's rate.

import { Refusal, Unreachable } from "../gateway/api.js";
import { requestInterval, requestsUnder } from "../gateway/rate.js";
import { h } from "./dom.js";
import { patch } from "./patch.js";
import { sleep, whenVisible } from "./wait.js";

/**
 * @typedef {object} Poller
 * @property {number} every
 * @property {number} requests How many of its last run's requests counted against the rate.
 * @property {number} [readAt] When its last successful run began.
 * @property {AbortController} hurry
 */

const LONGEST_PAUSE_MS = 10_000;
const RECHECK_MS = 1000;
const NOTICEABLE_SLOWDOWN = 2;

/** @type {Set<Poller>} */
const pollers = new Set();

/** The factor by which all pauses must grow for the page to stay within its share. */
function slowdown() {
  const perMs = [...pollers].reduce((sum, { requests, every }) => sum + requests / every, 0);
  return Math.max(1, perMs * requestInterval());
}

export const isSlowed = () => slowdown() > NOTICEABLE_SLOWDOWN;

/** Nothing that the page keeps up to date was read before this time. */
export function oldestRead() {
  const times = [...pollers].map(({ requests, readAt }) => (requests > 0 && readAt) || Date.now());
  return Math.min(Date.now(), ...times);
}

export function refreshAll() {
  for (const { hurry } of pollers) hurry.abort();
}

/**
 * Runs `work` again and again, never twice at once and not while the tab is hidden, until it returns false.
 * @param {{signal: AbortSignal, every: number, problem?: Element}} options `problem` shows refusals.
 * @param {() => Promise<unknown>} work It must give `signal` to its requests, so that they are counted.
 * @returns {() => void} Asks for a run as soon as possible.
 */
export function poll({ signal, every, problem }, work) {
  /** @type {Poller} */
  const poller = { every, requests: 0, hurry: new AbortController() };

  async function run() {
    const began = Date.now();
    const requestsBefore = requestsUnder(signal);
    try {
      const outcome = await work();
      poller.readAt = began;
      problem?.replaceChildren();
      return outcome;
    } catch (error) {
      // The shell's banner already reports an unreachable gateway.
      if (signal.aborted || error instanceof Unreachable) return;
      if (!(error instanceof Refusal)) reportError(error);
      else if (problem) patch(problem, h("p", { class: "notice bad", role: "alert" }, error.message));
    } finally {
      poller.requests = requestsUnder(signal) - requestsBefore;
    }
  }

  /** @param {number} took */
  async function pause(took) {
    const began = performance.now();
    // A gateway that is slow to answer is asked less often.
    const least = Math.min(Math.max(every, 3 * took), LONGEST_PAUSE_MS);
    // The slowdown changes as views open and close, so it is read again and again.
    while (!signal.aborted && !poller.hurry.signal.aborted) {
      const paced = poller.requests > 0 ? every * slowdown() : 0;
      const left = began + Math.max(least, paced) - performance.now();
      if (left <= 0) return;
      await sleep(Math.min(left, RECHECK_MS), poller.hurry.signal);
    }
  }

  async function loop() {
    pollers.add(poller);
    while (await whenVisible(signal)) {
      poller.hurry = new AbortController();
      const began = performance.now();
      if ((await run()) === false) break;
      await pause(performance.now() - began);
    }
    pollers.delete(poller);
  }

  loop();
  return () => poller.hurry.abort();
}
