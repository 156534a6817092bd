// Events without a tree to bubble through, and the abort signals that are built on them.

import { report } from "../wasm/log.js";
import { setTimeout } from "../wasm/loop.js";

/** @typedef {((event: Event) => void) | { handleEvent(event: Event): void }} Listener */

export class Event {
  /** @type {EventTarget | null} */
  target = null;
  defaultPrevented = false;

  /** @param {string} type */
  constructor(type, { cancelable = false } = {}) {
    this.type = type;
    this.cancelable = cancelable;
  }

  preventDefault() {
    this.defaultPrevented = this.cancelable;
  }

  stopPropagation() {}
}

export class EventTarget {
  /** @type {{ type: string, listener: Listener, once: boolean }[]} */
  #entries = [];

  /** @type {(type: string, listener: Listener, options?: { once?: boolean, signal?: AbortSignal }) => void} */
  addEventListener(type, listener, options) {
    if (!listener || options?.signal?.aborted) return;
    if (this.#entries.some((entry) => entry.type === type && entry.listener === listener)) return;
    this.#entries.push({ type, listener, once: Boolean(options?.once) });
    options?.signal?.addEventListener("abort", () => this.removeEventListener(type, listener));
  }

  /** @type {(type: string, listener: Listener) => void} */
  removeEventListener(type, listener) {
    this.#entries = this.#entries.filter((entry) => entry.type !== type || entry.listener !== listener);
  }

  /** @param {Event} event */
  dispatchEvent(event) {
    event.target = this;
    for (const { type, listener, once } of this.#entries.filter((entry) => entry.type === event.type)) {
      if (once) this.removeEventListener(type, listener);
      try {
        if (typeof listener === "function") listener.call(this, event);
        else listener.handleEvent(event);
      } catch (error) {
        report(error);
      }
    }
    return !event.defaultPrevented;
  }
}

export class AbortSignal extends EventTarget {
  aborted = false;
  /** @type {unknown} */
  reason;
  /** @type {((event: Event) => void) | null} */
  onabort = null;

  constructor() {
    super();
    this.addEventListener("abort", (event) => this.onabort?.(event));
  }

  throwIfAborted() {
    if (this.aborted) throw this.reason;
  }

  /** @param {unknown} [reason] */
  static abort(reason) {
    return abort(new AbortSignal(), reason);
  }

  /** @param {number} milliseconds */
  static timeout(milliseconds) {
    const signal = new AbortSignal();
    setTimeout(
      () => abort(signal, new DOMException("The operation timed out", "TimeoutError")),
      milliseconds,
    );
    return signal;
  }

  /** @param {Iterable<AbortSignal>} sources */
  static any(sources) {
    const signal = new AbortSignal();
    for (const source of sources) {
      if (source.aborted) abort(signal, source.reason);
      else source.addEventListener("abort", () => abort(signal, source.reason));
    }
    return signal;
  }
}

/** @type {(signal: AbortSignal, reason?: unknown) => AbortSignal} */
function abort(signal, reason = new DOMException("The operation was aborted", "AbortError")) {
  if (!signal.aborted) Object.assign(signal, { aborted: true, reason }).dispatchEvent(new Event("abort"));
  return signal;
}

export class AbortController {
  signal = new AbortSignal();

  /** @param {unknown} [reason] */
  abort(reason) {
    abort(this.signal, reason);
  }
}
