/**
 * Adds globals, as a browser has them: they can be replaced, and aren't enumerated.
 * @param {object} globals
 */
export function define(globals) {
  for (const [name, value] of Object.entries(globals)) {
    Object.defineProperty(globalThis, name, { value, writable: true, configurable: true });
  }
}
