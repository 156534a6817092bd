// Abort signals. The polyfills that exist lose the reason, or change it at a second abort.

import { Event, EventTarget } from "event-target-shim";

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
