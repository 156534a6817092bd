// The algorithms whose key is a secret string of bytes.

/** @import { Algorithm, Operations } from "./keys.js" */

import { aeskw, cbc, ctr, gcm } from "@noble/ciphers/aes.js";
import { equalBytes } from "@noble/ciphers/utils.js";
import { hkdf } from "@noble/hashes/hkdf.js";
import { hmac } from "@noble/hashes/hmac.js";
import { pbkdf2 } from "@noble/hashes/pbkdf2.js";
import { randomBytes } from "@noble/hashes/utils.js";
import * as core from "webcrypto-core";
import { bytesOf } from "../bytes.js";
import { hashName, hashOf } from "./hashes.js";
import { badKey, checkJwk, decode, encode, exportJwk, implement, jwkOf, makeKey } from "./keys.js";

/** @type {(key: object) => Uint8Array} */
const secretOf = (key) => decode(jwkOf(key).k);

/**
 * @param {(algorithm: Algorithm, bits: number) => Algorithm} describe Gives a key's `algorithm`.
 * @param {(algorithm: Algorithm) => string} [jwkName]
 * @returns {Operations}
 */
function keyOperations(describe, jwkName) {
  /** @type {(secret: Uint8Array, algorithm: Algorithm, extractable: boolean, usages: string[]) => object} */
  const keyOf = (secret, algorithm, extractable, usages) =>
    makeKey({ kty: "oct", k: encode(secret) }, describe(algorithm, secret.length * 8), extractable, usages);
  return {
    onGenerateKey(algorithm, extractable, usages) {
      const size = algorithm.length ? algorithm.length / 8 : hashOf(algorithm).blockLen;
      return keyOf(randomBytes(size), algorithm, extractable, usages);
    },
    onImportKey(format, data, algorithm, extractable, usages) {
      if (format === "raw") return keyOf(bytesOf(data), algorithm, extractable, usages);
      checkJwk(data, "oct", extractable, usages);
      return keyOf(decode(data.k), algorithm, extractable, usages);
    },
    onExportKey: (format, key) =>
      format === "raw" ? secretOf(key) : exportJwk(key, jwkName?.(key.algorithm)),
  };
}

const aesKeys = keyOperations(
  ({ name }, length) => {
    if (![128, 192, 256].includes(length)) throw badKey(`an AES key has 128, 192 or 256 bits, not ${length}`);
    return { name, length };
  },
  ({ name, length }) => `A${length}${name.slice("AES-".length)}`,
);

/**
 * @typedef {{ encrypt(data: Uint8Array): Uint8Array, decrypt(data: Uint8Array): Uint8Array }} Cipher
 * @type {(Provider: Function, cipher: (secret: Uint8Array, algorithm: Algorithm) => Cipher) => unknown}
 */
const aes = (Provider, cipher) =>
  implement(Reflect.construct(Provider, []), {
    ...aesKeys,
    onEncrypt: (algorithm, key, data) => cipher(secretOf(key), algorithm).encrypt(bytesOf(data)),
    onDecrypt: (algorithm, key, data) => cipher(secretOf(key), algorithm).decrypt(bytesOf(data)),
  });

/** @type {(key: any, data: ArrayBuffer) => Uint8Array} */
const mac = (key, data) => hmac(hashOf(key.algorithm), secretOf(key), bytesOf(data));

const { onImportKey: importPassword } = keyOperations(({ name }) => ({ name }));

export const providers = [
  aes(core.AesCbcProvider, (secret, { iv }) => cbc(secret, bytesOf(iv))),
  aes(core.AesCtrProvider, (secret, { counter }) => ctr(secret, bytesOf(counter))),
  aes(core.AesKwProvider, (secret) => aeskw(secret)),
  aes(core.AesGcmProvider, (secret, { iv, additionalData, tagLength }) => {
    if (tagLength !== 128) throw new DOMException("AES-GCM's tag must have 128 bits", "NotSupportedError");
    return gcm(secret, bytesOf(iv), additionalData && bytesOf(additionalData));
  }),
  implement(Reflect.construct(core.HmacProvider, []), {
    ...keyOperations(
      (algorithm, length) => {
        if (length === 0) throw badKey("an HMAC key can't be empty");
        return { name: "HMAC", hash: { name: hashName(algorithm) }, length };
      },
      (algorithm) => hashName(algorithm).replace("SHA-", "HS"),
    ),
    onSign: (_, key, data) => mac(key, data),
    onVerify: (_, key, signature, data) => equalBytes(mac(key, data), bytesOf(signature)),
  }),
  implement(Reflect.construct(core.HkdfProvider, []), {
    onImportKey: importPassword,
    onDeriveBits: (algorithm, key, bits) =>
      hkdf(hashOf(algorithm), secretOf(key), bytesOf(algorithm.salt), bytesOf(algorithm.info), bits / 8),
  }),
  implement(Reflect.construct(core.Pbkdf2Provider, []), {
    onImportKey: importPassword,
    onDeriveBits: (algorithm, key, bits) =>
      pbkdf2(hashOf(algorithm), secretOf(key), bytesOf(algorithm.salt), {
        c: algorithm.iterations,
        dkLen: bits / 8,
      }),
  }),
];
