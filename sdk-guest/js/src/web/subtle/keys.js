// Keys, and what all algorithms share. Whatever format a key came in, it is kept as a JSON Web Key.

import { CryptoKey } from "webcrypto-core";

/** @typedef {Record<string, any>} Jwk */
/** @typedef {Record<string, any>} Algorithm */
/** @typedef {Record<string, (...args: any[]) => unknown>} Operations */

/** @type {WeakMap<object, Jwk>} */
const contents = new WeakMap();

/** @type {(bytes: Uint8Array) => ArrayBuffer} */
export const bufferOf = (bytes) => bytes.slice().buffer;

/** @type {(bytes: Uint8Array) => string} */
export const encode = (bytes) => bytes.toBase64({ alphabet: "base64url", omitPadding: true });

/** @type {(text: string) => Uint8Array} */
export const decode = (text) => Uint8Array.fromBase64(text, { alphabet: "base64url" });

/** @type {(problem: string) => DOMException} */
export const badKey = (problem) => new DOMException(problem, "DataError");

/** @type {(jwk: Jwk, algorithm: Algorithm, extractable: boolean, usages: any[]) => CryptoKey} */
export function makeKey(jwk, algorithm, extractable, usages) {
  const type = jwk.kty === "oct" ? "secret" : jwk.d ? "private" : "public";
  const key = CryptoKey.create(/** @type {any} */ (algorithm), type, extractable, [...usages]);
  contents.set(key, jwk);
  return Object.freeze(key);
}

/** @type {(key: object) => Jwk} */
export const jwkOf = (key) => contents.get(key) ?? {};

/** @type {(key: CryptoKey, alg: string | undefined) => Jwk} */
export const exportJwk = (key, alg) => ({
  ...jwkOf(key),
  ...(alg && { alg }),
  key_ops: [...key.usages],
  ext: key.extractable,
});

/** @type {(jwk: Jwk, kty: string, extractable: boolean, usages: string[]) => void} */
export function checkJwk(jwk, kty, extractable, usages) {
  if (jwk.kty !== kty) throw badKey(`the key's type is ${jwk.kty}, not ${kty}`);
  if (jwk.ext === false && extractable) throw badKey("the key may not be extractable");
  if (jwk.key_ops && !usages.every((usage) => jwk.key_ops.includes(usage))) {
    throw badKey("the key's `key_ops` don't allow these usages");
  }
}

/**
 * Gives one of webcrypto-core's providers its operations, and has them return and throw what the web's do.
 * @type {(provider: any, operations: Operations) => any}
 */
export function implement(provider, operations) {
  for (const [name, operation] of Object.entries(operations)) {
    provider[name] = async (/** @type {unknown[]} */ ...args) => {
      try {
        const result = operation(...args);
        return result instanceof Uint8Array ? bufferOf(result) : result;
      } catch (/** @type {any} */ error) {
        if (error instanceof DOMException) throw error;
        throw new DOMException(error.message, name === "onImportKey" ? "DataError" : "OperationError");
      }
    };
  }
  return provider;
}
