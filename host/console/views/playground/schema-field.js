// One argument's control.

import { h } from "../../util/dom.js";
import { clip } from "../../util/format.js";
import { syntaxError } from "../../util/json.js";
import { typeName } from "../../util/schema.js";
import { field, option } from "../../widgets/basics.js";

/** @import { Field } from "../../util/schema.js" */

const MOST_CHOICES = 500;
const INTEGER = /^-?(0|[1-9]\d*)$/;
const NUMBER = /^-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?$/;

/** @param {unknown} value */
const asText = (value) => (typeof value === "string" ? value : JSON.stringify(value));

/**
 * @param {Field} argument
 * @param {unknown} value
 */
export function schemaField({ name, schema, required }, value) {
  const type = typeName(schema);
  const choices = type === "boolean" ? [true, false] : schema.enum;
  const placeholder = schema.default === undefined ? undefined : clip(asText(schema.default), 80);
  const isText = type === "string";

  /** @type {HTMLInputElement | HTMLSelectElement | HTMLTextAreaElement} */
  let control;
  if (Array.isArray(choices) && choices.length <= MOST_CHOICES) {
    const options = choices.map((choice) => option(JSON.stringify(choice), asText(choice)));
    control = h("select", {}, option("", placeholder ? `Default: ${placeholder}` : "Not set"), options);
  } else if (isText || type === "integer" || type === "number") {
    // A number input would round a long integer.
    control = h("input", { placeholder, autocomplete: "off" });
  } else {
    control = h("textarea", {
      class: "mono",
      rows: 1,
      placeholder: placeholder ?? "JSON",
      spellcheck: "false",
    });
  }
  control.required = required;
  control.oninput = () => control.setCustomValidity("");
  if (value !== undefined) control.value = isText ? asText(value) : JSON.stringify(value);

  function json() {
    if (isText) return control.value ? JSON.stringify(control.value) : undefined;
    return control.value.trim() || undefined;
  }

  function complaint() {
    const text = json();
    if (text === undefined) return "";
    if (type === "integer") return INTEGER.test(text) ? "" : "Enter a whole number, such as 42.";
    if (type === "number") return NUMBER.test(text) ? "" : "Enter a number, such as 2.5.";
    return syntaxError(text);
  }

  function check() {
    control.setCustomValidity(complaint());
    return control.reportValidity();
  }

  const description = typeof schema.description === "string" && clip(schema.description, 300);
  const help = [required ? type : `${type}, optional`, description].filter(Boolean).join(" · ");
  return { element: field(clip(name, 120), control, help), control, json, check };
}
