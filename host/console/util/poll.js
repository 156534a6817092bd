import { Refusal, Unreachable } from "../gateway/api.js";
import { h } from "./dom.js";
import { patch } from "./patch.js";

const LONGEST_PAUSE_MS = 10_000;

/**
 * Runs `work` again and again, never twice at once and not while the tab is hidden, until it returns false.
 * @param {{signal: AbortSignal, every: number, problem?: Element}} options `problem` shows refusals.
 * @param {() => Promise<unknown>} work
 * @returns {() => void} Asks for a run as soon as possible.
 */
export function poll({ signal, every, problem }, work) {
  let hurry = new AbortController();

  async function run() {
    try {
      const outcome = await work();
      problem?.replaceChildren();
      return outcome;
    } catch (error) {
      // The shell's banner already reports an unreachable gateway.
      if (signal.aborted || error instanceof Unreachable) return;
      if (!(error instanceof Refusal)) reportError(error);
      else if (problem) patch(problem, h("p", { class: "notice bad", role: "alert" }, error.message));
    }
  }

  async function loop() {
    while (await whenVisible(signal)) {
      hurry = new AbortController();
      const began = performance.now();
      if ((await run()) === false) return;
      // A gateway that is slow to answer is asked less often.
      const pause = Math.min(Math.max(every, 3 * (performance.now() - began)), LONGEST_PAUSE_MS);
      await sleep(pause, hurry.signal);
    }
  }

  loop();
  return () => hurry.abort();
}

/**
 * Ends early, without an error, if `signal` aborts.
 * @param {number} ms
 * @param {AbortSignal} signal
 * @returns {Promise<void>}
 */
export function sleep(ms, signal) {
  return new Promise((resolve) => {
    const wake = () => {
      clearTimeout(timer);
      signal.removeEventListener("abort", wake);
      resolve();
    };
    const timer = setTimeout(wake, signal.aborted ? 0 : ms);
    signal.addEventListener("abort", wake);
  });
}

/**
 * Waits until the tab shows, and says whether there is still reason to go on.
 * @param {AbortSignal} signal
 */
async function whenVisible(signal) {
  while (document.hidden && !signal.aborted) {
    await new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));
  }
  return !signal.aborted;
}
