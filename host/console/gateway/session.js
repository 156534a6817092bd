// The key, and what the gateway says that its holder may do.

/** @import { Caller } from "../types.js" */

// One origin may have several gateways, under different paths.
const STORED = `skep.key ${location.pathname}`;

/** @type {{key: string | null, caller: Caller | null}} */
export const session = { key: null, caller: null };

try {
  session.key = sessionStorage.getItem(STORED);
} catch {
  // The browser blocks storage, so a key lasts as long as the page.
}

/** @param {string | null} key */
export function setKey(key) {
  session.key = key;
  try {
    if (key === null) sessionStorage.removeItem(STORED);
    else sessionStorage.setItem(STORED, key);
  } catch {
    // As above.
  }
}

/** For views, which are open only while someone is signed in. */
export function me() {
  return /** @type {Caller} */ (session.caller);
}

/**
 * Whether to offer an agent's settings and charts, or those of any agent. The gateway has the last word.
 * @param {string} [agent]
 */
export function mayOperate(agent) {
  const { role, deploy, agents } = me();
  if (role === "admin") return true;
  return deploy && (agent === undefined || agents.some((pattern) => matches(pattern, agent)));
}

/**
 * @param {string} pattern With `*` and `?`.
 * @param {string} name
 */
function matches(pattern, name) {
  const source = pattern
    .replace(/[^\w*?]/g, "\\$&")
    .replaceAll("?", ".")
    .replace(/\*+/g, ".*");
  return new RegExp(`^${source}$`).test(name);
}
