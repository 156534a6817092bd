// Asks before a file replaces an agent, or inherits what a name has.

import { agentPath, get } from "../gateway/api.js";
import { h } from "../util/dom.js";
import { clip, plural } from "../util/format.js";
import { confirmed } from "../widgets/confirm.js";

/** @import { Agent, Inheritance } from "../types.js" */

// The gateway stops counting there.
const MOST_COUNTED_KEYS = 10_000;

/**
 * Whether to go ahead. A new name that has nothing needs no question.
 * @param {string} name
 */
export async function mayDeployAs(name) {
  const { signal } = new AbortController();
  /** @type {[Agent[], Inheritance]} */
  const [agents, inheritance] = await Promise.all([
    get("a2a/agents", signal),
    get(`${agentPath(name)}/inheritance`, signal),
  ]);
  const inherited = inheritedList(inheritance);
  if (agents.some((agent) => agent.agentName === name)) {
    const consequence = h("p", {}, "New tasks will run the new file, with the same settings.");
    return confirmed(`Replace ${name}?`, [consequence, ...inherited], "Replace");
  }
  return inherited.length === 0 || confirmed(`Deploy as ${name}?`, inherited, "Deploy", "Don't deploy");
}

/** @param {Inheritance} inheritance */
function inheritedList({ grants, stateKeys }) {
  const items = grants.map((grant) => h("li", {}, h("code", {}, clip(grant, 500))));
  const orMore = stateKeys >= MOST_COUNTED_KEYS ? " or more" : "";
  if (stateKeys > 0) items.push(h("li", {}, `The stored state: ${plural(stateKeys, "key")}${orMore}`));
  if (items.length === 0) return [];
  return [h("p", {}, "The file inherits what this name has:"), h("ul", { class: "inherited" }, items)];
}
