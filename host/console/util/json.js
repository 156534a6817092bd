// JSON that keeps every digit. JavaScript's numbers round integers above 2^53.

/** @type {{rawJSON?: (text: string) => unknown, isRawJSON?: (value: unknown) => boolean}} */
const exact = /** @type {any} */ (JSON);

const TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"|\{\s*\}|\[\s*\]|[{}[\],:]|[^\s{}[\],:"]+/g;
const DEEPEST_INDENT = 20;

/**
 * As `JSON.parse`, but a long integer becomes a value that `JSON.stringify` writes back unchanged.
 * That needs a recent browser, so what the reader types is never parsed on its way to an agent.
 * @param {string} text
 * @returns {any}
 */
export function parse(text) {
  const { rawJSON } = exact;
  if (!rawJSON || !/[:,[\s]-?\d{16}/.test(text)) return JSON.parse(text);
  return JSON.parse(text, (_key, value, /** @type {{source?: string}} */ { source = "" } = {}) =>
    /^-?\d+$/.test(source) && !Number.isSafeInteger(value) ? rawJSON(source) : value,
  );
}

/**
 * As `parse`, but every number is written back as it was, such as 1.50.
 * @param {string} text
 * @returns {unknown}
 */
export function parseExactly(text) {
  const { rawJSON } = exact;
  return JSON.parse(text, (_key, value, /** @type {{source?: string}} */ { source } = {}) =>
    typeof value === "number" && source && rawJSON && String(value) !== source ? rawJSON(source) : value,
  );
}

/**
 * Whether both are JSON, and differ only in layout and in the order of members.
 * @param {string} one
 * @param {string} other
 */
export function isSameJson(one, other) {
  /** @type {(key: string, value: unknown) => unknown} */
  const sorted = (_key, value) =>
    isObject(value) ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1))) : value;
  const canonical = (/** @type {string} */ text) => JSON.stringify(parseExactly(text), sorted);
  return !syntaxError(one) && !syntaxError(other) && canonical(one) === canonical(other);
}

/**
 * @param {unknown} value
 * @returns {value is Record<string, unknown>}
 */
export function isObject(value) {
  return typeof value === "object" && value !== null && !Array.isArray(value) && !exact.isRawJSON?.(value);
}

/**
 * Why `text` is not JSON, or "" if it is.
 * @param {string} text
 */
export function syntaxError(text) {
  try {
    JSON.parse(text);
    return "";
  } catch (error) {
    return `This is not JSON: ${/** @type {Error} */ (error).message}`;
  }
}

/**
 * An object's JSON, from its members' JSON. Those that are undefined are left out.
 * @param {[string, string | undefined][]} members
 */
export function objectText(members) {
  const present = members.filter(([, json]) => json !== undefined);
  return `{${present.map(([name, json]) => `${JSON.stringify(name)}:${json}`).join(",")}}`;
}

/**
 * Lays out valid JSON on indented lines, without reading its values.
 * @param {string} json
 */
export function indent(json) {
  let depth = 0;
  const newline = () => `\n${"  ".repeat(Math.min(depth, DEEPEST_INDENT))}`;
  const layOut = (/** @type {string} */ token) => {
    if (token === "{" || token === "[") {
      depth += 1;
      return token + newline();
    }
    if (token === "}" || token === "]") {
      depth -= 1;
      return newline() + token;
    }
    if (token === ",") return token + newline();
    return token === ":" ? ": " : token;
  };
  return (json.match(TOKEN) ?? []).map(layOut).join("");
}
