// RSA's signatures and encryption.

/** @import { Kind } from "./key-pairs.js" */
/** @import { Algorithm, Jwk } from "./keys.js" */

import { invert } from "@noble/curves/abstract/modular.js";
import { bytesToNumberBE, numberToVarBytesBE } from "@noble/curves/utils.js";
import { AsnConvert } from "@peculiar/asn1-schema";
import { JsonParser, JsonSerializer } from "@peculiar/json-schema";
import * as rsa from "micro-rsa-dsa-dh/rsa.js";
import * as core from "webcrypto-core";
import { bytesOf } from "../bytes.js";
import { hashName, hashOf } from "./hashes.js";
import { withKeyPairs } from "./key-pairs.js";
import { decode, encode, jwkOf } from "./keys.js";

const { RsaPrivateKey, RsaPublicKey } = core.asn1;

/** @type {Record<string, rsa.Signer>} */
const PKCS1 = {
  "SHA-1": rsa.PKCS1_SHA1,
  "SHA-256": rsa.PKCS1_SHA256,
  "SHA-384": rsa.PKCS1_SHA384,
  "SHA-512": rsa.PKCS1_SHA512,
};

/** @type {(text: string) => bigint} */
const numberIn = (text) => bytesToNumberBE(decode(text));

/** @type {(bytes: Uint8Array, type: any) => Jwk} */
const read = (bytes, type) => ({ kty: "RSA", ...JsonSerializer.toJSON(AsnConvert.parse(bytes, type)) });

/** @type {(jwk: Jwk, targetSchema: any) => Uint8Array} */
const write = (jwk, targetSchema) =>
  bytesOf(AsnConvert.serialize(JsonParser.fromJSON(jwk, { targetSchema })));

/** @type {Kind} */
const kind = {
  kty: "RSA",
  identifier: () => ({ algorithm: "1.2.840.113549.1.1.1", parameters: null }),
  generate({ modulusLength, publicExponent }) {
    const e = bytesToNumberBE(publicExponent);
    const { p, q } = rsa.IFCPrimes(modulusLength, e);
    const d = invert(e, (p - 1n) * (q - 1n));
    const numbers = { n: p * q, e, d, p, q, dp: d % (p - 1n), dq: d % (q - 1n), qi: invert(q, p) };
    const fields = Object.entries(numbers).map(([name, number]) => [
      name,
      encode(numberToVarBytesBE(number)),
    ]);
    return { kty: "RSA", ...Object.fromEntries(fields) };
  },
  fromJwk: ({ kty, n, e, d, p, q, dp, dq, qi }) => (d ? { kty, n, e, d, p, q, dp, dq, qi } : { kty, n, e }),
  readPublic: (bytes) => read(bytes, RsaPublicKey),
  readPrivate: (bytes) => read(bytes, RsaPrivateKey),
  writePublic: (jwk) => write(jwk, RsaPublicKey),
  writePrivate: (jwk) => write(jwk, RsaPrivateKey),
  describe: (algorithm, { n, e }) => ({
    name: algorithm.name,
    modulusLength: numberIn(n).toString(2).length,
    publicExponent: decode(e),
    hash: { name: hashName(algorithm) },
  }),
  jwkName(algorithm) {
    const bits = hashName(algorithm).slice("SHA-".length);
    if (algorithm.name === "RSA-OAEP") return bits === "1" ? "RSA-OAEP" : `RSA-OAEP-${bits}`;
    return (algorithm.name === "RSA-PSS" ? "PS" : "RS") + bits;
  },
};

/** @type {(key: object) => rsa.PublicKey} */
const publicKey = (key) => ({ n: numberIn(jwkOf(key).n), e: numberIn(jwkOf(key).e) });

/** @type {(key: object) => rsa.PrivateKey} */
const privateKey = (key) => ({ n: numberIn(jwkOf(key).n), d: numberIn(jwkOf(key).d) });

/** @type {(Provider: Function, signer: (algorithm: Algorithm, key: any) => rsa.Signer) => unknown} */
const signatures = (Provider, signer) =>
  withKeyPairs(Provider, kind, {
    onSign: (algorithm, key, data) => signer(algorithm, key).sign(privateKey(key), bytesOf(data)),
    onVerify: (algorithm, key, signature, data) =>
      signer(algorithm, key).verify(publicKey(key), bytesOf(data), bytesOf(signature)),
  });

/** @type {(algorithm: Algorithm, key: any) => rsa.KEM} */
function oaep({ label }, key) {
  const hash = hashOf(key.algorithm);
  return rsa.OAEP(hash, rsa.mgf1(hash), label && bytesOf(label));
}

export const providers = [
  signatures(core.RsaSsaProvider, (_, key) => PKCS1[hashName(key.algorithm)]),
  signatures(core.RsaPssProvider, ({ saltLength }, key) => {
    const hash = hashOf(key.algorithm);
    return rsa.PSS(hash, rsa.mgf1(hash), saltLength);
  }),
  withKeyPairs(core.RsaOaepProvider, kind, {
    onEncrypt: (algorithm, key, data) => oaep(algorithm, key).encrypt(publicKey(key), bytesOf(data)),
    onDecrypt: (algorithm, key, data) => oaep(algorithm, key).decrypt(privateKey(key), bytesOf(data)),
  }),
];
