// The list of names and values behind `Headers` and `URLSearchParams`.

/** @typedef {[name: string, value: string]} Pair */
/** @typedef {Iterable<readonly unknown[]> | Record<string, unknown>} PairsInit */

/** @type {(init: PairsInit) => Pair[]} */
export function pairsOf(init) {
  const entries = Symbol.iterator in init ? [...init] : Object.entries(init);
  return entries.map(([name, value]) => [String(name), String(value)]);
}

/**
 * The pairs with `name` set once, at the index where it first appears.
 * @type {(pairs: Pair[], name: string, value: string) => Pair[]}
 */
export function withOnly(pairs, name, value) {
  const first = pairs.findIndex(([key]) => key === name);
  const others = pairs.filter(([key]) => key !== name);
  const index = first < 0 ? others.length : first;
  return others.toSpliced(index, 0, [name, value]);
}

/** @type {(a: Pair, b: Pair) => number} */
export const byName = ([a], [b]) => Number(a > b) - Number(a < b);

/** The ways to iterate, given `entries`. */
export class Pairs {
  /** @returns {IteratorObject<Pair>} */
  entries() {
    return [].values();
  }

  keys() {
    return this.entries().map(([name]) => name);
  }

  values() {
    return this.entries().map(([, value]) => value);
  }

  /** @type {(visit: (value: string, name: string, pairs: Pairs) => void, receiver?: unknown) => void} */
  forEach(visit, receiver) {
    for (const [name, value] of this.entries()) visit.call(receiver, value, name, this);
  }

  [Symbol.iterator]() {
    return this.entries();
  }
}
