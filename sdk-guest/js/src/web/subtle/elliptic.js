// ECDSA and ECDH on NIST's curves, Ed25519 and X25519.

/** @import { Kind } from "./key-pairs.js" */
/** @import { Algorithm, Jwk } from "./keys.js" */

import { ed25519, x25519 } from "@noble/curves/ed25519.js";
import { p256, p384, p521 } from "@noble/curves/nist.js";
import { concatBytes } from "@noble/hashes/utils.js";
import { AsnConvert } from "@peculiar/asn1-schema";
import * as core from "webcrypto-core";
import { bytesOf } from "../bytes.js";
import { hashOf } from "./hashes.js";
import { withKeyPairs } from "./key-pairs.js";
import { badKey, bufferOf, decode, encode, jwkOf } from "./keys.js";

/** @type {Record<string, typeof p256>} */
const CURVES = { "P-256": p256, "P-384": p384, "P-521": p521 };
/** The first byte of a point that has both its coordinates. */
const UNCOMPRESSED = Uint8Array.of(4);

/** @param {string} name */
function curveNamed(name) {
  if (CURVES[name]) return CURVES[name];
  throw new DOMException(`the curve must be P-256, P-384 or P-521, not ${name}`, "NotSupportedError");
}

/** @type {(jwk: Jwk) => Uint8Array} */
const pointOf = ({ x, y }) => concatBytes(UNCOMPRESSED, decode(x), decode(y));

/** @type {(secret: Uint8Array, algorithm: Algorithm) => Jwk} */
function nistPair(secret, algorithm) {
  const point = curveNamed(algorithm.namedCurve).getPublicKey(secret, false);
  return { ...nist.readPublic(point, algorithm), d: encode(secret) };
}

/** @type {Kind} */
const nist = {
  kty: "EC",
  identifier: ({ namedCurve }) => ({
    algorithm: "1.2.840.10045.2.1",
    parameters: core.EcCurves.get(namedCurve).raw,
  }),
  generate: (algorithm) => nistPair(curveNamed(algorithm.namedCurve).utils.randomSecretKey(), algorithm),
  fromJwk(jwk, algorithm) {
    if (jwk.crv !== algorithm.namedCurve) throw badKey(`the key's curve is not ${algorithm.namedCurve}`);
    return { ...nist.readPublic(pointOf(jwk), algorithm), ...(jwk.d && { d: jwk.d }) };
  },
  readPublic(bytes, { namedCurve }) {
    const both = curveNamed(namedCurve).Point.fromBytes(bytes).toBytes(false).subarray(1);
    const [x, y] = [both.subarray(0, both.length / 2), both.subarray(both.length / 2)].map(encode);
    return { kty: "EC", crv: namedCurve, x, y };
  },
  readPrivate: (bytes, algorithm) =>
    nistPair(bytesOf(AsnConvert.parse(bytes, core.asn1.EcPrivateKey).privateKey), algorithm),
  writePublic: pointOf,
  writePrivate(jwk) {
    const fields = { privateKey: bufferOf(decode(jwk.d)), publicKey: bufferOf(pointOf(jwk)) };
    return bytesOf(AsnConvert.serialize(Object.assign(new core.asn1.EcPrivateKey(), fields)));
  },
  describe: ({ name, namedCurve }) => ({ name, namedCurve }),
};

/** @type {(crv: string, oid: string, curve: typeof ed25519 | typeof x25519) => Kind} */
function kindOf25519(crv, oid, curve) {
  /** @type {(bytes: Uint8Array) => Jwk} */
  const readPublic = (bytes) => {
    if (bytes.length !== 32) throw badKey(`a key for ${crv} has 32 bytes, not ${bytes.length}`);
    return { kty: "OKP", crv, x: encode(bytes) };
  };
  /** @type {(secret: Uint8Array) => Jwk} */
  const pair = (secret) => ({ ...readPublic(curve.getPublicKey(secret)), d: encode(secret) });
  return {
    kty: "OKP",
    identifier: () => ({ algorithm: oid }),
    generate: () => pair(curve.utils.randomSecretKey()),
    fromJwk(jwk) {
      if (jwk.crv !== crv) throw badKey(`the key's curve is not ${crv}`);
      return jwk.d ? pair(decode(jwk.d)) : readPublic(decode(jwk.x));
    },
    readPublic,
    readPrivate: (bytes) => pair(bytesOf(AsnConvert.parse(bytes, core.asn1.CurvePrivateKey).d)),
    writePublic: ({ x }) => decode(x),
    writePrivate: ({ d }) =>
      bytesOf(
        AsnConvert.serialize(Object.assign(new core.asn1.CurvePrivateKey(), { d: bufferOf(decode(d)) })),
      ),
    describe: ({ name }) => ({ name }),
  };
}

/** @type {(key: object) => Uint8Array} */
const secretOf = (key) => decode(jwkOf(key).d);

/** @type {(secret: Uint8Array, bits: number | null) => Uint8Array} */
function firstBits(secret, bits) {
  if (bits && bits > secret.length * 8) throw new Error(`the shared secret has fewer than ${bits} bits`);
  return secret.subarray(0, bits == null ? undefined : bits / 8);
}

/** The digest is the caller's choice, and other signers don't keep `s` low. */
const AS_ON_THE_WEB = { prehash: false, lowS: false };

export const providers = [
  withKeyPairs(core.EcdsaProvider, nist, {
    onSign(algorithm, key, data) {
      const digest = hashOf(algorithm)(bytesOf(data));
      return curveNamed(key.algorithm.namedCurve).sign(digest, secretOf(key), AS_ON_THE_WEB);
    },
    onVerify(algorithm, key, signature, data) {
      const curve = curveNamed(key.algorithm.namedCurve);
      if (signature.byteLength !== curve.lengths.signature) return false;
      const digest = hashOf(algorithm)(bytesOf(data));
      return curve.verify(bytesOf(signature), digest, pointOf(jwkOf(key)), AS_ON_THE_WEB);
    },
  }),
  withKeyPairs(core.EcdhProvider, nist, {
    onDeriveBits(algorithm, key, bits) {
      const curve = curveNamed(key.algorithm.namedCurve);
      return firstBits(
        curve.getSharedSecret(secretOf(key), pointOf(jwkOf(algorithm.public))).subarray(1),
        bits,
      );
    },
  }),
  withKeyPairs(core.Ed25519Provider, kindOf25519("Ed25519", core.asn1.idEd25519, ed25519), {
    onSign: (_, key, data) => ed25519.sign(bytesOf(data), secretOf(key)),
    onVerify: (_, key, signature, data) =>
      signature.byteLength === ed25519.lengths.signature &&
      ed25519.verify(bytesOf(signature), bytesOf(data), decode(jwkOf(key).x), { zip215: false }),
  }),
  withKeyPairs(core.X25519Provider, kindOf25519("X25519", core.asn1.idX25519, x25519), {
    onDeriveBits: (algorithm, key, bits) =>
      firstBits(x25519.getSharedSecret(secretOf(key), decode(jwkOf(algorithm.public).x)), bits),
  }),
];
