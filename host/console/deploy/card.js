// The cards above the view that say how each deployment stands.

import { byId, h } from "../util/dom.js";
import { patch } from "../util/patch.js";

/** @import { Child } from "../util/dom.js" */

/** A card that reports a failure doesn't count: it stays until it has been dealt with. */
const MOST_OTHER_CARDS = 5;

/** @type {Set<Card>} The oldest is first. */
const cards = new Set();

export function closeCards() {
  for (const card of cards) card.close();
}

export class Card {
  #element = h("div");
  #closing = new AbortController();
  #tone = "";
  /** Aborts when the card closes. */
  signal = this.#closing.signal;

  /** @param {string} file Its name. A card replaces an earlier one for the same name. */
  constructor(file) {
    this.file = file;
  }

  /**
   * @param {string} tone
   * @param {string} title
   * @param {Child[]} children
   */
  show(tone, title, ...children) {
    if (this.signal.aborted) return;
    this.#tone = tone;
    this.#element.className = `deployment ${tone}`;
    patch(this.#element, h("strong", {}, title), ...children);
    if (!cards.has(this)) this.#open();
  }

  close() {
    this.#closing.abort();
    this.#element.remove();
    cards.delete(this);
  }

  #open() {
    for (const card of cards) if (card.file === this.file) card.close();
    cards.add(this);
    const others = [...cards].filter((card) => card.#tone !== "bad");
    for (const card of others.slice(0, -MOST_OTHER_CARDS)) card.close();
    byId("deployments").append(this.#element);
    this.#element.scrollIntoView({ block: "nearest" });
  }
}
