// `fetch`, on the gateway's `calls`. Each redirect is a request of its own, so each needs a grant.

/** @import * as Wire from "../wire.js" */
/** @import { AbortSignal } from "./abort.js" */
/** @import { RequestInit } from "./messages.js" */

import { errorOf, send } from "../wasm/calls.js";
import { Body } from "./body.js";
import { Request, Response } from "./messages.js";

const MAX_REDIRECTS = 20;
const REDIRECTS = [301, 302, 303, 307, 308];
const WITHOUT_BODY = [101, 204, 205, 304];
const ABOUT_BODY = /^content-(encoding|language|length|location|type)$/;
/** What `Headers` can't hold. */
const NOT_LATIN_1 = /[\u0100-\uffff]+/g;
const CREDENTIALS = /^(authorization|cookie|proxy-authorization)$/;

/** @type {(input: unknown, init?: RequestInit) => Promise<Response>} */
export async function fetch(input, init) {
  const given = new Request(input, init);
  const body = Body.read(given);
  /** @type {Wire.Request} */
  let request = {
    method: given.method,
    url: withoutFragment(given.url),
    headers: [...given.headers],
    body: body instanceof Uint8Array ? body : await body,
  };
  for (let redirects = 0; ; redirects++) {
    const response = await exchange(request, given.signal);
    const location = REDIRECTS.includes(response.status) ? response.headers.get("location") : null;
    if (location === null || given.redirect === "manual") {
      return Object.assign(response, { url: request.url, redirected: redirects > 0, type: "basic" });
    }
    await response.body?.cancel().catch(() => {});
    if (given.redirect === "error")
      throw new TypeError(`${request.url} redirects, and \`redirect\` is "error"`);
    if (redirects === MAX_REDIRECTS)
      throw new TypeError(`${given.url} redirects over ${MAX_REDIRECTS} times`);
    request = redirected(request, response.status, new URL(location, request.url));
  }
}

/** @type {(url: string) => string} */
const withoutFragment = (url) => url.split("#")[0];

/** @type {(request: Wire.Request, status: number, target: URL) => Wire.Request} */
function redirected({ method, url, headers, body }, status, target) {
  const isElsewhere = target.origin !== new URL(url).origin;
  const becomesGet = status === 303 ? method !== "HEAD" : status < 303 && method === "POST";
  return {
    method: becomesGet ? "GET" : method,
    url: withoutFragment(target.href),
    headers: headers.filter(
      ([name]) => !(isElsewhere && CREDENTIALS.test(name)) && !(becomesGet && ABOUT_BODY.test(name)),
    ),
    body: becomesGet ? new Uint8Array() : body,
  };
}

/**
 * The body is taken as it comes, read or not, so that an unread one holds no connection.
 * @type {(request: Wire.Request, signal: AbortSignal) => Promise<Response>}
 */
function exchange(request, signal) {
  signal.throwIfAborted();
  return new Promise((resolve, reject) => {
    /** @type {ReadableStreamDefaultController<Uint8Array>} */
    let chunks;
    const stream = new ReadableStream({
      start(controller) {
        chunks = controller;
      },
      cancel: stop,
    });
    const cancel = send(request, (event) => {
      if (event.tag === "head") resolve(Promise.try(responseOf, request, event.val, stream));
      else if (event.tag === "chunk") chunks.enqueue(event.val);
      else if (event.tag === "failed") fail(errorOf(event.val));
      else {
        stop();
        chunks.close();
      }
    });
    const abort = () => fail(signal.reason);
    signal.addEventListener("abort", abort);

    function stop() {
      signal.removeEventListener("abort", abort);
      cancel();
    }

    /** @param {unknown} error */
    function fail(error) {
      stop();
      chunks.error(error);
      reject(error);
    }
  });
}

/** @type {(request: Wire.Request, head: Wire.Head, stream: ReadableStream) => Response} */
function responseOf({ method }, { status, headers: fields }, stream) {
  const headers = new Headers();
  for (const [name, value] of fields) headers.append(name, value.replace(NOT_LATIN_1, encodeURI));
  const head = { status, headers };
  if (method === "HEAD" || WITHOUT_BODY.includes(status)) return new Response(null, head);
  const encodings = (headers.get("content-encoding") ?? "").toLowerCase().split(/\s*,\s*/);
  let body = stream;
  for (const encoding of encodings.reverse()) {
    if (/^(x-)?gzip$/.test(encoding)) body = body.pipeThrough(new DecompressionStream("gzip"));
    else if (encoding === "deflate") body = body.pipeThrough(new DecompressionStream("deflate"));
    else if (/^(br|zstd)$/.test(encoding)) {
      throw new TypeError(`fetch can't read a reply in ${encoding}; take that out of Accept-Encoding`);
    }
  }
  return new Response(body, head);
}
