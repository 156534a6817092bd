// Messages that a skill is likely to accept: its own example, or one made up from its schema.

import { isObject, parse, syntaxError } from "./json.js";
import { matchingText } from "./pattern.js";
import { fieldsOf, mainField, simplify } from "./schema.js";

/** @import { Schema, Skill } from "../types.js" */
/** @typedef {{root: Schema, left: number}} Budget Schemas may refer to themselves. */

const MOST_VALUES = 200;
const LONGEST_TEXT = 2000;

/** @type {Map<unknown, string>} */
export const FORMATTED = new Map([
  ["date", "2030-01-31"],
  ["time", "12:00:00Z"],
  ["date-time", "2030-01-31T12:00:00Z"],
  ["duration", "PT1H"],
  ["uuid", "00000000-0000-4000-8000-000000000000"],
  ["email", "ada@example.com"],
  ["hostname", "example.com"],
  ["ipv4", "192.0.2.1"],
  ["ipv6", "2001:db8::1"],
  ["uri", "https://example.com/"],
]);

/**
 * The first of the skill's examples that can be read as its input.
 * @param {Skill | undefined} skill
 * @returns {unknown}
 */
export function exampleMessage(skill) {
  const schema = skill?.inputSchema;
  if (!schema) return skill?.examples[0];
  return skill.examples.map((example) => asInput(example, schema)).find((input) => input !== undefined);
}

/**
 * @param {Skill | undefined} skill
 * @returns {unknown}
 */
export function sampleMessage(skill) {
  const root = skill?.inputSchema;
  return exampleMessage(skill) ?? (root ? sample(root, { root, left: MOST_VALUES }) : "Hello");
}

/**
 * An example is the whole input, or just the value of its main field.
 * @param {string} example
 * @param {Schema} schema
 */
function asInput(example, schema) {
  const whole = asValue(example, { type: "object", ...simplify(schema, schema) });
  const main = mainField(schema);
  if (whole !== undefined || !main) return whole;
  const value = asValue(example, main.schema);
  return value === undefined ? undefined : { [main.name]: value };
}

/**
 * Undefined if the text is no value of the schema's type.
 * @param {string} text
 * @param {Schema} schema
 */
function asValue(text, { type, enum: choices }) {
  const value = syntaxError(text) ? undefined : parse(text);
  if (Array.isArray(choices)) return [text, value].find((it) => choices.includes(it));
  switch (type) {
    case "string":
      return text;
    case "integer":
      return /^\s*-?\d+\s*$/.test(text) ? value : undefined;
    case "number":
    case "boolean":
      return typeof value === type ? value : undefined;
    case "array":
      return Array.isArray(value) ? value : undefined;
    case "object":
      return isObject(value) ? value : undefined;
    default:
      return value ?? text;
  }
}

/**
 * @param {unknown} given
 * @param {Budget} budget
 * @param {number} variant Tells a list's items apart, since they may have to be unique.
 * @returns {unknown}
 */
function sample(given, budget, variant = 0) {
  budget.left -= 1;
  if (budget.left < 0) return null;
  const schema = simplify(given, budget.root);
  const listed = [schema.examples, schema.enum].find(Array.isArray);
  const stated =
    schema.const ?? (variant === 0 ? schema.default : undefined) ?? listed?.[variant % listed.length];
  if (stated !== undefined) return stated;
  const choices = [schema.anyOf, schema.oneOf].find(Array.isArray);
  if (choices && !schema.type) return sample(choices[0], budget, variant);

  const implied = (schema.properties && "object") ?? (schema.items && "array");
  switch (Array.isArray(schema.type) ? schema.type[0] : (schema.type ?? implied)) {
    case "object": {
      const needed = fieldsOf(schema, budget.root).filter((field) => field.required);
      return Object.fromEntries(needed.map((field) => [field.name, sample(field.schema, budget, variant)]));
    }
    case "array":
      return sampleList(schema, budget);
    case "integer":
    case "number":
      return sampleNumber(schema, variant);
    case "boolean":
      return variant % 2 === 0;
    case "null":
      return null;
    default:
      return sampleText(schema, variant);
  }
}

/** @type {(keyword: unknown, otherwise: number) => number} */
const numberOr = (keyword, otherwise) => (typeof keyword === "number" ? keyword : otherwise);

/**
 * @param {Schema} schema
 * @param {Budget} budget
 */
function sampleList({ prefixItems, items, minItems }, budget) {
  const tuple = [prefixItems, items].find(Array.isArray) ?? [];
  const length = Math.min(Math.max(numberOr(minItems, 0), tuple.length), budget.left);
  return Array.from({ length }, (_, index) =>
    index < tuple.length ? sample(tuple[index], budget) : sample(items, budget, index),
  );
}

/**
 * @param {Schema} schema
 * @param {number} variant
 */
function sampleNumber(schema, variant) {
  const least = numberOr(schema.minimum, -Infinity);
  const most = numberOr(schema.maximum, Infinity);
  const above = numberOr(schema.exclusiveMinimum, -Infinity);
  const below = numberOr(schema.exclusiveMaximum, Infinity);
  const low = Math.max(least, above);
  const high = Math.min(most, below);
  const step = numberOr(schema.multipleOf, 1);
  const near = Math.round(Math.min(Math.max(step, low), high) / step);
  const candidates = [near + variant, near + variant + 1, near - variant - 1].map((steps) => steps * step);
  const fits = (/** @type {number} */ it) => it >= least && it <= most && it > above && it < below;
  return candidates.find(fits) ?? (low + high) / 2;
}

/**
 * @param {Schema} schema
 * @param {number} variant
 */
function sampleText({ format, pattern, minLength, maxLength }, variant) {
  const least = Math.min(numberOr(minLength, 0), LONGEST_TEXT);
  const most = numberOr(maxLength, LONGEST_TEXT);
  const matching =
    typeof pattern === "string" ? matchingText(pattern, Math.min((least || 1) + variant, most)) : undefined;
  const plain = `${variant || ""}text`.padEnd(least, "t").slice(0, most);
  return matching ?? FORMATTED.get(format) ?? plain;
}
