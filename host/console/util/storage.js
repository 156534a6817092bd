// What outlasts a reload. It is in the tab's session storage, and goes when the caller signs out.

import { parse } from "./json.js";

// One origin may have several gateways, under different paths.
const PREFIX = `skep.kept ${location.pathname} `;

/**
 * @param {string} name
 * @returns {any} Undefined if there is nothing, or the browser blocks storage.
 */
export function load(name) {
  try {
    return parse(sessionStorage.getItem(PREFIX + name) ?? "");
  } catch {
    return undefined;
  }
}

/**
 * Says whether it worked. Storage may be full, or blocked.
 * @param {string} name
 * @param {unknown} value Undefined removes it.
 */
export function save(name, value) {
  try {
    if (value === undefined) sessionStorage.removeItem(PREFIX + name);
    else sessionStorage.setItem(PREFIX + name, JSON.stringify(value));
    return true;
  } catch {
    return false;
  }
}

export function forgetSaved() {
  try {
    for (const name of Object.keys(sessionStorage))
      if (name.startsWith(PREFIX)) sessionStorage.removeItem(name);
  } catch {
    // The browser blocks storage, so it holds nothing.
  }
}
