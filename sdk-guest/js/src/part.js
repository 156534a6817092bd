// The pieces of a message.

/** @import * as Api from "skep" */
/** @import * as Wire from "./wire.js" */

import { asBytes, asJson, asText } from "./values.js";

/**
 * It keeps the form in which it crosses the sandbox wall, so that a part that is passed on is never parsed.
 * @implements {Api.Part}
 */
export class Part {
  /** @param {Wire.Part} wire */
  constructor(wire) {
    this.wire = wire;
  }

  /** @type {typeof Api.Part.text} */
  static text(text, options) {
    return new Part(wirePart({ tag: "text", val: asText(text, "a text part") }, options));
  }

  /** @type {typeof Api.Part.data} */
  static data(data, options) {
    return new Part(wirePart({ tag: "data", val: asJson(data, "a data part") }, options));
  }

  /** @type {typeof Api.Part.bytes} */
  static bytes(bytes, options) {
    return new Part(wirePart({ tag: "bytes", val: asBytes(bytes, "a bytes part") }, options));
  }

  /** @type {typeof Api.Part.url} */
  static url(url, options) {
    return new Part(
      wirePart({ tag: "url", val: asText(url instanceof URL ? url.href : url, "a URL") }, options),
    );
  }

  /** @type {typeof Api.Part.assistant} */
  static assistant(content) {
    const part = /** @type {Part} */ (
      content instanceof Part ? content : Part.text(/** @type {string} */ (content))
    );
    return new Part({ ...part.wire, extra: JSON.stringify({ ...part.metadata, role: "assistant" }) });
  }

  get kind() {
    return this.wire.content.tag;
  }

  get text() {
    const { content } = this.wire;
    return content.tag === "text" ? content.val : undefined;
  }

  get data() {
    const { content } = this.wire;
    return content.tag === "data" ? JSON.parse(content.val) : undefined;
  }

  get bytes() {
    const { content } = this.wire;
    return content.tag === "bytes" ? content.val : undefined;
  }

  get url() {
    const { content } = this.wire;
    return content.tag === "url" ? content.val : undefined;
  }

  get mediaType() {
    return this.wire.mediaType ?? undefined;
  }

  get name() {
    return this.wire.name ?? undefined;
  }

  get metadata() {
    return this.wire.extra ? JSON.parse(this.wire.extra) : undefined;
  }

  toJSON() {
    const { kind, mediaType, name, metadata } = this;
    return { [kind]: this.bytes ? [...this.bytes] : this[kind], mediaType, name, metadata };
  }
}

/** @type {(content: Wire.Content, options?: Api.PartOptions) => Wire.Part} */
function wirePart(content, options) {
  return {
    content,
    mediaType: options?.mediaType == null ? null : asText(options.mediaType, "a media type"),
    name: options?.name == null ? null : asText(options.name, "a part's name"),
    extra: options?.metadata == null ? null : asJson(options.metadata, "a part's metadata"),
  };
}

/** @type {(parts: Wire.Part[]) => Part[]} */
export const fromWire = (parts) => parts.map((part) => new Part(part));

/** @type {(content: Api.Content) => Wire.Part[]} */
export function toWire(content) {
  if (typeof content === "string") return [wirePart({ tag: "text", val: content.toWellFormed() })];
  if (content === undefined) return [];
  if (content instanceof Part) return [content.wire];
  if (content instanceof Message) return toWireEach(content.parts);
  if (content instanceof Uint8Array) return [wirePart({ tag: "bytes", val: content })];
  if (Array.isArray(content) && content.some((item) => item instanceof Part)) return toWireEach(content);
  return [wirePart({ tag: "data", val: asJson(content, "a message or a result") })];
}

/** @type {(contents: Api.Content[]) => Wire.Part[]} */
const toWireEach = (contents) => contents.flatMap(toWire);

/**
 * The text and data parts, joined, for a reader who takes only text.
 * @param {Wire.Part[]} parts
 */
export function plainText(parts) {
  return parts
    .map(({ content }) => (content.tag === "text" || content.tag === "data" ? content.val : ""))
    .join("");
}

/** @implements {Api.Message} */
export class Message {
  #wire;
  /** @type {Part[] | undefined} */
  #parts;

  /** @param {Wire.Part[]} parts */
  constructor(parts) {
    this.#wire = parts;
  }

  get parts() {
    this.#parts ??= fromWire(this.#wire);
    return this.#parts;
  }

  get text() {
    let text = "";
    for (const { content } of this.#wire) if (content.tag === "text") text += content.val;
    return text;
  }

  get data() {
    for (const { content } of this.#wire) if (content.tag === "data") return JSON.parse(content.val);
    return undefined;
  }

  toJSON() {
    return { parts: this.parts };
  }
}
