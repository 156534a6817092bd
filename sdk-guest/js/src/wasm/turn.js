// The turn that is running, and calls to the host on its behalf.

/** @import { Task } from "../wire.js" */

import { HostError } from "../errors.js";

/** @type {{ task: Task | undefined }} */
export const turn = { task: undefined };

/**
 * Top-level code runs during the build, where a call to the host would trap.
 * @param {string} what
 */
export function requireTask(what) {
  if (turn.task) return turn.task;
  throw new Error(`\`${what}\` works only during a task; top-level code runs once, when the agent is built`);
}

/**
 * An imported interface whose functions throw `HostError`.
 * @param {string} name
 * @param {Record<string, (...args: unknown[]) => unknown>} functions
 * @returns {any}
 */
export function guard(name, functions) {
  /** @type {typeof functions} */
  const guarded = {};
  for (const [key, call] of Object.entries(functions)) {
    guarded[key] = (...args) => {
      requireTask(name);
      try {
        return call(...args);
      } catch (/** @type {any} */ error) {
        throw error?.payload ? new HostError(error.payload.tag, error.payload.val) : error;
      }
    };
  }
  return guarded;
}
