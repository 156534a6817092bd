// Decides which control each part of a schema gets.

import { clip } from "../../../util/format.js";
import { isObject } from "../../../util/json.js";
import { fieldsOf, simplify, typeName } from "../../../util/schema.js";

/** @import { Schema } from "../../../types.js" */

/**
 * @typedef {object} Shape
 * @property {"object" | "list" | "choice" | "text" | "date" | "date-time" | "integer" | "number" | "json"} kind
 * @property {string} name
 * @property {Schema} schema
 * @property {boolean} required
 * @property {Shape[]} parts An object's members, or a list's one kind of item.
 */

/**
 * What is typed in a control, valid or not: a text, a list's entries or an object's. It can be stored as JSON.
 * @typedef {unknown} Entry
 */

/**
 * @typedef {object} Control
 * @property {HTMLElement} element
 * @property {() => Entry} entry
 * @property {() => boolean} isEmpty
 * @property {() => string | undefined} json Undefined if it is to be left out.
 * @property {() => boolean} check Says whether it is valid, and points at what is not.
 */

export const MOST_ITEMS = 100;
const MOST_FIELDS = 50;
const MOST_CHOICES = 500;
// Schemas may refer to themselves. Past these limits, a value is written as JSON.
const MOST_SHAPES = 200;
const DEEPEST = 4;

/** @param {Schema} root */
export function shapeOf(root) {
  let left = MOST_SHAPES;

  /** @type {(name: string, schema: Schema, required: boolean, depth: number) => Shape} */
  function build(name, schema, required, depth) {
    const plain = { name, schema, required, parts: [] };
    const fields = fieldsOf(schema, root);
    const item = schema.type === "array" && !schema.prefixItems && isObject(schema.items) && schema.items;
    const hasRoom = depth < DEEPEST && left > 0 && !schema.enum;
    // At the top, no members means no arguments. Further down, it means any object.
    const isForm =
      fields.length > 0 ? fields.length <= MOST_FIELDS : depth === 0 && isObject(schema.properties);
    if (hasRoom && isForm) {
      left -= fields.length;
      const parts = fields.map((field) => build(field.name, field.schema, field.required, depth + 1));
      return { ...plain, kind: "object", parts };
    }
    if (hasRoom && item) {
      return { ...plain, kind: "list", parts: [build(name, simplify(item, root), true, depth + 1)] };
    }
    return { ...plain, kind: plainKind(schema) };
  }

  return build("", simplify(root, root), true, 0);
}

/**
 * @param {Schema} schema
 * @returns {Shape["kind"]}
 */
function plainKind(schema) {
  const type = typeName(schema);
  if (Array.isArray(schema.enum)) return schema.enum.length <= MOST_CHOICES ? "choice" : "json";
  if (type === "boolean") return "choice";
  if (type === "integer" || type === "number") return type;
  if (type !== "string") return "json";
  return schema.format === "date" || schema.format === "date-time" ? schema.format : "text";
}

/** @param {Shape} shape */
export const isText = ({ kind }) => kind === "text" || kind === "date" || kind === "date-time";

/**
 * @param {unknown} object
 * @param {string} name
 */
export const memberOf = (object, name) =>
  isObject(object) && Object.hasOwn(object, name) ? object[name] : undefined;

/**
 * What one would type to get this value. Whatever has no control is left out.
 * @param {Shape} shape
 * @param {unknown} value
 * @returns {Entry}
 */
export function entryFor(shape, value) {
  if (value === undefined) return undefined;
  if (shape.kind === "object") {
    return Object.fromEntries(
      shape.parts.map((part) => [part.name, entryFor(part, memberOf(value, part.name))]),
    );
  }
  if (shape.kind === "list") {
    return Array.isArray(value)
      ? value.slice(0, MOST_ITEMS).map((item) => entryFor(shape.parts[0], item))
      : [];
  }
  return isText(shape) && typeof value === "string" ? value : JSON.stringify(value);
}

/** @param {Shape} shape */
export function helpFor({ kind, schema, required }) {
  const types = { date: "date", "date-time": "date and time, in your time zone" };
  const type = kind === "date" || kind === "date-time" ? types[kind] : typeName(schema);
  const description = typeof schema.description === "string" && clip(schema.description, 300);
  return [required ? type : `${type}, optional`, description].filter(Boolean).join(" · ");
}
