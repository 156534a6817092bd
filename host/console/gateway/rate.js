// The key's rate limit, which the page shares with whatever else uses that key.

import { sleep } from "../util/wait.js";
import { session } from "./session.js";

/** The part of the rate that a page may use unprompted. */
const SHARE = 0.05;
const RECONNECT_MS = 1000;
const RECHECK_MS = 1000;

let retryAt = 0;
/** @type {WeakMap<AbortSignal, number>} */
const counted = new WeakMap();

/** The least time between two unprompted requests, on average. */
export function requestInterval() {
  const rate = session.caller?.rate;
  return rate ? rate.periodMillis / rate.count / SHARE : 0;
}

/** @param {AbortSignal} signal */
export const requestsUnder = (signal) => counted.get(signal) ?? 0;

/** @param {AbortSignal} signal */
export const countRequest = (signal) => counted.set(signal, requestsUnder(signal) + 1);

/** @param {string | null} retryAfter The header of a 429, in seconds. */
export function backOff(retryAfter) {
  const seconds = Math.max(Number(retryAfter) || 0, 1);
  retryAt = Math.max(retryAt, Date.now() + seconds * 1000);
}

/** When the gateway will take requests again, if it has asked for a pause. */
export const backingOffUntil = () => (retryAt > Date.now() ? retryAt : undefined);

/** A pause concerns only the key that was asked for it. */
export function forgetBackOff() {
  retryAt = 0;
}

/** @param {AbortSignal} signal */
export async function whenAllowed(signal) {
  while (backingOffUntil() && !signal.aborted)
    await sleep(Math.min(retryAt - Date.now(), RECHECK_MS), signal);
}

/**
 * The pause before a stream is opened again.
 * @param {boolean} wasOpened A try that failed has used none of the rate.
 * @param {AbortSignal} signal
 */
export async function beforeReconnecting(wasOpened, signal) {
  await sleep(Math.max(RECONNECT_MS, wasOpened ? requestInterval() : 0), signal);
  await whenAllowed(signal);
}
