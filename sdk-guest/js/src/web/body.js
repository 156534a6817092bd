// The body of a request or a response.

import { getMultipartBoundary, parseMultipart } from "@remix-run/multipart-parser";
import { FormDataEncoder } from "form-data-encoder";
import { preview } from "../values.js";
import { bytesOf, isBufferSource } from "./bytes.js";

/** @typedef {Uint8Array | ReadableStream<Uint8Array> | null} Content */

/**
 * What an author may give as a body, as its content and its media type.
 * @type {(given: any) => [Content, string?]}
 */
export function extract(given) {
  if (given == null) return [null];
  if (typeof given === "string") return [new TextEncoder().encode(given), "text/plain;charset=UTF-8"];
  if (given instanceof URLSearchParams) {
    return [new TextEncoder().encode(String(given)), "application/x-www-form-urlencoded;charset=UTF-8"];
  }
  if (isBufferSource(given)) return [bytesOf(given).slice()];
  if (given instanceof ReadableStream) return [given];
  if (given instanceof Blob) return [given.stream(), given.type];
  if (given instanceof FormData) {
    const encoder = new FormDataEncoder(/** @type {any} */ (given));
    return [streamOf(encoder.encode()), encoder.contentType];
  }
  if (given[Symbol.asyncIterator]) return [streamOf(given)];
  throw new TypeError(
    `a body is a string, bytes, a Blob, a form or a stream, not ${preview(given)}; try JSON.stringify`,
  );
}

/** @type {(chunks: Iterable<Uint8Array> | AsyncIterable<Uint8Array>) => ReadableStream<Uint8Array>} */
const streamOf = (chunks) => /** @type {any} */ (ReadableStream).from(chunks);

/** @param {ReadableStream<Uint8Array>} stream */
async function readAll(stream) {
  const chunks = [];
  for await (const chunk of stream) {
    if (!(chunk instanceof Uint8Array))
      throw new TypeError(`a body's chunks are bytes, not ${preview(chunk)}`);
    chunks.push(chunk);
  }
  const all = new Uint8Array(chunks.reduce((size, chunk) => size + chunk.length, 0));
  let offset = 0;
  for (const chunk of chunks) {
    all.set(chunk, offset);
    offset += chunk.length;
  }
  return all;
}

export class Body {
  #content;
  #isTaken = false;

  /** @param {Content} content @param {Headers} headers */
  constructor(content, headers) {
    this.#content = content;
    this.headers = headers;
  }

  /**
   * Hands over its content, which can be done once.
   * @type {(body: Body) => Content}
   */
  static take(body) {
    if (body.bodyUsed) throw new TypeError("the body has been read already");
    body.#isTaken = body.#content !== null;
    return body.#content;
  }

  /** @type {(body: Body) => Content} */
  static copy(body) {
    if (body.bodyUsed) throw new TypeError("the body has been read already");
    if (!(body.#content instanceof ReadableStream)) return body.#content?.slice() ?? null;
    const [kept, copy] = body.#content.tee();
    body.#content = kept;
    return copy;
  }

  /**
   * Bytes come at once, so that a request is sent in the order of the agent's other calls.
   * @type {(body: Body) => Uint8Array | Promise<Uint8Array>}
   */
  static read(body) {
    const content = Body.take(body);
    return content instanceof ReadableStream ? readAll(content) : (content ?? new Uint8Array());
  }

  get body() {
    if (this.#content instanceof Uint8Array) this.#content = streamOf(this.#isTaken ? [] : [this.#content]);
    return this.#content;
  }

  get bodyUsed() {
    if (!(this.#content instanceof ReadableStream)) return this.#isTaken;
    // No standard tells whether a stream has been read from, but its polyfill does.
    return this.#isTaken || this.#content.locked || Reflect.get(this.#content, "_disturbed") === true;
  }

  async bytes() {
    return Body.read(this);
  }

  async arrayBuffer() {
    return (await this.bytes()).buffer;
  }

  async text() {
    return new TextDecoder().decode(await this.bytes());
  }

  async json() {
    return JSON.parse(await this.text());
  }

  async blob() {
    return new Blob([(await this.bytes()).slice()], { type: this.headers.get("content-type") ?? "" });
  }

  async formData() {
    const type = this.headers.get("content-type") ?? "";
    const boundary = getMultipartBoundary(type);
    const form = new FormData();
    if (/^application\/x-www-form-urlencoded\b/i.test(type)) {
      for (const [name, value] of new URLSearchParams(await this.text())) form.append(name, value);
    } else if (boundary) {
      const unlimited = { maxFileSize: Infinity, maxTotalSize: Infinity, maxParts: Infinity };
      for (const part of parseMultipart(await this.bytes(), { boundary, ...unlimited })) {
        const { name = "", filename, mediaType } = part;
        form.append(name, filename ? new File([part.arrayBuffer], filename, { type: mediaType }) : part.text);
      }
    } else {
      throw new TypeError(`the body is not a form, but ${preview(type)}`);
    }
    return form;
  }
}
