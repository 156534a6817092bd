/** @type {<T>(value: T) => T} */
export const structuredClone = (value) => clone(value, new Map());

/** @type {(value: any, seen: Map<object, unknown>) => any} */
function clone(value, seen) {
  if (typeof value === "function" || typeof value === "symbol") {
    throw new DOMException(`a ${typeof value} can't be cloned`, "DataCloneError");
  }
  if (typeof value !== "object" || value === null) return value;
  if (seen.has(value)) return seen.get(value);
  const copy = shell(value, seen);
  seen.set(value, copy);
  if (value instanceof Map) for (const [key, item] of value) copy.set(clone(key, seen), clone(item, seen));
  else if (value instanceof Set) for (const item of value) copy.add(clone(item, seen));
  else if (Array.isArray(copy) || copy.constructor === Object) {
    for (const key of Object.keys(value)) {
      // Assignment would treat the key `__proto__` as the prototype.
      const property = {
        value: clone(value[key], seen),
        writable: true,
        enumerable: true,
        configurable: true,
      };
      Object.defineProperty(copy, key, property);
    }
  }
  return copy;
}

/**
 * A copy without the values that it contains.
 * @type {(value: any, seen: Map<object, unknown>) => any}
 */
function shell(value, seen) {
  if (Array.isArray(value)) return new Array(value.length);
  if (value instanceof Map) return new Map();
  if (value instanceof Set) return new Set();
  if (value instanceof Date) return new Date(value);
  if (value instanceof RegExp) return new RegExp(value);
  if (value instanceof ArrayBuffer) return value.slice(0);
  if (value instanceof Error) {
    return Object.assign(new Error(value.message), { name: value.name, stack: value.stack });
  }
  if (!ArrayBuffer.isView(value)) return {};
  const View = Reflect.get(globalThis, Reflect.get(value, Symbol.toStringTag));
  return new View(
    clone(value.buffer, seen),
    value.byteOffset,
    Reflect.get(value, "length") ?? value.byteLength,
  );
}
