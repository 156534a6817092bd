// Requests to the gateway. Paths are relative to the page, which may be under a proxy's prefix.

import { parse } from "../util/json.js";
import { session } from "./session.js";

const TIMEOUT_MS = 15_000;

/** Tells the shell of "reached", "lost" and "unauthorized". */
export const gatewayEvents = new EventTarget();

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
  gatewayEvents.dispatchEvent(new Event("reached"));
  if (response.ok) return response;
  if (response.status === 401 && key === session.key) gatewayEvents.dispatchEvent(new Event("unauthorized"));
  throw new Refusal(response.status, body);
}

/**
 * @param {string} path
 * @param {AbortSignal} signal
 * @returns {Promise<any>}
 */
export async function get(path, signal) {
  let text;
  try {
    const limited = AbortSignal.any([signal, AbortSignal.timeout(TIMEOUT_MS)]);
    text = await (await request(path, { signal: limited })).text();
  } catch (error) {
    throw signal.aborted || error instanceof Refusal ? error : lost();
  }
  signal.throwIfAborted();
  return parse(text);
}
