// Reads as much of JSON Schema as forms and examples need. The gateway does the validating.

import { isObject, parse, syntaxError } from "./json.js";

/** @import { Schema, Skill } from "../types.js" */

/**
 * @typedef {object} Field
 * @property {string} name
 * @property {Schema} schema
 * @property {boolean} required
 */

// Schemas may refer to themselves.
const MOST_HOPS = 8;
const MOST_SAMPLE_VALUES = 200;

/** @type {Map<unknown, string>} */
const FORMATTED = new Map([
  ["date", "2030-01-31"],
  ["time", "12:00:00Z"],
  ["date-time", "2030-01-31T12:00:00Z"],
  ["uuid", "00000000-0000-4000-8000-000000000000"],
  ["email", "ada@example.com"],
  ["uri", "https://example.com/"],
]);

/**
 * Follows local references, and takes "X or null" as X.
 * @param {unknown} start
 * @param {Schema} root
 * @returns {Schema}
 */
function simplify(start, root) {
  let schema = isObject(start) ? start : {};
  for (let hop = 0; hop < MOST_HOPS; hop += 1) {
    const { $ref, anyOf, oneOf, allOf, ...rest } = schema;
    const choices = [anyOf, oneOf, allOf].find(Array.isArray)?.filter((choice) => choice?.type !== "null");
    const inner = typeof $ref === "string" ? lookUp($ref, root) : choices?.length === 1 && choices[0];
    if (!isObject(inner)) break;
    schema = { ...inner, ...rest };
  }
  const types = Array.isArray(schema.type) ? schema.type.filter((type) => type !== "null") : [];
  return types.length === 1 ? { ...schema, type: types[0] } : schema;
}

/**
 * @param {string} reference
 * @param {unknown} root
 */
function lookUp(reference, root) {
  const [start, ...steps] = reference.split("/");
  return start === "#" && steps.reduce((at, step) => (isObject(at) ? at[step] : undefined), root);
}

/**
 * The named members of an object's schema. Any other schema has none.
 * @param {Schema} schema
 * @returns {Field[]}
 */
export function fieldsOf(schema, root = schema) {
  const { properties, required } = simplify(schema, root);
  const needed = new Set(Array.isArray(required) ? required : []);
  return Object.entries(isObject(properties) ? properties : {}).map(([name, member]) => ({
    name,
    schema: simplify(member, root),
    required: needed.has(name),
  }));
}

/** @param {Schema} schema */
export function typeName(schema) {
  if (Array.isArray(schema.enum)) return "choice";
  return typeof schema.type === "string" ? schema.type : "JSON";
}

/**
 * A message that the skill is likely to accept: its own example, or one made from its schema.
 * @param {Skill | undefined} skill
 * @returns {unknown}
 */
export function sampleMessage(skill) {
  const example = skill?.examples[0];
  if (!skill?.inputSchema) return example ?? "Hello";
  if (example !== undefined) {
    if (!syntaxError(example) && isObject(parse(example))) return parse(example);
    const [only, ...others] = fieldsOf(skill.inputSchema).filter((field) => field.required);
    if (only && others.length === 0 && typeName(only.schema) === "string") return { [only.name]: example };
  }
  return sample(skill.inputSchema, skill.inputSchema, { left: MOST_SAMPLE_VALUES });
}

/**
 * @param {unknown} given
 * @param {Schema} root
 * @param {{left: number}} budget
 * @returns {unknown}
 */
function sample(given, root, budget) {
  budget.left -= 1;
  if (budget.left < 0) return null;
  const schema = simplify(given, root);
  const listed = [schema.examples, schema.enum].find(Array.isArray)?.[0];
  const stated = schema.const ?? schema.default ?? listed;
  if (stated !== undefined) return stated;
  const choices = [schema.anyOf, schema.oneOf].find(Array.isArray);
  if (choices && !schema.type) return sample(choices[0], root, budget);

  switch (Array.isArray(schema.type) ? schema.type[0] : (schema.type ?? (schema.properties && "object"))) {
    case "object": {
      const needed = fieldsOf(schema, root).filter((field) => field.required);
      return Object.fromEntries(needed.map((field) => [field.name, sample(field.schema, root, budget)]));
    }
    case "array":
      return schema.minItems ? [sample(schema.items, root, budget)] : [];
    case "integer":
    case "number": {
      const { minimum, maximum } = schema;
      const least = typeof minimum === "number" ? Math.max(minimum, 1) : 1;
      return typeof maximum === "number" ? Math.min(least, maximum) : least;
    }
    case "boolean":
      return true;
    default:
      return FORMATTED.get(schema.format) ?? "text";
  }
}
