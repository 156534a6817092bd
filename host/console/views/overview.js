// The front page: what skep is, and how this one is doing.

import { deployButton } from "../deploy/drop.js";
import { get } from "../gateway/api.js";
import { mayOperate, me } from "../gateway/session.js";
import { attentionOn } from "../util/attention.js";
import { h } from "../util/dom.js";
import { count, moment } from "../util/format.js";
import { href } from "../util/links.js";
import { patch } from "../util/patch.js";
import { poll } from "../util/poll.js";
import { activity } from "../widgets/activity.js";
import { empty, hint, panel } from "../widgets/basics.js";
import { brokersPanel } from "../widgets/brokers.js";
import { deadLettersPanel } from "../widgets/dead-letters.js";
import { loadErrors } from "../widgets/load-error.js";
import { nodesPanel } from "../widgets/nodes.js";
import { taskTable } from "../widgets/task-table.js";

/** @import { AgentStats, Stats, TaskPage, View } from "../types.js" */

const MOST_ROWS = 20;
const TOTALS = /** @type {const} */ (["running", "waiting", "completed", "failed"]);

/** @type {View} */
export function overviewView({ signal }) {
  const problem = h("div");
  const broken = h("div", { class: "stack" });
  const charts = activity("by agent");
  const totals = h("div");
  const nodes = h("div", { class: "stack" });
  const brokers = h("div", { class: "stack" });
  const deadLetters = deadLettersPanel(() => refresh());
  const failures = h("div");
  const readingFailures = attentionOn(failures);
  const operator = mayOperate();

  const refresh = poll({ signal, every: 2500, problem }, async () => {
    if (operator) {
      /** @type {Stats} */
      const stats = await get("a2a/stats", signal);
      charts.show(stats);
      patch(totals, stats.agents.length > 0 && totalsTable(stats));
      patch(broken, loadErrors(await get("a2a/load-errors", signal)));
      patch(nodes, nodesPanel(await get("a2a/nodes", signal)));
      patch(brokers, brokersPanel((await get("a2a/health", signal)).brokers ?? []));
      deadLetters.show((await get("a2a/dead-letters", signal)).deadLetters);
    }
    /** @type {TaskPage} */
    const { tasks } = await get("a2a/tasks?state=FAILED&order=ended&limit=5", signal);
    if (tasks.length === 0) patch(failures, empty("No task has failed, of those that are kept."));
    else if (!readingFailures()) {
      patch(
        failures,
        taskTable(tasks, "ended"),
        hint(h("a", { href: href("tasks", "", { state: "FAILED" }) }, "All failures")),
      );
    }
  });

  return h(
    "div",
    { class: "stack" },
    introduction(),
    problem,
    broken,
    nodes,
    brokers,
    deadLetters.element,
    operator && panel("Activity", charts.element, totals),
    panel("Latest failures", failures),
    hint(`skep ${me().version} at ${me().url}`),
  );
}

function introduction() {
  /** @type {(title: string, text: string) => HTMLElement} */
  const step = (title, text) => h("li", {}, h("strong", {}, title), h("span", {}, text));
  return h(
    "header",
    { class: "introduction" },
    h(
      "div",
      {},
      h("h1", {}, "One gateway for all your agents"),
      h(
        "p",
        {},
        "skep runs WebAssembly files as sandboxed agents, and lets any client or other agent call them.",
      ),
      h(
        "div",
        { class: "actions" },
        h("a", { class: "button primary", href: href("playground") }, "Try an agent"),
        deployButton(""),
      ),
    ),
    h(
      "ol",
      {},
      step("Deploy", "A .wasm file from Rust, Python, JavaScript or C goes live with no restart."),
      step("Call", "Every agent answers over A2A, MCP, REST, JSON-RPC and CloudEvents."),
      step("Follow", "Each call is a stored task, with its timeline, log and child tasks."),
    ),
  );
}

/** @param {Stats} stats */
function totalsTable({ agents, since }) {
  const size = (/** @type {AgentStats} */ agent) => TOTALS.reduce((sum, total) => sum + agent[total], 0);
  const shown = agents
    .toSorted((a, b) => b.failed - a.failed || size(b) - size(a))
    .slice(0, MOST_ROWS)
    .sort((a, b) => a.name.localeCompare(b.name));
  const row = (/** @type {AgentStats} */ agent) => {
    const failed = href("tasks", "", { agent: agent.name, state: "FAILED" });
    const cell = (/** @type {typeof TOTALS[number]} */ total) =>
      total === "failed" && agent.failed > 0
        ? h("a", { class: "problem", href: failed }, count(agent.failed))
        : count(agent[total]);
    return h(
      "tr",
      { "data-key": agent.name },
      h("td", {}, h("a", { href: href("agents", agent.name) }, agent.name)),
      TOTALS.map((total) => h("td", { "data-label": total }, cell(total))),
    );
  };
  const titles = ["agent", ...TOTALS].map((title) => h("th", { scope: "col" }, title));
  const which =
    shown.length < agents.length
      ? `${shown.length} of ${count(agents.length)} agents: those with the most failures, then the busiest. `
      : "";
  return [
    h("table", { class: "totals" }, h("thead", {}, h("tr", {}, titles)), h("tbody", {}, shown.map(row))),
    hint(
      `${which}Totals are this node's, since it started at ${moment(since)}. `,
      "Work outside the sandbox counts as waiting.",
    ),
  ];
}
