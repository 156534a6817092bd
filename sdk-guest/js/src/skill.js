// A function with what is known about it. Agents offer these as skills, and models use them as tools.

/** @import * as Api from "skep" */
/** @import { Schema, Signature } from "./wire.js" */

import { dropNulls } from "./arguments.js";
import { Stop } from "./errors.js";
import { findProblem, invalid } from "./validate.js";
import { asObject, asText, checkOptions, indexed, isThenable, preview } from "./values.js";

/** Each is MCP's tool annotation of the same name, with `Hint` after it. */
const HINTS = /** @type {const} */ (["readOnly", "destructive", "idempotent", "openWorld"]);
const OPTIONS = ["id", "name", "description", "tags", "examples", "input", "output", ...HINTS, "extra"];

/** @implements {Api.Skill} */
export class Skill {
  #run;
  /** @type {Signature["parameters"]} */
  #parameters;
  /** @type {Api.StandardSchema["~standard"] | undefined} */
  #standard;

  /**
   * @param {Api.SkillFunction & { __skep?: string }} run
   * @param {Api.SkillOptions} options
   */
  constructor(run, options) {
    if (typeof run !== "function")
      throw new TypeError(`a skill or a tool must be a function, not ${preview(run)}`);
    checkOptions(options, OPTIONS, "skill()");
    // tools/annotate.mjs leaves the signature on the function.
    /** @type {Signature | undefined} */
    const signature = run.__skep ? JSON.parse(run.__skep) : undefined;
    this.id = asText(options.id ?? signature?.name ?? run.name, "a skill's id");
    if (!this.id)
      throw new TypeError('a skill needs a name: use a named function, or skill(fn, { id: "…" })');
    this.name = asText(options.name ?? this.id, "a skill's name");
    this.description = asText(options.description ?? signature?.description ?? "", "a skill's description");
    this.tags = Array.from(options.tags ?? [], (tag) => asText(tag, "a tag"));
    this.examples = Array.from(options.examples ?? [], (example) => asText(example, "an example"));
    this.outputSchema = options.output ? jsonSchema(options.output, "output") : signature?.output;
    this.extra = extraOf(options);
    this.#run = run;
    if (options.input) {
      this.inputSchema = jsonSchema(options.input, "input");
      this.#parameters = ["arguments", "task"];
      this.#standard = standardOf(options.input);
    } else if (signature && !signature.problem) {
      this.inputSchema = signature.input;
      this.#parameters = signature.parameters;
    } else {
      throw new TypeError(`\`${this.id}\` can't be a skill or a tool: ${signature?.problem ?? UNREAD}`);
    }
  }

  /**
   * Checks the arguments, and calls the function.
   * @param {Record<string, unknown>} args
   * @param {Api.Task} task
   * @returns {unknown}
   */
  invoke(args, task) {
    dropNulls(args, this.inputSchema);
    if (this.#standard) {
      const checked = this.#standard.validate(args);
      if (isThenable(checked)) return checked.then((result) => this.#call(valueOf(result), task));
      return this.#call(valueOf(checked), task);
    }
    const problem = findProblem(this.inputSchema, args, "");
    if (problem) throw Stop.reject(problem);
    return this.#call(args, task);
  }

  /**
   * @param {Record<string, unknown>} args
   * @param {Api.Task} task
   */
  #call(args, task) {
    const values = this.#parameters.map((parameter) => {
      if (parameter === "task") return task;
      if (parameter === "arguments") return args;
      return Object.hasOwn(args, parameter.argument) ? args[parameter.argument] : undefined;
    });
    return this.#run.apply(undefined, values);
  }
}

/** @type {(options: Api.SkillOptions) => Record<string, any> | undefined} */
function extraOf(options) {
  let extra = options.extra === undefined ? undefined : asObject(options.extra, "a skill's `extra`");
  for (const hint of HINTS) {
    if (options[hint] === undefined) continue;
    extra = { ...extra, annotations: { ...extra?.annotations, [`${hint}Hint`]: Boolean(options[hint]) } };
  }
  return extra;
}

const UNREAD =
  "its parameters are unknown. Declare it in the project's own files, or give skill(fn, { input }) a schema. " +
  "Tests run with `node --import skep/register --test`";

/** @type {(schema: any) => Api.StandardSchema["~standard"] | undefined} */
const standardOf = (schema) => schema["~standard"];

/** @type {(schema: Api.JsonSchema | Api.StandardSchema, side: "input" | "output") => Schema} */
function jsonSchema(schema, side) {
  const standard = standardOf(schema);
  if (standard && !standard.jsonSchema) {
    throw new TypeError(
      `the ${side} schema can't write itself as JSON Schema; with Zod, that takes version 4.2`,
    );
  }
  const { $schema: _, ...json } = /** @type {Schema} */ (
    standard ? standard.jsonSchema[side]({ target: "draft-2020-12" }) : schema
  );
  if (side === "input" && json.type !== "object") {
    throw new TypeError('an input schema describes the arguments together, so its type must be "object"');
  }
  return json;
}

/**
 * Opens the result of a Standard Schema's `validate`.
 * @param {any} result
 */
function valueOf({ value, issues }) {
  if (!issues) return value;
  const [{ path = [], message }] = issues;
  throw Stop.reject(invalid(path.map((/** @type {any} */ step) => step.key ?? step).join("."), message));
}

/** @type {(run: Api.SkillFunction, options?: Api.SkillOptions) => Api.Skill} */
export const skill = (run, options = {}) => new Skill(run, options);

/** @type {(list: (Api.SkillFunction | Api.Skill)[], what: string) => Map<string, Skill>} */
export const skillsById = (list, what) => indexed(list, what, "id", asSkill);

/** @param {any} item */
const asSkill = (item) => (item instanceof Skill ? item : new Skill(item, {}));

/**
 * The name in the source, which the bundler may have changed.
 * @type {(run: any) => string}
 */
export const nameOf = (run) => (run?.__skep ? JSON.parse(run.__skep).name : run?.name) ?? "";
