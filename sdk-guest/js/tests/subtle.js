// What `crypto.subtle` makes of Node's keys, as data. This runs both in Node and in the sandbox's engine.

const MESSAGE = new TextEncoder().encode("a message of more than one block");
const SIXTEEN = MESSAGE.slice(0, 16);
const RSA = { modulusLength: 2048, publicExponent: Uint8Array.of(1, 0, 1), hash: "SHA-256" };
const SIGNING = ["sign", "verify"];
const DERIVING = ["deriveBits"];

/** Each algorithm that has key pairs, with the usages of its private key and of its public one. */
const PAIRS = [
  [{ name: "RSASSA-PKCS1-v1_5", ...RSA }, SIGNING],
  [{ name: "RSA-PSS", ...RSA, saltLength: 32 }, SIGNING],
  [{ name: "RSA-OAEP", ...RSA }, ["decrypt", "encrypt"]],
  [{ name: "ECDSA", namedCurve: "P-256", hash: "SHA-256" }, SIGNING],
  [{ name: "ECDSA", namedCurve: "P-521", hash: "SHA-384" }, SIGNING],
  [{ name: "ECDH", namedCurve: "P-384" }, DERIVING],
  [{ name: "Ed25519" }, SIGNING],
  [{ name: "X25519" }, DERIVING],
];

const list = (buffer) => [...new Uint8Array(buffer)];
const outcome = (promise) => promise.then(list, (error) => error.name);

/** For each of those: its keys, and what it signs or encrypts the message as. */
export function samples() {
  const { subtle } = crypto;
  const sample = async ([algorithm, usages]) => {
    const { privateKey, publicKey } = await subtle.generateKey(algorithm, true, usages);
    const made = usages.includes("sign")
      ? subtle.sign(algorithm, privateKey, MESSAGE)
      : usages.includes("encrypt") && subtle.encrypt(algorithm, publicKey, MESSAGE);
    const both = [subtle.exportKey("pkcs8", privateKey), subtle.exportKey("spki", publicKey), made];
    return (await Promise.all(both)).map(list);
  };
  return Promise.all(PAIRS.map(sample));
}

async function usePair([algorithm, [own, other]], [pkcs8, spki, made]) {
  const { subtle } = crypto;
  const viaJwk = async (format, bytes, usages) => {
    const jwk = await subtle.exportKey("jwk", await subtle.importKey(format, bytes, algorithm, true, usages));
    const key = await subtle.importKey("jwk", jwk, algorithm, true, usages);
    return [key, [{ ...jwk, alg: null }, key.type, list(await subtle.exportKey(format, key))]];
  };
  const [privateKey, exported] = await viaJwk("pkcs8", pkcs8, [own]);
  const [publicKey, alsoExported] = await viaJwk("spki", spki, other ? [other] : []);
  const seen = [
    exported,
    alsoExported,
    await outcome(subtle.importKey("spki", SIXTEEN, algorithm, true, [])),
  ];
  if (own === "deriveBits") {
    return [seen, await outcome(subtle.deriveBits({ ...algorithm, public: publicKey }, privateKey, 128))];
  }
  if (own === "decrypt") {
    const all = [made, await subtle.encrypt(algorithm, publicKey, MESSAGE), made.toReversed()];
    return [seen, await Promise.all(all.map((data) => outcome(subtle.decrypt(algorithm, privateKey, data))))];
  }
  const signatures = [made, await subtle.sign(algorithm, privateKey, MESSAGE), made.toReversed(), SIXTEEN];
  return [seen, await Promise.all(signatures.map((it) => subtle.verify(algorithm, publicKey, it, MESSAGE)))];
}

async function useSecrets() {
  const { subtle } = crypto;
  const keyFor = (algorithm, ...usages) => subtle.importKey("raw", SIXTEEN, algorithm, false, usages);
  const seen = [];
  for (const hash of ["SHA-1", "SHA-256", "SHA-384", "SHA-512"]) {
    const key = await keyFor({ name: "HMAC", hash }, "sign", "verify");
    seen.push(list(await subtle.digest(hash, MESSAGE)), list(await subtle.sign("HMAC", key, MESSAGE)));
    seen.push(key.algorithm, await subtle.verify("HMAC", key, SIXTEEN, MESSAGE));
  }
  const options = { iv: SIXTEEN, counter: SIXTEEN, length: 64, additionalData: MESSAGE };
  for (const name of ["AES-GCM", "AES-CBC", "AES-CTR"]) {
    const key = await keyFor(name, "encrypt", "decrypt");
    const sealed = await subtle.encrypt({ name, ...options }, key, MESSAGE);
    seen.push(list(sealed), await outcome(subtle.decrypt({ name, ...options }, key, sealed)));
    seen.push(await outcome(subtle.decrypt({ name, ...options }, key, MESSAGE)));
  }
  for (const name of ["HKDF", "PBKDF2"]) {
    const algorithm = { name, hash: "SHA-256", salt: MESSAGE, info: SIXTEEN, iterations: 3 };
    const base = await keyFor(name, "deriveKey");
    const key = await subtle.deriveKey(algorithm, base, { name: "AES-GCM", length: 256 }, true, ["encrypt"]);
    seen.push(await subtle.exportKey("jwk", key));
    seen.push(list(await subtle.wrapKey("raw", key, await keyFor("AES-KW", "wrapKey"), "AES-KW")));
  }
  return seen;
}

export async function observe(samples) {
  const bytes = samples.map((sample) => sample.map((numbers) => Uint8Array.from(numbers)));
  return [await useSecrets(), await Promise.all(PAIRS.map((pair, index) => usePair(pair, bytes[index])))];
}
