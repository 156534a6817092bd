// Messages that an MCP client fills in and gives to its model.

/** @import * as Api from "skep" */

import { fromTexts } from "./arguments.js";
import { Stop } from "./errors.js";
import { Message, toWire } from "./part.js";
import { nameOf, Skill } from "./skill.js";
import { checkOptions, isObject, optionalText } from "./values.js";

/** @implements {Api.Prompt} */
export class Prompt {
  #function;
  #title;

  /**
   * @param {Api.SkillFunction} run
   * @param {Api.PromptOptions} options
   */
  constructor(run, options) {
    checkOptions(options, ["name", "title", "description", "input"], "prompt()");
    const { name = nameOf(run), title, description, input } = options;
    if (!name) throw new TypeError('a prompt is a named function, or prompt(fn, { name: "…" })');
    this.#function = new Skill(run, { id: name, description, input });
    this.name = name;
    this.#title = optionalText(title, "a prompt's title");
  }

  describe() {
    const { properties = {}, required = [] } = this.#function.inputSchema;
    return {
      name: this.name,
      title: this.#title,
      description: this.#function.description || undefined,
      arguments: Object.keys(properties).map((name) => {
        return { name, description: properties[name].description, required: required.includes(name) };
      }),
    };
  }

  /** @type {(given: Record<string, unknown>, task: Api.Task) => Promise<unknown>} */
  async run(given, task) {
    const result = await this.#function.invoke(fromTexts(given, this.#function.inputSchema), task);
    return Array.isArray(result) ? new Message(result.flatMap(toWire)) : result;
  }
}

/** @type {(run: Api.SkillFunction, options?: Api.PromptOptions) => Api.Prompt} */
export const prompt = (run, options = {}) => new Prompt(run, options);

/** @param {any} item */
export const asPrompt = (item) => (item instanceof Prompt ? item : new Prompt(item, {}));

/**
 * Answers `prompts/get`.
 * @type {(prompts: Map<string, Prompt>, task: Api.Task) => unknown}
 */
export function getPrompt(prompts, task) {
  const { name = "", arguments: given } = task.request.data ?? {};
  const found = prompts.get(name);
  if (found) return found.run(isObject(given) ? given : {}, task);
  const known = [...prompts.keys()].join(", ");
  throw Stop.reject(`there is no prompt \`${name}\`; this agent's prompts are: ${known}`);
}
