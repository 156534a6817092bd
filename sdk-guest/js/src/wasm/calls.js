// The requests and model calls that the host is making for this turn.

/** @import { CallEvent, Request } from "../wire.js" */
/** @typedef {(event: CallEvent) => void} Listener */

import callsImport from "skep:agent/calls";
import { HostError } from "../errors.js";
import { guard } from "./turn.js";

const host = guard("fetch", callsImport);
const models = guard("llm", { chat: callsImport.chat });

/** @type {Map<number, Listener>} */
const open = new Map();
/**
 * Those that have had no event yet.
 * @type {Set<number>}
 */
const unanswered = new Set();

export const hasOpenCalls = () => open.size > 0;
export const hasUnansweredCalls = () => unanswered.size > 0;

/** @type {(failure: { tag: HostError["code"], val: string }) => HostError} */
export const errorOf = ({ tag, val }) => new HostError(tag, val);

/** @type {(call: number, listener: Listener) => void} */
function follow(call, listener) {
  open.set(call, listener);
  unanswered.add(call);
}

/**
 * Gives a function that cancels the request.
 * @type {(request: Request, listener: Listener) => () => void}
 */
export function send(request, listener) {
  const call = host.send(request);
  follow(call, listener);
  return () => cancel(call);
}

/** @param {number} call */
function cancel(call) {
  unanswered.delete(call);
  if (open.delete(call)) host.cancel(call);
}

/** @type {(model: string, request: string, signal?: AbortSignal) => Promise<string>} */
export function chat(model, request, signal) {
  return new Promise((resolve, reject) => {
    const call = models.chat(model, request);
    const abort = () => {
      cancel(call);
      reject(signal?.reason);
    };
    signal?.addEventListener("abort", abort);
    follow(call, (event) => {
      signal?.removeEventListener("abort", abort);
      if (event.tag === "reply") resolve(event.val);
      else if (event.tag === "failed") reject(errorOf(event.val));
    });
  });
}

/**
 * Hands the next event to its listener. Says whether one came in time.
 * @param {bigint | null} nanoseconds
 */
export function takeNextEvent(nanoseconds) {
  /** @type {[number, CallEvent] | null} */
  const next = host.next([...open.keys()], nanoseconds);
  if (!next) return false;
  const [call, event] = next;
  const listener = open.get(call);
  unanswered.delete(call);
  if (event.tag !== "head" && event.tag !== "chunk") open.delete(call);
  listener?.(event);
  return true;
}

/**
 * For a wait that blocks, perhaps for days. What arrived meanwhile is taken before any timer can give up on it.
 * @template T
 * @param {() => T} wait
 */
export function catchUpAfter(wait) {
  try {
    return wait();
  } finally {
    while (hasOpenCalls() && takeNextEvent(0n));
  }
}

/** The host finishes or cancels them itself when the turn ends. */
export function forgetCalls() {
  if (open.size > 0) open.clear();
  if (unanswered.size > 0) unanswered.clear();
}
