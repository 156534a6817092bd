// The pinned build tools, installed once into a cache that all projects share.

import { createHash } from "node:crypto";
import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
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

export const PINS = {
  // jco's QuickJS back end, without the other back ends that jco would install.
  "componentize-qjs": "0.5.0",
  esbuild: "0.28.2",
  // Reads the signatures of skills. Version 7 has another API.
  typescript: "6.0.3",
};

const DRAFT = "installing-";
const DAY = 24 * 60 * 60 * 1000;

/**
 * @typedef {{ "componentize-qjs": typeof import("componentize-qjs"), esbuild: typeof import("esbuild"),
 *   typescript: typeof import("typescript") }} Modules
 * @typedef {<Name extends keyof Modules>(name: Name) => Modules[Name]} Tools
 */

export const defaultCache = () => join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "skep", "js");

/** @type {(cache: string, progress: (line: string) => void) => Tools} */
export function installTools(cache, progress) {
  const key = createHash("sha256").update(JSON.stringify([PINS, process.platform, process.arch]));
  const folder = join(cache, `tools-${key.digest("hex").slice(0, 12)}`);
  if (!existsSync(folder)) {
    progress(`Installing ${Object.keys(PINS).join(", ")} (first build only)`);
    install(cache, folder);
  }
  const require = createRequire(join(folder, "package.json"));
  return (name) => {
    try {
      return require(name);
    } catch (/** @type {any} */ error) {
      const [cause] = error.message.split("\n");
      throw new BuildError(
        `can't load ${name}: ${cause}\n  Delete ${folder}, and the next build installs it again.`,
      );
    }
  };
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
