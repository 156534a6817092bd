// `Request` and `Response`.

import { AbortSignal } from "./abort.js";
import { Body, extract } from "./body.js";

/**
 * @typedef {ConstructorParameters<typeof Headers>[0]} HeadersInit
 * @typedef {object} RequestInit
 * @property {string} [method]
 * @property {HeadersInit} [headers]
 * @property {unknown} [body]
 * @property {AbortSignal | null} [signal]
 * @property {string} [redirect]
 * @typedef {{ status?: number, statusText?: string, headers?: HeadersInit }} ResponseInit
 */

/** @type {(given: HeadersInit, mediaType: string | undefined) => Headers} */
function headersWith(given, mediaType) {
  const headers = new Headers(given);
  if (mediaType && !headers.has("content-type")) headers.set("content-type", mediaType);
  return headers;
}

export class Request extends Body {
  /**
   * @param {unknown} input
   * @param {RequestInit} [init]
   */
  constructor(input, init) {
    const from = input instanceof Request ? input : undefined;
    const [content, mediaType] = from && init?.body == null ? [Body.take(from)] : extract(init?.body);
    super(content, headersWith(init?.headers ?? from?.headers, mediaType));
    /** @type {string} */
    this.url = from?.url ?? new URL(String(input)).href;
    /** @type {string} */
    this.method = String(init?.method ?? from?.method ?? "GET").toUpperCase();
    /** @type {AbortSignal} */
    this.signal = init?.signal ?? from?.signal ?? new AbortSignal();
    /** @type {string} */
    this.redirect = init?.redirect ?? from?.redirect ?? "follow";
  }

  clone() {
    return new Request(this, { body: Body.copy(this) });
  }

  get [Symbol.toStringTag]() {
    return "Request";
  }
}

export class Response extends Body {
  url = "";
  redirected = false;
  type = "default";

  /**
   * @param {unknown} [body]
   * @param {ResponseInit} [init]
   */
  constructor(body, init) {
    const [content, mediaType] = extract(body);
    super(content, headersWith(init?.headers, mediaType));
    this.status = init?.status ?? 200;
    this.statusText = init?.statusText ?? "";
  }

  /** @type {(data: unknown, init?: ResponseInit) => Response} */
  static json(data, init) {
    return new Response(JSON.stringify(data), {
      ...init,
      headers: headersWith(init?.headers, "application/json"),
    });
  }

  /** @type {(url: unknown, status?: number) => Response} */
  static redirect(url, status = 302) {
    return new Response(null, { status, headers: { location: new URL(String(url)).href } });
  }

  static error() {
    return Object.assign(new Response(null, { status: 0 }), { type: "error" });
  }

  get ok() {
    return this.status >= 200 && this.status < 300;
  }

  clone() {
    const { url, redirected, type } = this;
    return Object.assign(new Response(Body.copy(this), this), { url, redirected, type });
  }

  get [Symbol.toStringTag]() {
    return "Response";
  }
}
