import * as host from "#host";
import { asBytes, asJson, asText, checkOptions, preview } from "./values.js";

/**
 * A key's life in milliseconds, if it has one.
 * @type {(options: import("skep").StateOptions) => bigint | undefined}
 */
function lifeOf(options) {
  checkOptions(options, ["ttl"], "a change of state");
  const { ttl } = options;
  if (ttl === undefined) return undefined;
  if (!Number.isFinite(ttl) || ttl <= 0)
    throw new TypeError(`\`ttl\` takes seconds above 0, not ${preview(ttl)}`);
  return BigInt(Math.ceil(Math.min(ttl * 1000, 2 ** 63)));
}

/** @type {(key: string) => string | undefined} */
function getText(key) {
  const bytes = host.state.get(asText(key, "a key"));
  return bytes ? new TextDecoder("utf-8", { ignoreBOM: true }).decode(bytes) : undefined;
}

/** @type {typeof import("skep").state} */
export const state = {
  get: async (key) => getText(key),
  getBytes: async (key) => host.state.get(asText(key, "a key")) ?? undefined,
  async getJson(key) {
    const text = getText(key);
    try {
      return text === undefined ? undefined : JSON.parse(text);
    } catch (cause) {
      throw new SyntaxError(`the value of the key \`${key}\` is not JSON`, { cause });
    }
  },
  async set(key, value, options = {}) {
    const name = asText(key, "a key");
    const bytes = asBytes(value, "without setJson, a value");
    const life = lifeOf(options);
    if (life === undefined) host.state.set(name, bytes);
    else host.state.setFor(name, bytes, life);
  },
  setJson: async (key, value, options) => state.set(key, asJson(value, "a value"), options),
  async delete(key) {
    host.state.delete(asText(key, "a key"));
  },
  keys: async (prefix = "") => host.state.keys(asText(prefix, "a prefix")),
  async swap(key, expected, value, options = {}) {
    const name = asText(key, "a key");
    const old = expected == null ? null : asBytes(expected, "the expected value");
    const bytes = asBytes(value, "a value");
    const life = lifeOf(options);
    return life === undefined
      ? host.state.swap(name, old, bytes)
      : host.state.swapFor(name, old, bytes, life);
  },
};
