// Makes, imports and exports the keys of any algorithm that has a public and a private one.

/** @import { Algorithm, Jwk, Operations } from "./keys.js" */

import { AsnConvert } from "@peculiar/asn1-schema";
import { asn1 } from "webcrypto-core";
import { bytesOf } from "../bytes.js";
import { badKey, bufferOf, checkJwk, exportJwk, implement, jwkOf, makeKey } from "./keys.js";

/**
 * What differs between kinds of key. Their bytes are those inside SPKI and PKCS #8.
 * @typedef {object} Kind
 * @property {string} kty
 * @property {(algorithm: Algorithm) => { algorithm: string, parameters?: ArrayBuffer | null }} identifier
 * @property {(algorithm: Algorithm) => Jwk} generate
 * @property {(jwk: Jwk, algorithm: Algorithm) => Jwk} fromJwk Checks it, and keeps only the key itself.
 * @property {(bytes: Uint8Array, algorithm: Algorithm) => Jwk} readPublic
 * @property {(bytes: Uint8Array, algorithm: Algorithm) => Jwk} readPrivate
 * @property {(jwk: Jwk) => Uint8Array} writePublic
 * @property {(jwk: Jwk) => Uint8Array} writePrivate
 * @property {(algorithm: Algorithm, jwk: Jwk) => Algorithm} describe Gives a key's `algorithm`.
 * @property {(algorithm: Algorithm) => string} [jwkName]
 */

/** @type {(jwk: Jwk) => Jwk} */
const publicPart = ({ d, p, q, dp, dq, qi, ...rest }) => rest;

/** @type {(kind: Kind, format: string, bytes: Uint8Array, algorithm: Algorithm) => Jwk} */
function read(kind, format, bytes, algorithm) {
  if (format === "raw") return kind.readPublic(bytes, algorithm);
  const expected = kind.identifier(algorithm);
  /** @type {(found: ReturnType<Kind["identifier"]>) => void} */
  const check = (found) => {
    const [ours, theirs] = [expected, found].map(
      ({ parameters }) => parameters && bytesOf(parameters).toHex(),
    );
    if (found.algorithm !== expected.algorithm || (ours && ours !== theirs)) {
      throw badKey(`the key is not for ${algorithm.namedCurve ?? algorithm.name}`);
    }
  };
  if (format === "spki") {
    const info = AsnConvert.parse(bytes, asn1.PublicKeyInfo);
    check(info.publicKeyAlgorithm);
    return kind.readPublic(bytesOf(info.publicKey), algorithm);
  }
  const info = AsnConvert.parse(bytes, asn1.PrivateKeyInfo);
  check(info.privateKeyAlgorithm);
  return kind.readPrivate(bytesOf(info.privateKey), algorithm);
}

/** @type {(kind: Kind, format: string, key: any) => unknown} */
function write(kind, format, key) {
  if (format === "jwk") return exportJwk(key, kind.jwkName?.(key.algorithm));
  if (format === "raw") return kind.writePublic(jwkOf(key));
  const identifier = new asn1.AlgorithmIdentifier(kind.identifier(key.algorithm));
  const info =
    format === "spki"
      ? Object.assign(new asn1.PublicKeyInfo(), {
          publicKeyAlgorithm: identifier,
          publicKey: bufferOf(kind.writePublic(jwkOf(key))),
        })
      : Object.assign(new asn1.PrivateKeyInfo(), {
          privateKeyAlgorithm: identifier,
          privateKey: bufferOf(kind.writePrivate(jwkOf(key))),
        });
  return AsnConvert.serialize(info);
}

/** @type {(Provider: Function, kind: Kind, operations: Operations) => unknown} */
export function withKeyPairs(Provider, kind, operations) {
  const provider = Reflect.construct(Provider, []);
  /** @type {(jwk: Jwk) => string[]} */
  const allowedFor = (jwk) => provider.usages[jwk.d ? "privateKey" : "publicKey"];
  return implement(provider, {
    ...operations,
    onGenerateKey(algorithm, extractable, /** @type {string[]} */ usages) {
      /** @type {(jwk: Jwk, extractable: boolean) => unknown} */
      const keyOf = (jwk, extractable) => {
        const own = usages.filter((usage) => allowedFor(jwk).includes(usage));
        return makeKey(jwk, kind.describe(algorithm, jwk), extractable, own);
      };
      const jwk = kind.generate(algorithm);
      return { publicKey: keyOf(publicPart(jwk), true), privateKey: keyOf(jwk, extractable) };
    },
    onImportKey(format, data, algorithm, extractable, /** @type {string[]} */ usages) {
      if (format === "jwk") checkJwk(data, kind.kty, extractable, usages);
      const jwk =
        format === "jwk" ? kind.fromJwk(data, algorithm) : read(kind, format, bytesOf(data), algorithm);
      const unfit = usages.find((usage) => !allowedFor(jwk).includes(usage));
      if (unfit) throw new DOMException(`this key can't be used to ${unfit}`, "SyntaxError");
      return makeKey(jwk, kind.describe(algorithm, jwk), extractable, usages);
    },
    onExportKey: (format, key) => write(kind, format, key),
  });
}
