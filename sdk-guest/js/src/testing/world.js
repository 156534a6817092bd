// What the running turn can reach. Tests run side by side, so each turn carries its own.

/** @import { HostOptions } from "skep/testing" */
/** @import * as Wire from "../wire.js" */
/** @import { Turn } from "./turn.js" */

import { AsyncLocalStorage } from "node:async_hooks";

/**
 * @typedef {object} World
 * @property {HostOptions} options
 * @property {Map<string, Uint8Array>} state
 * @property {Wire.Part[][]} answers
 * @property {Wire.Task} task
 * @property {Turn} turn
 * @property {(name: string, skill: string | null, parts: Wire.Part[]) => Promise<Turn>} callPeer
 */

/** @type {AsyncLocalStorage<World>} */
export const worlds = new AsyncLocalStorage();

export function world() {
  const current = worlds.getStore();
  if (current) return current;
  throw new Error(
    'the host can be called only during a task; in a test, start one with Host from "skep/testing"',
  );
}
