// `crypto.subtle`. webcrypto-core is the API and its checks, and the noble libraries are the algorithms.

import { CryptoKey, SubtleCrypto } from "webcrypto-core";
import { define } from "../../wasm/define.js";
import { providers as elliptic } from "./elliptic.js";
import { providers as hashes } from "./hashes.js";
import { providers as rsa } from "./rsa.js";
import { providers as symmetric } from "./symmetric.js";

const subtle = new SubtleCrypto();
for (const provider of [...hashes, ...symmetric, ...elliptic, ...rsa]) subtle.providers.set(provider);

Object.assign(crypto, { subtle });
define({ CryptoKey, SubtleCrypto });
