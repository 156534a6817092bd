// The author's project, and where the SDK is.

import { existsSync, readFileSync, realpathSync } from "node:fs";
import { join, resolve, sep } from "node:path";
import { fileURLToPath } from "node:url";

export const SDK = resolve(fileURLToPath(import.meta.url), "../..");

const ENTRIES = ["agent.js", "agent.ts", "agent.mjs", "agent.mts"];

/** A failure whose message says all that the author needs. */
export class BuildError extends Error {}

/** @typedef {{ folder: string, entry: string, manifest: Record<string, any> }} Project */

/**
 * The folder's package.json, or nothing if it has none.
 * @type {(folder: string) => Record<string, any>}
 */
export function readManifest(folder) {
  const path = join(folder, "package.json");
  if (!existsSync(path)) return {};
  try {
    return JSON.parse(readFileSync(path, "utf8").replace(/^\ufeff/, ""));
  } catch (/** @type {any} */ error) {
    throw new BuildError(`${path}: ${error.message}`);
  }
}

/** @type {(path: string) => Project} */
export function readProject(path) {
  const folder = realpathSync(path);
  const manifest = readManifest(folder);
  const found = (manifest.main ? [manifest.main] : ENTRIES).filter((name) => existsSync(join(folder, name)));
  if (found.length === 1) return { folder, entry: join(folder, found[0]), manifest };
  if (manifest.main)
    throw new BuildError(`package.json: \`main\` names ${manifest.main}, which doesn't exist`);
  const problem = found.length > 1 ? `both ${found.join(" and ")}` : "no agent.js or agent.ts";
  throw new BuildError(
    `${folder} has ${problem}\n  Set \`main\` in package.json to the file that exports the agent.`,
  );
}

/** @type {(path: string) => boolean} */
export const isInSdk = (path) =>
  ["src", "tools", "types"].some((name) => path.startsWith(join(SDK, name) + sep));

/**
 * Whether a file is source that the author wrote.
 * @type {(path: string) => boolean}
 */
export const isAuthors = (path) =>
  /\.[cm]?[jt]s$/.test(path) && !isInSdk(path) && !path.split(sep).includes("node_modules");
