// Granted directories, through WASI.

/** @import { HostError as Api } from "skep" */

import preopens from "wasi:filesystem/preopens@0.2.12";
import { HostError, notGranted } from "../errors.js";
import { requireTask } from "./turn.js";

const BLOCK = 1 << 20;

/** @type {Record<string, [Api["code"], string]>} */
const REASONS = {
  "no-entry": ["not-found", "there is no such file or directory"],
  "not-permitted": ["denied", "it is outside its directory, or `allow.dirs` lacks `write = true`"],
  "read-only": ["denied", "`allow.dirs` lacks `write = true`"],
  access: ["denied", "the gateway's user may not use it"],
  "is-directory": ["failed", "it is a directory"],
  "bad-descriptor": ["failed", "it is a directory"],
  "not-directory": ["failed", "it is not a directory"],
  "not-empty": ["failed", "the directory is not empty"],
  "insufficient-space": ["over-limit", "the disk is full"],
};

/**
 * Calls `action` with the innermost granted directory that holds the path, and the rest of the path.
 * @type {<T>(verb: string, path: string, action: (directory: any, rest: string) => T) => T}
 */
function within(verb, path, action) {
  requireTask("files");
  const steps = split(path);
  /** @type {[any, string][]} */
  const granted = preopens.getDirectories();
  try {
    const [innermost] = granted
      .map(([directory, name]) => ({ directory, prefix: split(name) }))
      .filter(({ prefix }) => prefix.every((step, index) => step === steps[index]))
      .sort((a, b) => b.prefix.length - a.prefix.length);
    if (!innermost) throw notGranted(path);
    return action(innermost.directory, steps.slice(innermost.prefix.length).join("/") || ".");
  } catch (/** @type {any} */ error) {
    if (!error?.payload) throw error;
    const [code, reason] = REASONS[error.payload] ?? ["failed", error.payload];
    throw new HostError(code, `can't ${verb} ${path}: ${reason}`);
  } finally {
    for (const [directory] of granted) directory[Symbol.dispose]();
  }
}

/** @type {(path: string) => string[]} */
const split = (path) => path.split("/").filter((step) => step !== "" && step !== ".");

/** @type {(directory: any, path: string, how: object, access: object) => any} */
const open = (directory, path, how, access) => directory.openAt({ symlinkFollow: true }, path, how, access);

/** @type {import("../wire.js").Files} */
export const files = {
  read: (path) =>
    within("read", path, (directory, rest) => {
      using file = open(directory, rest, {}, { read: true });
      const blocks = [];
      let size = 0;
      for (;;) {
        const [block, ended] = file.read(BigInt(size === 0 ? 1 << 16 : BLOCK), BigInt(size));
        if (block.length > 0) blocks.push({ block, offset: size });
        size += block.length;
        if (ended) break;
      }
      const bytes = new Uint8Array(size);
      for (const { block, offset } of blocks) bytes.set(block, offset);
      return bytes;
    }),

  write: (path, bytes) =>
    within("write", path, (directory, rest) => {
      using file = open(directory, rest, { create: true, truncate: true }, { write: true });
      for (let done = 0; done < bytes.length; ) {
        done += Number(file.write(bytes.subarray(done, done + BLOCK), BigInt(done)));
      }
    }),

  list: (path) =>
    within("list", path, (directory, rest) => {
      using folder = open(directory, rest, { directory: true }, { read: true });
      using entries = folder.readDirectory();
      const names = [];
      for (let entry = entries.readDirectoryEntry(); entry; entry = entries.readDirectoryEntry()) {
        names.push(entry.type === "directory" ? `${entry.name}/` : entry.name);
      }
      return names;
    }),

  mkdir: (path) =>
    within("create", path, (directory, rest) => {
      try {
        directory.createDirectoryAt(rest);
      } catch (/** @type {any} */ error) {
        if (error?.payload !== "exist") throw error;
      }
    }),

  remove: (path) =>
    within("remove", path, (directory, rest) => {
      try {
        directory.removeDirectoryAt(rest);
      } catch (/** @type {any} */ error) {
        if (error?.payload !== "not-directory") throw error;
        directory.unlinkFileAt(rest);
      }
    }),
};
