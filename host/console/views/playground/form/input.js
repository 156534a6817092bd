// The control for one value: a text, a number, a choice, a date or some JSON.

import { h, submitOnEnter } from "../../../util/dom.js";
import { clip } from "../../../util/format.js";
import { syntaxError } from "../../../util/json.js";
import { FORMATTED } from "../../../util/sample.js";
import { field, option } from "../../../widgets/basics.js";
import { fromLocal, toLocal } from "./dates.js";
import { helpFor, isText } from "./shape.js";

/** @import { Control, Entry, Shape } from "./shape.js" */

const INTEGER = /^-?(0|[1-9]\d*)$/;
const NUMBER = /^-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?$/;

/** @param {unknown} value */
const asText = (value) => (typeof value === "string" ? value : JSON.stringify(value));

/**
 * @param {Shape} shape
 * @param {Entry} given
 * @returns {Control}
 */
export function inputControl(shape, given) {
  const first = typeof given === "string" ? given : "";
  let input = inputFor(shape);
  input.value = shape.kind === "date-time" ? toLocal(first) : first;
  if (first && !input.value && isText(shape)) {
    // A date control would drop a text that is no date.
    input = inputFor({ ...shape, kind: "text" });
    input.value = first;
  }
  input.required = shape.required;
  input.oninput = () => input.setCustomValidity("");
  const firstShown = input.value;

  function entry() {
    // Until it is edited, a value keeps what a control can't show, such as its time zone or carriage returns.
    if (firstShown && input.value === firstShown) return first;
    return input.type === "datetime-local" ? fromLocal(input.value) : input.value;
  }

  function json() {
    if (isText(shape)) return entry() ? JSON.stringify(entry()) : undefined;
    return entry().trim() || undefined;
  }

  function complaint() {
    const text = json();
    if (text === undefined) return shape.required && input.value ? "Enter a value." : "";
    if (shape.kind === "integer") return INTEGER.test(text) ? "" : "Enter a whole number, such as 42.";
    if (shape.kind === "number") return NUMBER.test(text) ? "" : "Enter a number, such as 2.5.";
    return syntaxError(text);
  }

  return {
    element: field(clip(shape.name, 120), input, helpFor(shape)),
    entry,
    json,
    isEmpty: () => json() === undefined && !input.validity.badInput,
    check() {
      input.setCustomValidity(complaint());
      return input.reportValidity();
    },
  };
}

/**
 * @param {Shape} shape
 * @returns {HTMLInputElement | HTMLSelectElement | HTMLTextAreaElement}
 */
function inputFor({ kind, schema }) {
  const placeholder = schema.default === undefined ? undefined : clip(asText(schema.default), 80);
  switch (kind) {
    case "choice": {
      const choices = Array.isArray(schema.enum) ? schema.enum : [true, false];
      const options = choices.map((choice) => option(JSON.stringify(choice), asText(choice)));
      return h("select", {}, option("", placeholder ? `Default: ${placeholder}` : "Not set"), options);
    }
    case "date":
      return h("input", { type: "date", max: "9999-12-31" });
    case "date-time":
      return h("input", { type: "datetime-local", step: 1, max: "9999-12-31T23:59:59" });
    case "integer":
    case "number":
      // A number input would round a long integer.
      return h("input", { placeholder, autocomplete: "off" });
    case "text":
      // An input would turn pasted line breaks into spaces.
      return h("textarea", {
        rows: 1,
        placeholder: placeholder ?? FORMATTED.get(schema.format),
        onkeydown: submitOnEnter,
      });
    default:
      return h("textarea", {
        class: "mono",
        rows: 1,
        placeholder: placeholder ?? "JSON",
        spellcheck: "false",
      });
  }
}
