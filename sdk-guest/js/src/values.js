// Checks and conversions of what an author passes in. The engine traps on a value of the wrong type, and on
// half a surrogate pair, so neither may reach it.

/** @type {(value: unknown) => value is Record<string, any>} */
export const isObject = (value) => typeof value === "object" && value !== null && !Array.isArray(value);

/** @type {(value: any) => value is PromiseLike<unknown>} */
export const isThenable = (value) => typeof value?.then === "function";

/**
 * A value as an error message shows it.
 * @param {unknown} value
 */
export function preview(value) {
  if (isThenable(value)) return "a promise (is an `await` missing?)";
  if (typeof value === "function") return "a function";
  if (Array.isArray(value)) return "an array";
  if (isObject(value)) return "an object";
  if (typeof value !== "string") return String(value);
  return JSON.stringify(value.length > 40 ? `${value.slice(0, 40)}…` : value);
}

/** @type {(value: unknown, what: string) => string} */
export function asText(value, what) {
  if (typeof value !== "string") throw new TypeError(`${what} must be a string, not ${preview(value)}`);
  return value.toWellFormed();
}

/** @type {(value: unknown, what: string) => string | undefined} */
export const optionalText = (value, what) => (value === undefined ? undefined : asText(value, what));

/** @type {(value: unknown, what: string) => Record<string, any>} */
export function asObject(value, what) {
  if (!isObject(value)) throw new TypeError(`${what} must be an object, not ${preview(value)}`);
  return value;
}

/** @type {(value: unknown, what: string) => Uint8Array} */
export function asBytes(value, what) {
  if (typeof value === "string") return new TextEncoder().encode(value);
  if (value instanceof Uint8Array) return value;
  throw new TypeError(`${what} must be a string or a Uint8Array, not ${preview(value)}`);
}

/** @type {(value: unknown, what: string) => string} */
export function asJson(value, what) {
  const json = isThenable(value) ? undefined : JSON.stringify(value);
  if (json === undefined) throw new TypeError(`${what} must be JSON data, not ${preview(value)}`);
  return json;
}

/**
 * `undefined` if the text isn't JSON.
 * @param {string} text
 * @returns {unknown}
 */
export function tryJson(text) {
  // An exception is slow here, and most texts are words.
  if (!/^\s*[-\d"[{tfn]/.test(text)) return undefined;
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** @type {(options: object, known: string[], what: string) => void} */
export function checkOptions(options, known, what) {
  if (!isObject(options))
    throw new TypeError(`the options of ${what} must be an object, not ${preview(options)}`);
  const unknown = Object.keys(options).find((key) => !known.includes(key));
  if (unknown) throw new TypeError(`${what} has no option \`${unknown}\`; it takes ${known.join(", ")}`);
}

/**
 * An option's items, by the field that tells them apart.
 * @type {<Item>(list: unknown, what: string, key: keyof Item & string, read: (item: any) => Item) => Map<string, Item>}
 */
export function indexed(list, what, key, read) {
  if (!Array.isArray(list))
    throw new TypeError(`\`${what}\` must be an array of functions, not ${preview(list)}`);
  const items = new Map();
  for (const given of list) {
    const item = read(given);
    if (items.has(item[key])) throw new TypeError(`two ${what} have the ${key} \`${item[key]}\``);
    items.set(item[key], item);
  }
  return items;
}
