/** @import { Pair, PairsInit } from "./pairs.js" */

import { decodeBinary, encodeBinary } from "./encoding.js";
import { byName, Pairs, pairsOf, withOnly } from "./pairs.js";

/** @type {(text: string, unsafe: RegExp) => string} */
export const percentEncode = (text, unsafe) =>
  encodeBinary(text).replace(
    unsafe,
    (byte) => `%${byte.charCodeAt(0).toString(16).toUpperCase().padStart(2, "0")}`,
  );

/** @type {(text: string) => string} */
const encode = (text) => percentEncode(text, /[^\w*. -]/g).replaceAll(" ", "+");

/** @type {(text: string) => string} */
const decode = (text) =>
  decodeBinary(encodeBinary(text.replaceAll("+", " ")).replace(/%[\da-f]{2}/gi, unescape));

/** @type {(query: string) => Pair[]} */
function parse(query) {
  const fields = query.replace(/^\?/, "").split("&").filter(Boolean);
  return fields.map((field) => {
    const [name, ...value] = field.split("=");
    return [decode(name), decode(value.join("="))];
  });
}

/**
 * The URL that each `url.searchParams` is a view of.
 * @type {WeakMap<URLSearchParams, { search: string }>}
 */
export const owners = new WeakMap();

export class URLSearchParams extends Pairs {
  /** @type {Pair[]} */
  #own;

  /** @param {string | PairsInit} [init] */
  constructor(init) {
    super();
    this.#own = typeof init === "object" && init ? pairsOf(init) : parse(String(init ?? ""));
  }

  get #pairs() {
    const url = owners.get(this);
    return url ? parse(url.search) : this.#own;
  }

  set #pairs(pairs) {
    this.#own = pairs;
    const url = owners.get(this);
    if (url) url.search = serialize(pairs);
  }

  get size() {
    return this.#pairs.length;
  }

  /** @type {(name: string, value: string) => void} */
  append(name, value) {
    this.#pairs = [...this.#pairs, [String(name), String(value)]];
  }

  /** @type {(name: string, value: string) => void} */
  set(name, value) {
    this.#pairs = withOnly(this.#pairs, String(name), String(value));
  }

  /** @type {(name: string, value?: string) => void} */
  delete(name, value) {
    this.#pairs = this.#pairs.filter((pair) => !matches(pair, name, value));
  }

  /** @type {(name: string, value?: string) => boolean} */
  has(name, value) {
    return this.#pairs.some((pair) => matches(pair, name, value));
  }

  /** @param {string} name */
  get(name) {
    return this.getAll(name)[0] ?? null;
  }

  /** @param {string} name */
  getAll(name) {
    return this.#pairs.filter((pair) => matches(pair, name)).map(([, value]) => value);
  }

  sort() {
    this.#pairs = this.#pairs.toSorted(byName);
  }

  /** @override */
  entries() {
    return this.#pairs.values();
  }

  /** @override */
  toString() {
    return serialize(this.#pairs);
  }

  get [Symbol.toStringTag]() {
    return "URLSearchParams";
  }
}

/** @type {(pair: Pair, name: string, value?: string) => boolean} */
const matches = (pair, name, value) =>
  pair[0] === String(name) && (value === undefined || pair[1] === String(value));

/** @type {(pairs: Pair[]) => string} */
const serialize = (pairs) => pairs.map(([name, value]) => `${encode(name)}=${encode(value)}`).join("&");
