// `fetch`, on the gateway's `http` import. Bodies are whole: there are no streams, blobs or forms.

/** @import { AbortSignal } from "./events.js" */
/** @import { PairsInit } from "./pairs.js" */
/** @typedef {{ method?: string, headers?: PairsInit, body?: unknown, signal?: AbortSignal }} RequestInit */

import httpImport from "skep:agent/http";
import { preview } from "../values.js";
import { guard } from "../wasm/turn.js";
import { TextDecoder, TextEncoder, viewBytes } from "./encoding.js";
import { Headers } from "./headers.js";
import { URLSearchParams } from "./search-params.js";
import { URL } from "./url.js";

const http = guard("fetch", httpImport);

/** @type {WeakMap<Body, Uint8Array>} */
const bodies = new WeakMap();

/** @type {(body: Body) => Uint8Array} */
const bytesOf = (body) => bodies.get(body) ?? new Uint8Array();

class Body {
  bodyUsed = false;

  /**
   * @param {unknown} body
   * @param {PairsInit | undefined} headers
   */
  constructor(body, headers) {
    this.headers = new Headers(headers);
    if (body == null) return;
    if (typeof body === "string" || body instanceof URLSearchParams) {
      const type = typeof body === "string" ? "text/plain" : "application/x-www-form-urlencoded";
      if (!this.headers.has("content-type")) this.headers.set("content-type", `${type};charset=UTF-8`);
      bodies.set(this, new TextEncoder().encode(String(body)));
    } else if (body instanceof ArrayBuffer || ArrayBuffer.isView(body)) {
      bodies.set(this, viewBytes(body));
    } else {
      throw new TypeError(
        `a body is a string, bytes or URLSearchParams, not ${preview(body)}; try JSON.stringify`,
      );
    }
  }

  #read() {
    this.bodyUsed = true;
    return bytesOf(this);
  }

  async bytes() {
    return this.#read().slice();
  }

  async arrayBuffer() {
    return this.#read().slice().buffer;
  }

  async text() {
    return new TextDecoder().decode(this.#read());
  }

  async json() {
    return JSON.parse(new TextDecoder().decode(this.#read()));
  }
}

export class Request extends Body {
  /**
   * @param {unknown} input
   * @param {RequestInit} [init]
   */
  constructor(input, init) {
    const from = input instanceof Request ? input : undefined;
    super(init?.body ?? (from && bodies.get(from)), init?.headers ?? from?.headers);
    /** @type {string} */
    this.url = from?.url ?? new URL(input).href;
    /** @type {string} */
    this.method = String(init?.method ?? from?.method ?? "GET").toUpperCase();
    /** @type {AbortSignal | undefined} */
    this.signal = init?.signal ?? from?.signal;
  }

  clone() {
    return new Request(this);
  }

  get [Symbol.toStringTag]() {
    return "Request";
  }
}

export class Response extends Body {
  url = "";
  redirected = false;

  /**
   * @param {unknown} [body]
   * @param {{ status?: number, statusText?: string, headers?: PairsInit }} [init]
   */
  constructor(body, init) {
    super(body, init?.headers);
    this.status = init?.status ?? 200;
    this.statusText = init?.statusText ?? "";
  }

  /** @type {(data: unknown, init?: { status?: number, headers?: PairsInit }) => Response} */
  static json(data, init) {
    const headers = new Headers(init?.headers);
    if (!headers.has("content-type")) headers.set("content-type", "application/json");
    return new Response(JSON.stringify(data), { ...init, headers });
  }

  get ok() {
    return this.status >= 200 && this.status < 300;
  }

  clone() {
    return Object.assign(new Response(bodies.get(this), this), { url: this.url });
  }

  get [Symbol.toStringTag]() {
    return "Response";
  }
}

/** @type {(input: unknown, init?: RequestInit) => Promise<Response>} */
export async function fetch(input, init) {
  const request = new Request(input, init);
  request.signal?.throwIfAborted();
  const [url] = request.url.split("#");
  const reply = http.fetch({
    method: request.method,
    url,
    headers: [...request.headers],
    body: bytesOf(request),
  });
  return Object.assign(new Response(reply.body, reply), { url });
}
