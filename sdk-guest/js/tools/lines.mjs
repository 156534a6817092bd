// Reduces a source map to the table that src/wasm/stack.js reads. It ships in the agent, so it keeps only
// files and lines.

/** @import { LineTable } from "../src/wasm/stack.js" */

import { relative, resolve, sep } from "node:path";
import { isInSdk } from "./project.mjs";

const DIGITS = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

/**
 * Decodes a segment's base-64 variable-length numbers.
 * @param {string} segment
 */
function numbers(segment) {
  const found = [];
  let [value, shift] = [0, 0];
  for (const character of segment) {
    const digit = DIGITS.indexOf(character);
    value |= (digit & 31) << shift;
    shift += 5;
    if (digit & 32) continue;
    found.push(value & 1 ? -(value >>> 1) : value >>> 1);
    [value, shift] = [0, 0];
  }
  return found;
}

/** @type {(map: { sources: string[], mappings: string }, folder: string, toolsFolder: string) => LineTable} */
export function lineTable({ sources, mappings }, folder, toolsFolder) {
  const paths = sources.map((source) => resolve(folder, decodeURIComponent(source)));
  const isOurs = (/** @type {string} */ path) => isInSdk(path) || path.startsWith(toolsFolder + sep);
  const files = paths.map((path) => (isOurs(path) ? "" : relative(folder, path).replaceAll(sep, "/")));
  let [file, line] = [0, 1];
  const lines = mappings.split(";").map((segments) => {
    /** @type {number[]} */
    const stretches = [];
    let column = 0;
    for (const segment of segments.split(",").filter(Boolean)) {
      const [columnStep, fileStep = 0, lineStep = 0] = numbers(segment);
      column += columnStep;
      file += fileStep;
      line += lineStep;
      // Our own files need no line, but may share one of the bundle's with the author's.
      const [shownFile, shownLine] = files[file] ? [file, line] : [-1, 0];
      if (stretches.at(-2) !== shownFile || stretches.at(-1) !== shownLine)
        stretches.push(column, shownFile, shownLine);
    }
    return stretches;
  });
  return { files, lines };
}
