/** @import { Pair, PairsInit } from "./pairs.js" */

import { byName, Pairs, pairsOf, withOnly } from "./pairs.js";

/** @param {string} name */
function normal(name) {
  if (!/^[\w!#$%&'*+.^`|~-]+$/.test(name))
    throw new TypeError(`${JSON.stringify(name)} is not a header's name`);
  return String(name).toLowerCase();
}

export class Headers extends Pairs {
  /** @type {Pair[]} */
  #pairs = [];

  /** @param {PairsInit} [init] */
  constructor(init) {
    super();
    for (const [name, value] of pairsOf(init ?? [])) this.append(name, value);
  }

  /** @type {(name: string, value: string) => void} */
  append(name, value) {
    this.#pairs.push([normal(name), String(value).trim().toWellFormed()]);
  }

  /** @type {(name: string, value: string) => void} */
  set(name, value) {
    this.#pairs = withOnly(this.#pairs, normal(name), String(value).trim().toWellFormed());
  }

  /** @param {string} name */
  delete(name) {
    const unwanted = normal(name);
    this.#pairs = this.#pairs.filter(([key]) => key !== unwanted);
  }

  /** @param {string} name */
  get(name) {
    const values = this.#all(normal(name));
    return values.length > 0 ? values.join(", ") : null;
  }

  /** @param {string} name */
  has(name) {
    return this.get(name) !== null;
  }

  getSetCookie() {
    return this.#all("set-cookie");
  }

  /** @param {string} name */
  #all(name) {
    return this.#pairs.filter(([key]) => key === name).map(([, value]) => value);
  }

  /** @override */
  entries() {
    /** @type {(name: string) => Pair[]} */
    const combined = (name) =>
      name === "set-cookie"
        ? this.#all(name).map((value) => [name, value])
        : [[name, this.#all(name).join(", ")]];
    return [...new Set(this.#pairs.map(([name]) => name))].flatMap(combined).sort(byName).values();
  }

  get [Symbol.toStringTag]() {
    return "Headers";
  }
}
