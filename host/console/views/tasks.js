// The live list of tasks.

import { get, isReachable } from "../gateway/api.js";
import { isFinal, STATES } from "../gateway/states.js";
import { attentionOn } from "../util/attention.js";
import { h, submitting } from "../util/dom.js";
import { count, moment, plural } from "../util/format.js";
import { advance, href, queryString, remember } from "../util/links.js";
import { patch } from "../util/patch.js";
import { isSlowed, poll } from "../util/poll.js";
import { empty, field, heading, option } from "../widgets/basics.js";
import { taskTable } from "../widgets/task-table.js";

/** @import { Agent, TaskPage, View } from "../types.js" */

const PAGE = 50;
const MOST_AGENTS = 1000;
// Above this, the gateway's total is a lower bound.
const MOST_COUNTED = 10_000;
const LIVE_FOR_MS = 5000;

/** @type {View} */
export function tasksView({ query, signal }) {
  // Unlike an offset, a cursor stays with its tasks while new ones arrive.
  let cursor = query.get("cursor") ?? "";
  /** @type {string[]} The cursors of the pages that led here. A link to a page has none. */
  let newer = history.state?.newer ?? [];
  /** @type {{path: string, page: TaskPage, readAt: number} | undefined} */
  let drawn;
  let held = false;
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
  const order = () => (isFinal(state.value) ? "ended" : "started");
  const path = () => `a2a/tasks${queryString({ ...filters(), order: order(), limit: String(PAGE), cursor })}`;

  const refresh = poll({ signal, every: 1000, problem }, async () => {
    const asked = path();
    /** @type {TaskPage} */
    const page = await get(asked, signal);
    if (asked !== path()) return;
    held = asked === drawn?.path && drawn.page.tasks.length > 0 && reading();
    if (!held) {
      drawn = { path: asked, page, readAt: Date.now() };
      const none = cursor
        ? "There are no older tasks."
        : "No task matches. New ones show here as they start.";
      patch(list, page.tasks.length > 0 ? taskTable(page.tasks, order()) : empty(none));
    }
    drawHeader();
  });

  function statusText() {
    if (drawn?.path !== path()) return "";
    const { page, readAt } = drawn;
    const total =
      page.total >= MOST_COUNTED ? `${count(page.total)} tasks or more` : plural(page.total, "task");
    if (held && isReachable()) return "Held still while you use the list";
    const isLive = isReachable() && !isSlowed() && Date.now() - readAt < LIVE_FOR_MS;
    if (!isLive) return `As of ${moment(readAt)} · ${total}`;
    return cursor ? `Older tasks · ${total} in all` : `Live · ${total}`;
  }

  function drawHeader() {
    patch(status, statusText());
    // It is the page on screen that the next one must follow, however old that is.
    const next = drawn?.path === path() ? drawn.page.nextCursor : undefined;
    const buttons = [
      pageButton("Newest", cursor ? "" : undefined, []),
      pageButton("Newer", newer.at(-1), newer.slice(0, -1)),
      pageButton("Older", next, cursor ? [...newer, cursor] : []),
    ];
    patch(pages, (cursor || next) && buttons);
  }

  /** @type {(label: string, to: string | undefined, trail: string[]) => HTMLElement} */
  function pageButton(label, to, trail) {
    const isPossible = typeof to === "string";
    const onclick = () => {
      if (!isPossible) return;
      cursor = to;
      newer = trail;
      advance(href("tasks", "", { ...filters(), cursor }), { newer });
      drawHeader();
      refresh();
    };
    // Not `disabled`, which would throw the keyboard's focus away.
    return h(
      "button",
      { type: "button", class: "small", "aria-disabled": String(!isPossible), onclick },
      label,
    );
  }

  function filter() {
    cursor = "";
    newer = [];
    remember(href("tasks", "", filters()));
    drawHeader();
    refresh();
  }

  // "Live" must go when no reply comes, which no reply can bring about.
  const timer = setInterval(drawHeader, 500);
  signal.addEventListener("abort", () => clearInterval(timer));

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
  const id = h("input", {
    required: true,
    spellcheck: "false",
    autocomplete: "off",
    placeholder: "All of it, or its start",
  });
  const open = () => {
    location.hash = href("tasks", id.value.trim());
  };
  const submit = h("button", { type: "submit" }, "Open");
  return h("form", { class: "toolbar wide", onsubmit: submitting(open) }, field("Task id", id), submit);
}
