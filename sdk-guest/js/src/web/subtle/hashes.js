// Digests.

/** @import { CHash } from "@noble/hashes/utils.js" */

import { sha1 } from "@noble/hashes/legacy.js";
import { sha256, sha384, sha512 } from "@noble/hashes/sha2.js";
import { ProviderCrypto } from "webcrypto-core";
import { bytesOf } from "../bytes.js";
import { implement } from "./keys.js";

/** @type {Record<string, CHash>} */
const HASHES = { "SHA-1": sha1, "SHA-256": sha256, "SHA-384": sha384, "SHA-512": sha512 };

/** @type {(algorithm: Record<string, any>) => string} */
export const hashName = (algorithm) => algorithm.hash.name.toUpperCase();

/** @type {(algorithm: Record<string, any>) => CHash} */
export const hashOf = (algorithm) => HASHES[hashName(algorithm)];

export const providers = Object.entries(HASHES).map(([name, hash]) => {
  const provider = Object.assign(Reflect.construct(ProviderCrypto, []), { name, usages: [] });
  return implement(provider, { onDigest: (_, data) => hash(bytesOf(data)) });
});
