import { deployButton } from "../deploy/drop.js";
import { get } from "../gateway/api.js";
import { skillsOf } from "../gateway/cards.js";
import { mayOperate, me } from "../gateway/session.js";
import { h } from "../util/dom.js";
import { clip, count } from "../util/format.js";
import { href, remember } from "../util/links.js";
import { patch } from "../util/patch.js";
import { poll } from "../util/poll.js";
import { chips, empty, heading, hint, statusBadge } from "../widgets/basics.js";
import { loadErrors } from "../widgets/load-error.js";

/** @import { Agent, View } from "../types.js" */

const MOST_CARDS = 120;

/** @type {View} */
export function agentsView({ query, signal }) {
  /** @type {Agent[] | undefined} */
  let agents;
  const search = h("input", {
    type: "search",
    placeholder: "Filter",
    "aria-label": "Filter agents",
    value: query.get("filter"),
    oninput: () => {
      remember(href("agents", "", { filter: search.value }));
      draw();
    },
  });
  const problem = h("div");
  const broken = h("div", { class: "stack" });
  const list = h("div");

  function draw() {
    if (!agents) return;
    const wanted = search.value.trim().toLowerCase();
    const found = agents.filter((agent) => searchedText(agent).toLowerCase().includes(wanted));
    patch(
      list,
      h("ul", { class: "agents" }, found.slice(0, MOST_CARDS).map(card)),
      found.length === 0 && empty(wanted ? "No agent matches." : "There is no agent that you may call."),
      found.length > MOST_CARDS &&
        hint(`Showing ${MOST_CARDS} of ${count(found.length)}. Filter to find the rest.`),
    );
  }

  poll({ signal, every: 2000, problem }, async () => {
    agents = await get("a2a/agents", signal);
    draw();
    if (mayOperate()) patch(broken, loadErrors(await get("a2a/load-errors", signal)));
  });

  const summary = me().deploy
    ? "Drop a .wasm file anywhere on this page to deploy it."
    : "Those that you may call.";
  return h(
    "div",
    { class: "stack" },
    heading("Agents", summary, search, deployButton()),
    problem,
    broken,
    list,
  );
}

/** @param {Agent} agent */
function searchedText(agent) {
  return [agent.agentName, agent.description, ...skillsOf(agent).map((skill) => skill.name)].join(" ");
}

/** @param {Agent} agent */
function card(agent) {
  const name = agent.agentName;
  const skills = skillsOf(agent).map((skill) => skill.name);
  return h(
    "li",
    { class: "panel", "data-key": name },
    h("header", {}, h("h2", {}, h("a", { href: href("agents", name) }, name)), statusBadge(agent.status)),
    h("p", {}, clip(agent.description, 200)),
    agent.reason && h("p", { class: "notice" }, `Offline: ${clip(agent.reason, 200)}`),
    chips(skills, 5),
  );
}
