// An agent's definition: its card, and which function gets a task.

/** @import * as Api from "skep" */
/** @import * as Wire from "./wire.js" */

import { readArguments } from "./arguments.js";
import { cardExtra } from "./card.js";
import { Stop } from "./errors.js";
import { asPrompt, getPrompt } from "./prompt.js";
import { settle, stopped } from "./reply.js";
import { asResource, readResource } from "./resource.js";
import { skillsById } from "./skill.js";
import { Task } from "./task.js";
import { asObject, asText, checkOptions, indexed } from "./values.js";

/** @implements {Api.Agent} */
export class Agent {
  #skills;
  #onMessage;
  /** Left unset if there are none, so that other agents' tasks don't pay for them. */
  #offers;

  /**
   * @param {string} description
   * @param {Api.AgentOptions} options
   */
  constructor(description, options = {}) {
    asText(description, "an agent's description");
    checkOptions(options, ["skills", "resources", "prompts", "onMessage", "version", "extra"], "agent()");
    this.#skills = skillsById(options.skills ?? [], "skills");
    this.#onMessage = options.onMessage;
    const resources = indexed(options.resources ?? [], "resources", "uri", asResource);
    const prompts = indexed(options.prompts ?? [], "prompts", "name", asPrompt);
    if (resources.size + prompts.size > 0) this.#offers = { resources, prompts };
    if (this.#skills.size === 0 && !this.#onMessage && !this.#offers)
      throw new TypeError("an agent needs `skills` or `onMessage`, or else `resources` or `prompts`");
    // npm sets this for `npm test`, and the build does the same.
    const version = asText(
      options.version ?? process.env.npm_package_version ?? "0.0.0",
      "an agent's version",
    );
    const given = asObject(options.extra ?? {}, "an agent's `extra`");
    const extra = cardExtra(given, [...resources.values()], [...prompts.values()]);
    this.card = { description, version, skills: [...this.#skills.values()], extra };
  }

  /**
   * Runs one turn. It makes no promise unless the author's function does, since that takes time.
   * @param {Wire.Task} wire
   * @returns {Wire.Outcome | Promise<Wire.Outcome>}
   */
  handle(wire) {
    try {
      return settle(this.#dispatch(new Task(wire), wire.skill));
    } catch (error) {
      return stopped(error);
    }
  }

  /**
   * @param {Task} task
   * @param {string | null} named
   */
  #dispatch(task, named) {
    if (this.#offers) {
      const { resources, prompts } = this.#offers;
      if (resources.size > 0 && task.method === "resources/read") return readResource(resources, task);
      if (prompts.size > 0 && task.method === "prompts/get") return getPrompt(prompts, task);
    }
    let skill = named === null ? undefined : this.#skills.get(named);
    if (!skill) {
      if (this.#onMessage) return this.#onMessage.call(undefined, task);
      if (named !== null) throw this.#reject(`there is no skill \`${named}\``);
      if (this.#skills.size !== 1) throw this.#reject("name a skill");
      skill = this.card.skills[0];
    }
    const args = readArguments(task.request, skill.inputSchema);
    if (!args) throw this.#reject(`\`${skill.id}\` takes a JSON object of arguments`);
    return skill.invoke(args, task);
  }

  /** @param {string} problem */
  #reject(problem) {
    if (this.#skills.size === 0)
      return Stop.reject("this agent has only resources or prompts; use an MCP client");
    const skills = this.card.skills.map(({ id, inputSchema }) => {
      return `${id}(${Object.keys(inputSchema.properties ?? {}).join(", ")})`;
    });
    return Stop.reject(`${problem}; this agent's skills are: ${skills.join(", ")}`);
  }
}

/** @type {typeof Api.agent} */
export const agent = (description, options) => new Agent(description, options);
