// Values as the log shows them.

const MAX_DEPTH = 4;
const MAX_ITEMS = 100;

/**
 * @param {any} value
 * @param {unknown[]} parents
 * @returns {string}
 */
export function inspect(value, parents = []) {
  if (typeof value === "string") return parents.length > 0 ? JSON.stringify(value) : value;
  if (typeof value === "bigint") return `${value}n`;
  if (typeof value === "function") return `[Function ${value.name || "(anonymous)"}]`;
  if (typeof value !== "object" || value === null || value instanceof RegExp) return String(value);
  if (parents.includes(value)) return "[Circular]";
  if (parents.length > MAX_DEPTH) return "…";
  try {
    return inspectObject(value, (inner) => inspect(inner, [...parents, value]));
  } catch {
    return "[unreadable]";
  }
}

/** @type {(value: any, show: (inner: unknown) => string) => string} */
function inspectObject(value, show) {
  if (value instanceof Error) {
    const cause = value.cause === undefined ? "" : `\n  caused by ${show(value.cause)}`;
    return `${value.name}: ${value.message}\n${value.stack ?? ""}`.trimEnd() + cause;
  }
  if (Array.isArray(value)) return `[${list(value, show)}]`;
  const name = value.constructor === Object || !value.constructor ? "" : `${value.constructor.name} `;
  if (value instanceof Map) return `${name}{${list([...value], ([k, v]) => `${show(k)} => ${show(v)}`)}}`;
  if (value instanceof Set) return `${name}{${list([...value], show)}}`;
  if (ArrayBuffer.isView(value) && "length" in value)
    return `${name}[${list(/** @type {any} */ (value), show)}]`;
  if (typeof value.toJSON === "function") return name + show(value.toJSON());
  return `${name}{${list(Object.keys(value), (key) => `${key}: ${show(value[key])}`)}}`;
}

/** @type {<T>(items: T[], show: (item: T) => string) => string} */
function list(items, show) {
  const shown = Array.from(items.slice(0, MAX_ITEMS), (item) => show(item));
  if (items.length > MAX_ITEMS) shown.push(`… ${items.length - MAX_ITEMS} more`);
  return shown.length > 0 ? ` ${shown.join(", ")} ` : "";
}
