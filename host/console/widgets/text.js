// Shows what agents and callers wrote: as text, and only so much of it.

import { h } from "../util/dom.js";
import { bytes, clip, count } from "../util/format.js";
import { indent } from "../util/json.js";
import { hint } from "./basics.js";

/** @import { Outcome, Part } from "../types.js" */

export const MOST_CHARACTERS = 50_000;
const MOST_PARTS = 20;

/**
 * @param {string} text
 * @param {string} kind
 * @param {number} length Of the whole, if `text` is only its start.
 */
export function textBlock(text, kind = "prose", length = text.length) {
  return h(
    "div",
    {},
    h("pre", { class: kind }, clip(text, MOST_CHARACTERS)),
    length > MOST_CHARACTERS &&
      hint(`Showing the first ${count(MOST_CHARACTERS)} of ${count(length)} characters.`),
  );
}

/** @param {unknown} value */
export function jsonBlock(value) {
  const json = JSON.stringify(value);
  return textBlock(json.length > MOST_CHARACTERS ? json : indent(json), "code");
}

/**
 * @param {string} summary
 * @param {unknown} value
 */
export function foldedJson(summary, value) {
  return h("details", { "data-key": summary }, h("summary", {}, summary), jsonBlock(value));
}

/** @param {Part} part */
function partBlock(part) {
  if (part.text !== undefined) return textBlock(part.text);
  if (part.data !== undefined) return jsonBlock(part.data);
  // A URL stays text too: a link would lend the console's authority to wherever an agent points.
  const content = part.url ?? bytes(Math.floor(((part.raw ?? "").replace(/=+$/, "").length * 3) / 4));
  const about = [part.filename, part.mediaType, content].filter(Boolean).join(" · ");
  return h("p", { class: "attachment" }, clip(about, 2000));
}

/**
 * @param {string} text
 * @param {Part[]} [parts] If given, they stand for the text.
 */
export function content(text, parts) {
  if (!parts || parts.every((part) => part.text !== undefined)) return [textBlock(text)];
  return [
    ...parts.slice(0, MOST_PARTS).map(partBlock),
    parts.length > MOST_PARTS && hint(`Showing the first ${MOST_PARTS} of ${count(parts.length)} parts.`),
  ];
}

/**
 * A result, with its artifacts and metadata.
 * @param {string} text
 * @param {Outcome} outcome
 */
export function result(text, { parts, artifacts = [], metadata }) {
  return [
    ...(text || parts ? content(text, parts) : [hint("The agent returned no text.")]),
    ...artifacts.slice(0, MOST_PARTS).map(({ name, parts }) => {
      const joined = parts.map((part) => part.text ?? "").join("");
      return h("details", {}, h("summary", {}, `Artifact: ${clip(name, 120)}`), content(joined, parts));
    }),
    artifacts.length > MOST_PARTS &&
      hint(`Showing the first ${MOST_PARTS} of ${count(artifacts.length)} artifacts.`),
    metadata !== undefined && foldedJson("Metadata", metadata),
  ];
}
