// The pinned build tools and polyfills, installed once into a cache that all projects share.

import { createHash } from "node:crypto";
import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  realpathSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { createRequire } from "node:module";
import { homedir } from "node:os";
import { join } from "node:path";
import { npmInstall } from "./npm.mjs";
import { BuildError } from "./project.mjs";

const TOOLS = {
  // jco's QuickJS back end, without the other back ends that jco would install.
  "componentize-qjs": "0.5.0",
  esbuild: "0.28.2",
  // Reads the signatures of skills. Version 7 has another API.
  typescript: "6.0.3",
};

/** The web platform, which the engine lacks. These go into every agent. */
const POLYFILLS = {
  "@exodus/bytes": "1.16.0",
  "@noble/ciphers": "2.5.0",
  "@noble/curves": "2.5.1",
  "@noble/hashes": "2.5.1",
  // The version that webcrypto-core uses, since the two share a registry of schemas.
  "@peculiar/asn1-schema": "2.11.1",
  "@peculiar/json-schema": "1.1.12",
  "@remix-run/multipart-parser": "1.1.1",
  "core-js": "3.52.0",
  "event-target-shim": "6.0.2",
  "fetch-headers": "3.0.1",
  "form-data-encoder": "4.1.0",
  "formdata-node": "6.0.3",
  "micro-rsa-dsa-dh": "0.2.3",
  pako: "3.0.3",
  "web-streams-polyfill": "4.5.1",
  "webcrypto-core": "1.9.2",
};

export const PINS = { ...TOOLS, ...POLYFILLS };

const DRAFT = "installing-";
const DAY = 24 * 60 * 60 * 1000;

/**
 * @typedef {{ "componentize-qjs": typeof import("componentize-qjs"), esbuild: typeof import("esbuild"),
 *   typescript: typeof import("typescript") }} Modules
 * @typedef {(<Name extends keyof Modules>(name: Name) => Modules[Name]) & { folder: string }} Tools
 */

export const defaultCache = () => join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "skep", "js");

/** @type {(cache: string, progress: (line: string) => void) => Tools} */
export function installTools(cache, progress) {
  const key = createHash("sha256").update(JSON.stringify([PINS, process.platform, process.arch]));
  const folder = join(cache, `tools-${key.digest("hex").slice(0, 12)}`);
  if (!existsSync(folder)) {
    progress(`Installing ${Object.keys(TOOLS).join(", ")} and polyfills (first build only)`);
    install(cache, folder);
  }
  const require = createRequire(join(folder, "package.json"));
  /** @param {string} name */
  const load = (name) => {
    try {
      return require(name);
    } catch (/** @type {any} */ error) {
      const [cause] = error.message.split("\n");
      throw new BuildError(
        `can't load ${name}: ${cause}\n  Delete ${folder}, and the next build installs it again.`,
      );
    }
  };
  return Object.assign(load, { folder: realpathSync(folder) });
}

/**
 * The folder appears whole or not at all, whoever else is installing and whenever this is interrupted.
 * @type {(cache: string, folder: string) => void}
 */
function install(cache, folder) {
  mkdirSync(cache, { recursive: true });
  for (const name of readdirSync(cache).filter((name) => name.startsWith(DRAFT))) {
    const changed = statSync(join(cache, name), { throwIfNoEntry: false })?.mtimeMs ?? 0;
    if (Date.now() - changed > DAY) rmSync(join(cache, name), { recursive: true, force: true });
  }
  const draft = mkdtempSync(join(cache, DRAFT));
  try {
    writeFileSync(join(draft, "package.json"), JSON.stringify({ private: true, dependencies: PINS }));
    npmInstall(draft, "the build tools");
    renameSync(draft, folder);
  } catch (error) {
    if (!existsSync(folder)) throw error;
  } finally {
    rmSync(draft, { recursive: true, force: true });
  }
}
