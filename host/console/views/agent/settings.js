// What an agent's NAME.toml grants and limits.

import { h } from "../../util/dom.js";
import { clip } from "../../util/format.js";
import { chips, facts, hint, panel } from "../../widgets/basics.js";

/** @import { Agent, Settings } from "../../types.js" */

/** @type {Record<string, string>} */
const KINDS = {
  wasm: "WebAssembly, sandboxed",
  remote: "Remote, outside the sandbox",
  mcp: "MCP server, outside the sandbox",
  a2a: "A2A agent, outside the sandbox",
  builtin: "Built in",
  elsewhere: "WebAssembly, on other nodes",
};

const OUTSIDE_KINDS = ["remote", "mcp", "a2a"];
/** The other limits bind only what runs inside the gateway. */
const OUTSIDE_LIMITS = ["concurrency", "deadline", "output", "queue_wait", "queued", "queued_size"];

/** @param {string[]} [texts] */
const listed = (texts = []) => texts.length > 0 && chips(texts);

/**
 * @param {Agent} agent
 * @param {Settings} [settings] Absent if the caller may not see them.
 */
export function settingsPanels(agent, settings) {
  const wasm = settings?.kind === "wasm" ? settings : undefined;
  const about = facts([
    ["Kind", settings && (KINDS[settings.kind] ?? settings.kind)],
    ["Card's name", agent.name !== agent.agentName && clip(agent.name, 200)],
    ["Version", clip(agent.version, 100)],
    ["SHA-256", wasm?.sha256 && h("span", { class: "mono" }, wasm.sha256)],
    ["Instance", wasm && (wasm.reuse ? "Reused between tasks" : "New for each turn")],
    ["After a crash", wasm && afterCrash(wasm)],
    ["Needs approval", listed(settings?.approvals?.flatMap(({ skills }) => skills))],
    ["Subscribes to", listed(settings?.subscribe)],
    ["Config keys", listed(settings?.config)],
  ]);
  const imports = wasm && h("details", {}, h("summary", {}, "Imports"), chips(wasm.imports));
  return [
    panel(
      "About",
      about,
      imports,
      !settings && hint("Its grants and limits show to admins and its deployers."),
    ),
    wasm && panel("Grants", grants(wasm)),
    settings && limitsPanel(settings),
  ];
}

/** @param {Settings} settings */
function limitsPanel({ kind, limits }) {
  const binding = Object.entries(limits ?? {}).filter(
    ([name]) => !OUTSIDE_KINDS.includes(kind) || OUTSIDE_LIMITS.includes(name),
  );
  const rows = facts(binding.map(([name, value]) => [name, String(value ?? "none")]));
  return binding.length > 0 && panel("Limits", rows);
}

/** @param {Settings} settings */
function afterCrash({ reuse, idempotent, allow }) {
  const isReplayed = !reuse && !allow.dirs?.some(({ write }) => write);
  if (isReplayed) return "Running tasks go on";
  return idempotent ? "Running tasks start again" : "Running tasks fail";
}

/** @param {Settings} settings */
function grants({ allow, secrets }) {
  const folders = allow.dirs?.map(
    ({ host, guest, write }) => `${host} as ${guest}${write ? ", writable" : ""}`,
  );
  const granted = facts([
    ["Web origins", listed(allow.http)],
    ["Agents", listed(allow.agents)],
    ["Topics", listed(allow.publish)],
    ["Models", listed(allow.llm)],
    ["Folders", listed(folders)],
    ["Secrets", listed(secrets.map(({ origin, header }) => `${header} for ${origin}`))],
  ]);
  return granted.hasChildNodes() ? granted : hint("None. It can reach nothing outside its sandbox.");
}
