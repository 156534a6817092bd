// Rewrites stack traces to name the author's files and lines, not the bundle's.

/**
 * For each line of the bundle, its stretches as triples: column, index of the file or -1, line in that file.
 * @typedef {{ files: string[], lines: number[][] }} LineTable
 */

/** The engine's name for the bundle. */
export const BUNDLE = "componentize-qjs:user.js";

const FRAME = /\n +at (?:(.*) \()?(?:componentize-qjs:user\.js:(\d+):(\d+)|native)\)?(?=\n|$)/g;

/**
 * Frames in the SDK and in the engine are left out.
 * @type {(text: string, table: LineTable) => string}
 */
export function mapStack(text, { files, lines }) {
  return text.replace(FRAME, (_, name, line, column) => {
    const stretches = lines[line - 1] ?? [];
    let at = 0;
    while (at + 3 < stretches.length && stretches[at + 3] < Number(column)) at += 3;
    const file = files[stretches[at + 1]];
    if (!file) return "";
    const location = `${file}:${stretches[at + 2]}`;
    const isNamed = name && name !== "<anonymous>";
    return isNamed ? `\n    at ${name} (${location})` : `\n    at ${location}`;
  });
}
