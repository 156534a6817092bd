// UTF-8. A loop over bytes is slow in an interpreter, so this goes through the engine's own codecs, by way of
// strings that hold one byte in each character.

const CONTINUATION = "[\\x80-\\xbf]";
const TWO_OF_THREE = `(?:\\xe0[\\xa0-\\xbf]|\\xed[\\x80-\\x9f]|[\\xe1-\\xec\\xee\\xef]${CONTINUATION})`;
const TWO_OF_FOUR = `(?:\\xf0[\\x90-\\xbf]|\\xf4[\\x80-\\x8f]|[\\xf1-\\xf3]${CONTINUATION})`;
const WHOLE = `(?:[\\xc2-\\xdf]|${TWO_OF_THREE}|${TWO_OF_FOUR}${CONTINUATION})${CONTINUATION}`;
const STARTED = `${TWO_OF_FOUR}${CONTINUATION}?|${TWO_OF_THREE}|[\\xc2-\\xf4]`;
const SEQUENCE = new RegExp(`(${WHOLE})|${STARTED}|[\\x80-\\xff]`, "g");
const UNFINISHED = new RegExp(`(?:${STARTED})$`);

/** @param {ArrayBufferLike | ArrayBufferView} source */
export function viewBytes(source) {
  if (ArrayBuffer.isView(source)) return new Uint8Array(source.buffer, source.byteOffset, source.byteLength);
  if (source instanceof ArrayBuffer || source instanceof SharedArrayBuffer) return new Uint8Array(source);
  throw new TypeError("expected an ArrayBuffer or a typed array");
}

/**
 * Decodes a string of bytes. Each broken sequence becomes U+FFFD.
 * @type {(binary: string, fatal?: boolean) => string}
 */
export function decodeBinary(binary, fatal = false) {
  try {
    return decodeURIComponent(escape(binary));
  } catch {
    if (fatal) throw new TypeError("the data is not valid UTF-8");
    return decodeURIComponent(escape(binary.replace(SEQUENCE, (_, whole) => whole ?? "\xef\xbf\xbd")));
  }
}

/** @type {(text: string) => string} */
export const encodeBinary = (text) => unescape(encodeURIComponent(text.toWellFormed()));

export class TextEncoder {
  get encoding() {
    return "utf-8";
  }

  encode(text = "") {
    return Uint8Array.fromBase64(btoa(encodeBinary(String(text))));
  }

  /**
   * @param {string} text
   * @param {Uint8Array} target
   */
  encodeInto(text, target) {
    const bytes = this.encode(text);
    let written = Math.min(bytes.length, target.length);
    while (written < bytes.length && (bytes[written] & 0xc0) === 0x80) written--;
    const fitting = bytes.subarray(0, written);
    target.set(fitting);
    return { read: decodeBinary(atob(fitting.toBase64())).length, written };
  }
}

export class TextDecoder {
  #pending = "";
  #started = false;

  constructor(label = "utf-8", { fatal = false, ignoreBOM = false } = {}) {
    if (!/^\s*utf-?8\s*$/i.test(label)) throw new RangeError(`an agent can decode only UTF-8, not ${label}`);
    this.encoding = "utf-8";
    this.fatal = fatal;
    this.ignoreBOM = ignoreBOM;
  }

  /** @param {ArrayBufferLike | ArrayBufferView} source */
  decode(source = new Uint8Array(), { stream = false } = {}) {
    const binary = this.#pending + atob(viewBytes(source).toBase64());
    this.#pending = (stream && UNFINISHED.exec(binary.slice(-3))?.[0]) || "";
    const text = decodeBinary(binary.slice(0, binary.length - this.#pending.length), this.fatal);
    const hasMark = !this.#started && !this.ignoreBOM && text[0] === "\ufeff";
    this.#started = stream && (this.#started || text !== "");
    return hasMark ? text.slice(1) : text;
  }
}
