// `CompressionStream` and `DecompressionStream`, on pako. The polyfills for these check no checksum, and
// take a stream that was cut short for a whole one.

import { Deflate, Inflate, Z_FINISH, Z_NO_FLUSH, Z_SYNC_FLUSH } from "pako";
import { preview } from "../values.js";
import { bytesOf, isBufferSource } from "./bytes.js";

/** zlib's way to name a format. */
const WINDOW_BITS = new Map([
  ["gzip", 31],
  ["deflate", 15],
  ["deflate-raw", -15],
]);

/** @param {string} format */
function optionsFor(format) {
  const windowBits = WINDOW_BITS.get(format);
  if (!windowBits) throw new TypeError(`a format is gzip, deflate or deflate-raw, not ${preview(format)}`);
  return { windowBits };
}

/** @param {unknown} chunk */
function chunkBytes(chunk) {
  if (isBufferSource(chunk)) return bytesOf(chunk);
  throw new TypeError(`a chunk is bytes, not ${preview(chunk)}`);
}

/**
 * @param {Deflate | Inflate} codec
 * @param {Uint8Array} bytes
 * @param {0 | 2 | 4} flush
 * @param {TransformStreamDefaultController<Uint8Array>} output
 */
function push(codec, bytes, flush, output) {
  codec.onData = (chunk) => output.enqueue(chunk.slice());
  codec.push(bytes, flush);
  if (codec.err) throw new TypeError(`the compressed data is damaged or cut short (${codec.msg})`);
}

export class CompressionStream {
  /** @param {string} format */
  constructor(format) {
    const codec = new Deflate(optionsFor(format));
    const { readable, writable } = new TransformStream({
      transform: (chunk, output) => push(codec, chunkBytes(chunk), Z_NO_FLUSH, output),
      flush: (output) => push(codec, new Uint8Array(), Z_FINISH, output),
    });
    this.readable = readable;
    this.writable = writable;
  }
}

export class DecompressionStream {
  /** @param {string} format */
  constructor(format) {
    const options = optionsFor(format);
    let codec = new Inflate(options);
    const { readable, writable } = new TransformStream({
      transform(chunk, output) {
        const bytes = chunkBytes(chunk);
        if (bytes.length === 0) return;
        // One gzip file may follow another.
        if (codec.ended) codec = new Inflate(options);
        push(codec, bytes, Z_SYNC_FLUSH, output);
      },
      flush: (output) => push(codec, new Uint8Array(), Z_FINISH, output),
    });
    this.readable = readable;
    this.writable = writable;
  }
}
