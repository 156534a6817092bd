// Reads as much of JSON Schema as forms and examples need. The gateway does the validating.

import { isObject } from "./json.js";

/** @import { Schema } from "../types.js" */

/**
 * @typedef {object} Field
 * @property {string} name
 * @property {Schema} schema
 * @property {boolean} required
 */

// Schemas may refer to themselves.
const MOST_HOPS = 8;

/**
 * Follows local references, and takes "X or null" as X.
 * @param {unknown} start
 * @param {Schema} root
 * @returns {Schema}
 */
export function simplify(start, root) {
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
 * The member that a lone value stands for: the only required one, or else the only one.
 * @param {Schema} schema
 */
export function mainField(schema) {
  const fields = fieldsOf(schema);
  return [fields.filter((field) => field.required), fields].find((some) => some.length === 1)?.[0];
}
