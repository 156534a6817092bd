// The globals that agents and pure packages assume, and that the engine lacks. Evaluated before all else.

import { structuredClone } from "../web/clone.js";
import { console } from "../web/console.js";
import { TextDecoder, TextEncoder } from "../web/encoding.js";
import { AbortController, AbortSignal, Event, EventTarget } from "../web/events.js";
import { fetch, Request, Response } from "../web/fetch.js";
import { Headers } from "../web/headers.js";
import { performance } from "../web/performance.js";
import { crypto, random } from "../web/random.js";
import { URLSearchParams } from "../web/search-params.js";
import { URL } from "../web/url.js";
import { clearTimer, setInterval, setTimeout } from "./loop.js";
import { Promise, queueMicrotask } from "./promise.js";

const globals = {
  AbortController,
  AbortSignal,
  clearInterval: clearTimer,
  clearTimeout: clearTimer,
  console,
  crypto,
  Event,
  EventTarget,
  fetch,
  global: globalThis,
  Headers,
  Promise,
  performance,
  process: { env: { NODE_ENV: "production" } },
  queueMicrotask,
  Request,
  Response,
  self: globalThis,
  setInterval,
  setTimeout,
  structuredClone,
  TextDecoder,
  TextEncoder,
  URL,
  URLSearchParams,
};
for (const [name, value] of Object.entries(globals)) {
  Object.defineProperty(globalThis, name, { value, writable: true, configurable: true });
}

Math.random = random;

// The engine's own would wait on its own job queue.
/** @type {(items: any, map?: (item: unknown, index: number) => unknown) => globalThis.Promise<unknown[]>} */
const fromAsync = async (items, map = (item) => item) => {
  const array = [];
  const iterable = items[Symbol.asyncIterator] || items[Symbol.iterator] ? items : Array.from(items);
  for await (const item of iterable) array.push(await map(item, array.length));
  return array;
};
Reflect.set(Array, "fromAsync", fromAsync);

// An `await` is several frames deep, and the author's own line must not be cut off.
Error.stackTraceLimit = 50;
