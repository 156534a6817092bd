import * as host from "#host";
import { asBytes, asJson, asText } from "./values.js";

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
  async set(key, value) {
    host.state.set(asText(key, "a key"), asBytes(value, "without setJson, a value"));
  },
  setJson: async (key, value) => state.set(key, asJson(value, "a value")),
  async delete(key) {
    host.state.delete(asText(key, "a key"));
  },
  keys: async (prefix = "") => host.state.keys(asText(prefix, "a prefix")),
  async swap(key, expected, value) {
    const old = expected == null ? null : asBytes(expected, "the expected value");
    return host.state.swap(asText(key, "a key"), old, asBytes(value, "a value"));
  },
};
