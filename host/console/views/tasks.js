// The live list of tasks.

import { get } from "../gateway/api.js";
import { STATES } from "../gateway/states.js";
import { attentionOn } from "../util/attention.js";
import { h, submitting } from "../util/dom.js";
import { count, plural } from "../util/format.js";
import { href, queryString, remember } from "../util/links.js";
import { patch } from "../util/patch.js";
import { poll } from "../util/poll.js";
import { empty, field, heading, option } from "../widgets/basics.js";
import { taskTable } from "../widgets/task-table.js";

/** @import { Agent, TaskPage, View } from "../types.js" */

const PAGE = 50;
const MOST_AGENTS = 1000;
// Above this, the gateway's total is a lower bound.
const MOST_COUNTED = 10_000;

/** @type {View} */
export function tasksView({ query, signal }) {
  let offset = 0;
  let drawn = "";
  const first = query.get("agent") ?? "";
  const agent = h("select", { onchange: filter }, option("", "All agents"), first && option(first));
  const states = [...STATES].map(([name, { label }]) => option(name, label));
  const state = h("select", { onchange: filter }, option("", "Any state"), states);
  agent.value = first;
  state.selectedIndex = [...STATES.keys()].indexOf(query.get("state")?.toUpperCase() ?? "") + 1;

  const problem = h("div");
  const list = h("div");
  const status = h("span", { class: "hint" });
  const pages = h("div", { class: "actions" });
  const reading = attentionOn(list);
  const filters = () => ({ agent: agent.value, state: state.value });
  const path = () => `a2a/tasks${queryString({ ...filters(), limit: String(PAGE), offset: String(offset) })}`;

  const refresh = poll({ signal, every: 1000, problem }, async () => {
    const asked = path();
    /** @type {TaskPage} */
    const page = await get(asked, signal);
    if (asked !== path()) return;
    const held = asked === drawn && reading();
    const total =
      page.total >= MOST_COUNTED ? `${count(page.total)} tasks or more` : plural(page.total, "task");
    patch(status, held ? "Held still while you use the list" : `Live · ${total}`);
    if (held) return;
    drawn = page.tasks.length > 0 ? asked : "";
    patch(list, drawn ? taskTable(page.tasks) : empty("No task matches. New ones show here as they start."));
    patch(
      pages,
      (offset > 0 || page.hasMore) && [turn("Newer", -PAGE, offset > 0), turn("Older", PAGE, page.hasMore)],
    );
  });

  /** @type {(label: string, by: number, possible: boolean) => HTMLElement} */
  function turn(label, by, possible) {
    const onclick = () => {
      offset = Math.max(0, offset + by);
      refresh();
    };
    return h("button", { type: "button", class: "small", disabled: !possible, onclick }, label);
  }

  function filter() {
    offset = 0;
    remember(href("tasks", "", filters()));
    refresh();
  }

  poll({ signal, every: 10_000 }, async () => {
    /** @type {Agent[]} */
    const agents = await get("a2a/agents", signal);
    // A removed agent's tasks are still there to filter by.
    const chosen = agent.value;
    const names = new Set([chosen, ...agents.slice(0, MOST_AGENTS).map((agent) => agent.agentName)]);
    names.delete("");
    patch(
      agent,
      option("", "All agents"),
      [...names].sort().map((name) => option(name)),
    );
    agent.value = chosen;
  });

  return h(
    "div",
    { class: "stack" },
    heading("Tasks", "Every call to an agent, over any protocol. The newest come first."),
    h("div", { class: "toolbar" }, field("Agent", agent), field("State", state), lookUp()),
    problem,
    h("section", { class: "panel", "aria-label": "Tasks" }, h("header", {}, status, pages), list),
  );
}

function lookUp() {
  const id = h("input", { required: true, spellcheck: "false", autocomplete: "off" });
  const open = () => {
    location.hash = href("tasks", id.value.trim());
  };
  const submit = h("button", { type: "submit" }, "Open");
  return h("form", { class: "toolbar wide", onsubmit: submitting(open) }, field("Task id", id), submit);
}
