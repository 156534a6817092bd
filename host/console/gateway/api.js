// Requests to the gateway. Paths are relative to the page, which may be under a proxy's prefix.

import { parse } from "../util/json.js";
import { backOff, countRequest, whenAllowed } from "./rate.js";
import { session } from "./session.js";

const TIMEOUT_MS = 15_000;

/** Tells the shell of "reached", "lost" and "unauthorized". */
export const gatewayEvents = new EventTarget();

let reachable = true;

/** Whether the latest request got through. */
export const isReachable = () => reachable;

export class Unreachable extends Error {
  constructor() {
    super("The gateway is unreachable.");
  }
}

export class Refusal extends Error {
  /**
   * @param {number} status
   * @param {string} body
   */
  constructor(status, body) {
    super(reasonIn(body) ?? `The request failed with HTTP status ${status}.`);
    this.status = status;
  }
}

/** @param {string} body */
function reasonIn(body) {
  try {
    const { error } = JSON.parse(body);
    return typeof error === "string" ? error : undefined;
  } catch {
    return undefined;
  }
}

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));

/** @returns {Record<string, string>} */
export const credentials = (key = session.key) => (key === null ? {} : { Authorization: `Bearer ${key}` });

/** @param {string} id */
export const taskPath = (id) => `a2a/tasks/${encodeURIComponent(id)}`;

/** @param {string} name */
export const agentPath = (name) => `a2a/agents/${encodeURIComponent(name)}`;

function lost() {
  reachable = false;
  gatewayEvents.dispatchEvent(new Event("lost"));
  return new Unreachable();
}

/**
 * Gives a successful response, whose body is still to be read.
 * @param {string} path
 * @param {{method?: string, body?: string, signal?: AbortSignal, key?: string | null}} options
 */
export async function request(path, { key = session.key, ...options } = {}) {
  const headers = { ...credentials(key), ...(options.body && { "Content-Type": "application/json" }) };
  const response = await fetch(path, { ...options, headers, cache: "no-store" }).catch((error) => {
    throw options.signal?.aborted ? error : lost();
  });
  const body = response.ok ? "" : await response.text().catch(() => "");
  // A proxy answers so for a gateway that is down. The gateway's own 503 gives a reason.
  if (response.status >= 502 && reasonIn(body) === undefined) throw lost();
  reachable = true;
  gatewayEvents.dispatchEvent(new Event("reached"));
  if (response.ok) return response;
  if (response.status === 401 && key === session.key) gatewayEvents.dispatchEvent(new Event("unauthorized"));
  // A write's 429 may be about one agent's queue, and is for its sender to see.
  if (response.status === 429 && !options.method && key === session.key)
    backOff(response.headers.get("Retry-After"));
  throw new Refusal(response.status, body);
}

/**
 * If the key's rate is used up, waits for as long as the gateway asks and tries again.
 * @param {string} path
 * @param {AbortSignal} signal
 * @returns {Promise<any>}
 */
export async function get(path, signal) {
  for (;;) {
    await whenAllowed(signal);
    try {
      const value = await read(path, signal, session.key);
      countRequest(signal);
      return value;
    } catch (error) {
      if (error instanceof Refusal && error.status === 429) continue;
      if (error instanceof Refusal) countRequest(signal);
      throw error;
    }
  }
}

/**
 * Undefined if there is no such thing, or the caller may not see it.
 * @param {string} path
 * @param {AbortSignal} signal
 */
export const getIfThere = (path, signal) =>
  get(path, signal).catch((error) => {
    if (!(error instanceof Refusal && [400, 403, 404].includes(error.status))) throw error;
  });

/**
 * Finds out whether the gateway is there. It sends no key, so it counts against no rate.
 * @param {AbortSignal} signal
 */
export const ping = (signal) => read("a2a/health", signal, null);

/**
 * @param {string} path
 * @param {AbortSignal} signal
 * @param {string | null} key
 */
async function read(path, signal, key) {
  let text;
  try {
    const limited = AbortSignal.any([signal, AbortSignal.timeout(TIMEOUT_MS)]);
    text = await (await request(path, { signal: limited, key })).text();
  } catch (error) {
    throw signal.aborted || error instanceof Refusal ? error : lost();
  }
  signal.throwIfAborted();
  return parse(text);
}
