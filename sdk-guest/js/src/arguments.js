// Turns a request into a skill's arguments.

/** @import { Message } from "skep" */
/** @import { Schema } from "./wire.js" */

import { hasShape } from "./validate.js";
import { isObject, tryJson } from "./values.js";

/**
 * `undefined` if the message is no way to call a skill with this schema.
 * @type {(message: Message, schema: Schema) => Record<string, unknown> | undefined}
 */
export function readArguments(message, schema) {
  const { data } = message;
  if (isObject(data)) return data;
  const [name, second] = Object.keys(schema.properties ?? {});
  if (name === undefined) return {};
  if (data !== undefined) return second === undefined ? { [name]: data } : undefined;
  const { text } = message;
  if (text === "") return {};
  if (second === undefined) return sole(text, name, schema.properties[name]);
  const named = text.trim() === "" ? {} : tryJson(text);
  return isObject(named) ? named : undefined;
}

/** @type {(text: string, name: string, schema: Schema) => Record<string, unknown>} */
function sole(text, name, schema) {
  const takesText = hasShape(schema, text);
  if (takesText && text.trimStart()[0] !== "{") return { [name]: text };
  const value = tryJson(text);
  if (isObject(value) && Object.hasOwn(value, name)) return value;
  return { [name]: takesText || value === undefined ? text : value };
}

/**
 * Reads a prompt's arguments or a URI's variables, which are text whatever they stand for.
 * @type {(given: Record<string, unknown>, schema: Schema) => Record<string, unknown>}
 */
export function fromTexts(given, { properties, required }) {
  const args = { ...given };
  for (const name in properties) {
    const text = args[name];
    if (typeof text !== "string") continue;
    // A client's form sends a field that was left blank.
    if (text === "" && !required?.includes(name)) delete args[name];
    else if (!hasShape(properties[name], text)) args[name] = tryJson(text) ?? text;
  }
  return args;
}

/**
 * Models often send `null` for an argument that they mean to leave out.
 * @type {(args: Record<string, unknown>, schema: Schema) => void}
 */
export function dropNulls(args, { properties, required }) {
  for (const name in properties) {
    if (args[name] === null && !required?.includes(name) && !hasShape(properties[name], null))
      delete args[name];
  }
}
