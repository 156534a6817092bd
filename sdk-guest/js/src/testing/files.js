// Granted directories, as real folders of the test's.

import {
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  rmdirSync,
  statSync,
  unlinkSync,
  writeFileSync,
} from "node:fs";
import { join, posix } from "node:path";
import { HostError, notGranted } from "../errors.js";
import { world } from "./world.js";

/** @type {<T>(verb: string, path: string, action: (real: string) => T) => T} */
function within(verb, path, action) {
  const [innermost] = Object.entries(world().options.dirs ?? {})
    .map(([guest, folder]) => ({
      folder,
      rest: posix.relative(posix.join("/", guest), posix.join("/", path)),
    }))
    .filter(({ rest }) => rest.split("/")[0] !== "..")
    .sort((a, b) => a.rest.length - b.rest.length);
  if (!innermost) throw notGranted(path);
  try {
    return action(join(innermost.folder, innermost.rest));
  } catch (/** @type {any} */ error) {
    throw new HostError(
      error.code === "ENOENT" ? "not-found" : "failed",
      `can't ${verb} ${path}: ${error.message}`,
    );
  }
}

/** @type {import("../wire.js").Files} */
export const files = {
  read: (path) => within("read", path, (real) => Uint8Array.from(readFileSync(real))),
  write: (path, bytes) => within("write", path, (real) => writeFileSync(real, bytes)),
  list: (path) =>
    within("list", path, (real) =>
      readdirSync(real, { withFileTypes: true }).map(
        (entry) => entry.name + (entry.isDirectory() ? "/" : ""),
      ),
    ),
  mkdir: (path) => within("create", path, (real) => (existsSync(real) ? undefined : mkdirSync(real))),
  remove: (path) =>
    within("remove", path, (real) => (statSync(real).isDirectory() ? rmdirSync : unlinkSync)(real)),
};
