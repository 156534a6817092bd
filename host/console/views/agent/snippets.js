// Shell commands that call an agent. All that comes from its card is inside single quotes.

import { me } from "../../gateway/session.js";
import { sampleMessage } from "../../util/sample.js";

/** @import { Skill } from "../../types.js" */
/** @typedef {{about: string, command: string}} Snippet */

const KEY_HEADER = '"Authorization: Bearer $SKEP_KEY"';

/** @param {string} word */
const quoted = (word) => (/^[\w./:-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);

/**
 * JSON with no character that a terminal would act on, or that could disguise the command.
 * @param {unknown} value
 */
function visibleJson(value) {
  const escaped = (/** @type {string} */ unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return JSON.stringify(value).replace(/[\p{C}\p{Zl}\p{Zp}]/gu, (found) =>
    found.split("").map(escaped).join(""),
  );
}

/** @param {string} path */
const address = (path) => quoted(me().url.replace(/\/$/, "") + path);

/**
 * @param {string} path
 * @param {unknown} [body]
 */
function curl(path, body) {
  const lines = [
    `curl ${address(path)}`,
    me().auth && `-H ${KEY_HEADER}`,
    body && "-H 'Content-Type: application/json'",
    body && `-d ${quoted(visibleJson(body))}`,
  ];
  return lines.filter(Boolean).join(" \\\n  ");
}

/** @type {Record<string, (agent: string, skill: Skill | undefined) => Snippet[]>} */
export const PROTOCOLS = {
  curl(agent, skill) {
    const body = { targetAgent: agent, skill: skill?.id, message: sampleMessage(skill) };
    return [{ about: "Run a task over REST", command: curl("/a2a/tasks", body) }];
  },

  A2A(agent, skill) {
    const sample = sampleMessage(skill);
    const parts = [typeof sample === "string" ? { text: sample } : { data: sample }];
    const message = { messageId: "1", role: "ROLE_USER", parts, metadata: skill && { skill: skill.id } };
    return [
      { about: "Send a message", command: curl(`/agents/${agent}/message:send`, { message }) },
      { about: "Read its card", command: curl(`/agents/${agent}/.well-known/agent-card.json`) },
    ];
  },

  MCP(agent, skill) {
    const path = `/agents/${agent}/mcp`;
    const header = me().auth ? ` \\\n  --header ${KEY_HEADER}` : "";
    const add = `claude mcp add --transport http ${quoted(agent)} ${address(path)}${header}`;
    const name = skill?.id ?? "ask";
    const params = { name, arguments: toolArguments(skill) };
    // The gateway renames a tool whose name MCP doesn't allow, so that has to be looked up.
    const [about, call] = /^[\w-]{1,64}$/.test(name)
      ? ["Call the tool", { method: "tools/call", params }]
      : ["List its tools", { method: "tools/list" }];
    return [
      { about, command: curl(path, { jsonrpc: "2.0", id: 1, ...call }) },
      { about: "Add it to Claude Code", command: add },
    ];
  },
};

/** @param {Skill | undefined} skill */
function toolArguments(skill) {
  const sample = sampleMessage(skill);
  if (!skill?.inputSchema) return { message: sample };
  return (skill.inputSchema.type ?? "object") === "object" && typeof sample === "object"
    ? sample
    : { value: sample };
}
