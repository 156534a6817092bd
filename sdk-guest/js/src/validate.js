// Checks a value against a JSON Schema: all that the build derives from types, and the common bounds.

/** @import { Schema } from "./wire.js" */

import { isObject, preview } from "./values.js";

/** @type {Record<string, [noun: string, test: (value: unknown) => boolean]>} */
const TYPES = {
  string: ["a string", (value) => typeof value === "string"],
  number: ["a number", Number.isFinite],
  integer: ["an integer", Number.isInteger],
  boolean: ["true or false", (value) => typeof value === "boolean"],
  null: ["null", (value) => value === null],
  array: ["an array", Array.isArray],
  object: ["an object", isObject],
};

/**
 * What is wrong with the value at `path`, or `undefined` if nothing is.
 * @type {(schema: Schema, value: unknown, path: string) => string | undefined}
 */
export function findProblem(schema, value, path) {
  if (!hasShape(schema, value))
    return invalid(path, `expected ${expectation(schema)}, got ${preview(value)}`);
  /** @type {Schema[] | undefined} */
  const choices = schema.anyOf ?? schema.oneOf;
  if (choices) {
    const problems = choices
      .filter((choice) => hasShape(choice, value))
      .map((c) => findProblem(c, value, path));
    if (!problems.includes(undefined)) return problems[0];
  }
  if (typeof value === "number") return outOfBounds(value, schema.minimum, schema.maximum, "", path);
  if (typeof value === "string") return textProblem(schema, value, path);
  if (Array.isArray(value)) return arrayProblem(schema, value, path);
  return isObject(value) ? objectProblem(schema, value, path) : undefined;
}

/**
 * Whether the value is of the right kind, whatever is inside it.
 * @type {(schema: Schema, value: unknown) => boolean}
 */
export function hasShape(schema, value) {
  /** @type {Schema[] | undefined} */
  const choices = schema.anyOf ?? schema.oneOf;
  if (choices) return choices.some((choice) => hasShape(choice, value));
  /** @type {unknown[] | undefined} */
  const constants = schema.enum ?? (schema.const === undefined ? undefined : [schema.const]);
  if (constants) return constants.some((constant) => sortedJson(constant) === sortedJson(value));
  if (Array.isArray(schema.type)) return schema.type.some((type) => hasShape({ type }, value));
  return TYPES[schema.type]?.[1](value) ?? true;
}

/** @param {unknown} value */
function sortedJson(value) {
  return JSON.stringify(value, (_, inner) =>
    isObject(inner) ? Object.fromEntries(Object.entries(inner).sort(([a], [b]) => (a < b ? -1 : 1))) : inner,
  );
}

/**
 * `undefined` for a pattern that JavaScript can't read, which the gateway's check has applied.
 * @type {(pattern: string, text: string) => boolean | undefined}
 */
function matches(pattern, text) {
  try {
    return new RegExp(pattern, "u").test(text);
  } catch {
    return undefined;
  }
}

/** @type {(schema: Schema) => string} */
function expectation(schema) {
  /** @type {string[]} */
  const options =
    (schema.anyOf ?? schema.oneOf)?.map(expectation) ??
    (schema.enum ?? (schema.const === undefined ? undefined : [schema.const]))?.map(preview) ??
    [schema.type].flat().map((type) => TYPES[type]?.[0]);
  return [...new Set(options)].join(" or ");
}

/** @type {(path: string, why: string) => string} */
export const invalid = (path, why) =>
  path ? `the argument \`${path}\` is invalid: ${why}` : `the arguments are invalid: ${why}`;

/** @type {(size: number, min: number | undefined, max: number | undefined, unit: string, path: string) => string | undefined} */
function outOfBounds(size, min, max, unit, path) {
  if (min !== undefined && size < min) return invalid(path, `expected at least ${min}${unit}, got ${size}`);
  if (max !== undefined && size > max) return invalid(path, `expected at most ${max}${unit}, got ${size}`);
  return undefined;
}

/** @type {(schema: Schema, text: string, path: string) => string | undefined} */
function textProblem({ pattern, minLength, maxLength }, text, path) {
  if (pattern && matches(pattern, text) === false) return invalid(path, `it doesn't match /${pattern}/`);
  if (minLength === undefined && maxLength === undefined) return undefined;
  return outOfBounds([...text].length, minLength, maxLength, " characters", path);
}

/** @type {(schema: Schema, items: unknown[], path: string) => string | undefined} */
function arrayProblem(schema, items, path) {
  for (const [index, item] of items.entries()) {
    const problem = findProblem(schema.prefixItems?.[index] ?? schema.items ?? {}, item, `${path}[${index}]`);
    if (problem) return problem;
  }
  return outOfBounds(items.length, schema.minItems, schema.maxItems, " items", path);
}

/** @type {(schema: Schema, object: Record<string, unknown>, path: string) => string | undefined} */
function objectProblem(whole, object, path) {
  const { required = [], properties = {}, patternProperties = {}, additionalProperties } = whole;
  const prefix = path && `${path}.`;
  for (const name of required) {
    if (!Object.hasOwn(object, name)) return `the argument \`${prefix}${name}\` is missing`;
  }
  for (const name of Object.keys(object)) {
    const isPatterned = Object.keys(patternProperties).some((pattern) => matches(pattern, name) !== false);
    const further = isPatterned ? undefined : additionalProperties;
    const schema = Object.hasOwn(properties, name) ? properties[name] : further;
    if (schema === false) return `there is no argument \`${prefix}${name}\``;
    const problem = schema && findProblem(schema, object[name], prefix + name);
    if (problem) return problem;
  }
  return undefined;
}
