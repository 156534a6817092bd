import { isObject } from "../util/json.js";

/** @import { Agent, Skill } from "../types.js" */

const MOST_SKILLS = 200;

/**
 * An agent's skills with every field filled in. A remote agent's card is as its owner posted it.
 * @param {Agent} agent
 * @returns {Skill[]}
 */
export function skillsOf(agent) {
  return (agent.card.skills ?? [])
    .slice(0, MOST_SKILLS)
    .map((skill) => ({
      id: skill.id ?? skill.name ?? "",
      name: skill.name || skill.id || "",
      description: skill.description ?? "",
      tags: skill.tags ?? [],
      examples: skill.examples ?? [],
      inputSchema: isObject(skill.inputSchema) ? skill.inputSchema : undefined,
      outputSchema: isObject(skill.outputSchema) ? skill.outputSchema : undefined,
    }))
    .filter((skill) => skill.id);
}
