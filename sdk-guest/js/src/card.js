// A card, to and from the form in which it crosses the sandbox wall.

/** @import { AgentCard } from "skep" */
/** @import { Card } from "./wire.js" */

/** @type {(card: AgentCard) => Card} */
export function cardToWire({ description, version, skills }) {
  const onWire = skills.map((skill) => ({
    ...skill,
    inputSchema: JSON.stringify(skill.inputSchema) ?? null,
    outputSchema: JSON.stringify(skill.outputSchema) ?? null,
    extra: null,
  }));
  return { description, version, skills: onWire, extra: null };
}

/** @type {(card: Card) => AgentCard} */
export function cardFromWire({ description, version, skills }) {
  const parsed = skills.map(({ inputSchema, outputSchema, extra: _, ...skill }) => ({
    ...skill,
    inputSchema: inputSchema ? JSON.parse(inputSchema) : undefined,
    outputSchema: outputSchema ? JSON.parse(outputSchema) : undefined,
  }));
  return { description, version, skills: parsed };
}
