// A card, to and from the form in which it crosses the sandbox wall.

/** @import { AgentCard } from "skep" */
/** @import { Prompt } from "./prompt.js" */
/** @import { Resource } from "./resource.js" */
/** @import { Card } from "./wire.js" */

/** @type {(given: object, resources: Resource[], prompts: Prompt[]) => Record<string, any> | undefined} */
export function cardExtra(given, resources, prompts) {
  const lists = Object.entries({
    resources: resources.filter(({ variables }) => variables.length === 0),
    resourceTemplates: resources.filter(({ variables }) => variables.length > 0),
    prompts,
  });
  /** @type {Record<string, any>} */
  const extra = { ...given };
  for (const [key, list] of lists) if (list.length > 0) extra[key] = list.map((item) => item.describe());
  return Object.keys(extra).length > 0 ? extra : undefined;
}

/** @type {(card: AgentCard) => Card} */
export function cardToWire({ description, version, skills, extra }) {
  const onWire = skills.map((skill) => ({
    ...skill,
    inputSchema: JSON.stringify(skill.inputSchema) ?? null,
    outputSchema: JSON.stringify(skill.outputSchema) ?? null,
    extra: JSON.stringify(skill.extra) ?? null,
  }));
  return { description, version, skills: onWire, extra: JSON.stringify(extra) ?? null };
}

/** @type {(card: Card) => AgentCard} */
export function cardFromWire({ description, version, skills, extra }) {
  const parsed = skills.map((skill) => ({
    ...skill,
    inputSchema: parse(skill.inputSchema),
    outputSchema: parse(skill.outputSchema),
    extra: parse(skill.extra),
  }));
  return { description, version, skills: parsed, extra: parse(extra) };
}

/** @param {string | null} json */
const parse = (json) => (json ? JSON.parse(json) : undefined);
