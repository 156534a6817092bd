// The three ways to write a message. Each gives JSON text, made without passing through JavaScript's numbers.

import { h, submitOnEnter } from "../../util/dom.js";
import { indent, syntaxError } from "../../util/json.js";
import { field, hint } from "../../widgets/basics.js";
import { membersControl } from "./form/group.js";

/** @import { Entry, Shape } from "./form/shape.js" */

/**
 * @typedef {object} Editor
 * @property {HTMLElement} element
 * @property {() => Entry} entry What is typed, from which the same editor can be made again.
 * @property {() => string} json The message so far, which may not be valid.
 * @property {() => boolean} check Says whether it is valid, and points at what is not.
 * @property {HTMLTextAreaElement | null} [line] A chat's next line, which is emptied once it is sent.
 */

/**
 * @param {string} label
 * @param {Entry} entry
 * @param {string} [example]
 * @returns {Editor & {line: HTMLTextAreaElement}}
 */
export function textEditor(label, entry, example) {
  const placeholder = example ?? "Enter sends. Shift+Enter starts a new line.";
  const area = h("textarea", { rows: 2, required: true, placeholder, onkeydown: submitOnEnter });
  area.value = typeof entry === "string" ? entry : "";
  return {
    element: field(label, area),
    entry: () => area.value,
    json: () => JSON.stringify(area.value),
    check: () => area.reportValidity(),
    line: area,
  };
}

/** @param {string} json */
export const laidOut = (json) => (syntaxError(json) ? json : indent(json));

/**
 * @param {string} text
 * @returns {Editor & {complain: (why: string) => boolean}}
 */
export function jsonEditor(text) {
  const area = h("textarea", { class: "mono", rows: 6, spellcheck: "false" });
  area.value = text;
  area.oninput = () => area.setCustomValidity("");
  const complain = (/** @type {string} */ why) => {
    area.setCustomValidity(why);
    return area.reportValidity();
  };
  return {
    element: field("Message as JSON", area),
    entry: () => area.value,
    json: () => area.value.trim(),
    check: () => complain(syntaxError(area.value)),
    complain,
  };
}

/**
 * @param {Shape} shape
 * @param {Entry} given
 * @returns {Editor}
 */
export function formEditor(shape, given) {
  const { element, entry, json, check } = membersControl(shape, given);
  // A lone text is a chat's next line. Other forms are kept, to be sent again with a change.
  const isChat = shape.parts.length === 1 && shape.parts[0].kind === "text";
  return {
    element: shape.parts.length > 0 ? element : hint("This skill takes no arguments."),
    entry,
    json: () => json() ?? "{}",
    check,
    line: isChat ? element.querySelector("textarea") : undefined,
  };
}
