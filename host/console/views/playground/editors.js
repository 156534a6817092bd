// The three ways to write a message. Each gives JSON text, made without passing through JavaScript's numbers.

import { h } from "../../util/dom.js";
import { indent, isObject, objectText, parse, syntaxError } from "../../util/json.js";
import { fieldsOf, sampleMessage, typeName } from "../../util/schema.js";
import { field, hint } from "../../widgets/basics.js";
import { schemaField } from "./schema-field.js";

/** @import { Skill } from "../../types.js" */
/** @import { Field } from "../../util/schema.js" */

/**
 * @typedef {object} Editor
 * @property {HTMLElement} element
 * @property {() => string | undefined} read The message. If it is not valid, shows why instead.
 * @property {() => string} draft What there is so far, to carry over to another editor.
 * @property {() => () => void} [clear] Empties it, and gives a way to undo that.
 */

const MOST_FIELDS = 50;

/**
 * @param {Skill | undefined} skill
 * @param {string} [draft]
 * @returns {Editor}
 */
export function editorFor(skill, draft = "") {
  const value = syntaxError(draft) ? undefined : parse(draft);
  const schema = skill?.inputSchema;
  if (!schema) return textEditor("Message", typeof value === "string" ? value : "", skill?.examples[0]);
  const fields = fieldsOf(schema);
  const fitsForm = fields.length > 0 ? fields.length <= MOST_FIELDS : isObject(schema.properties);
  const sample = sampleMessage(skill);
  if (!fitsForm) return jsonEditor(draft || JSON.stringify(sample));
  return formEditor(fields, value ?? (skill.examples.length > 0 ? sample : {}));
}

/**
 * @param {string} label
 * @param {string} [example]
 * @returns {Editor}
 */
export function textEditor(label, text = "", example) {
  const onkeydown = (/** @type {KeyboardEvent} */ event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    area.form?.requestSubmit();
  };
  const placeholder = example ?? "Enter sends. Shift+Enter starts a new line.";
  const area = h("textarea", { rows: 2, required: true, placeholder, onkeydown }, text);
  const draft = () => JSON.stringify(area.value);
  return {
    element: field(label, area),
    draft,
    read: () => (area.reportValidity() ? draft() : undefined),
    clear: () => clear(area),
  };
}

/** @param {{value: string}} control */
function clear(control) {
  const was = control.value;
  control.value = "";
  return () => {
    control.value ||= was;
  };
}

/**
 * @param {string} json
 * @returns {Editor}
 */
export function jsonEditor(json) {
  const text = syntaxError(json) ? json : indent(json);
  const area = h("textarea", { class: "mono", rows: 6, spellcheck: "false" }, text);
  area.oninput = () => area.setCustomValidity("");
  return {
    element: field("Message as JSON", area),
    draft: () => area.value,
    read() {
      area.setCustomValidity(syntaxError(area.value));
      return area.reportValidity() ? area.value.trim() : undefined;
    },
  };
}

/**
 * @param {Field[]} fields
 * @param {unknown} values
 * @returns {Editor}
 */
function formEditor(fields, values) {
  const given = new Map(isObject(values) ? Object.entries(values) : []);
  const inputs = fields.map((field) => ({ name: field.name, ...schemaField(field, given.get(field.name)) }));
  const draft = () => objectText(inputs.map(({ name, json }) => [name, json()]));
  const elements = inputs.map((input) => input.element);
  // A lone text is a chat's next line. Other forms are kept, to be sent again with a change.
  const isChat = fields.length === 1 && typeName(fields[0].schema) === "string";
  return {
    element: h(
      "div",
      { class: "fields" },
      inputs.length > 0 ? elements : hint("This skill takes no arguments."),
    ),
    draft,
    read: () => (inputs.every((input) => input.check()) ? draft() : undefined),
    clear: isChat ? () => clear(inputs[0].control) : undefined,
  };
}
