// Random numbers. The engine's own generator is seeded during the build, so every task would draw the same.

import source from "wasi:random/random@0.2.12";
import { bytesOf } from "./bytes.js";

/** @type {Uint32Array | undefined} */
let seed;

/** @type {(count: number) => Uint8Array} */
const randomBytes = (count) => source.getRandomBytes(BigInt(count));

export function resetRandom() {
  seed = undefined;
}

/**
 * The small fast counting generator, sfc32.
 * @param {Uint32Array} s
 */
function next(s) {
  const result = (s[0] + s[1] + s[3]++) >>> 0;
  s[0] = s[1] ^ (s[1] >>> 9);
  s[1] = s[2] + (s[2] << 3);
  s[2] = ((s[2] << 21) | (s[2] >>> 11)) + result;
  return result;
}

export function random() {
  seed ??= new Uint32Array(randomBytes(16).slice().buffer);
  return ((next(seed) >>> 5) * 2 ** 26 + (next(seed) >>> 6)) / 2 ** 53;
}

export const crypto = {
  /** @type {<T extends ArrayBufferView>(array: T) => T} */
  getRandomValues(array) {
    if (!ArrayBuffer.isView(array)) throw new TypeError("getRandomValues() takes a typed array");
    if (array.byteLength > 65536)
      throw new DOMException("65,536 bytes is the most at once", "QuotaExceededError");
    bytesOf(array).set(randomBytes(array.byteLength));
    return array;
  },

  randomUUID() {
    const bytes = randomBytes(16);
    bytes[6] = (bytes[6] & 0x0f) | 0x40;
    bytes[8] = (bytes[8] & 0x3f) | 0x80;
    return bytes.toHex().replace(/(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
  },
};
