// One agent: what it can do, how to call it, what it may reach, and how it is doing.

import { agentPath, get, messageOf, Refusal, request } from "../../gateway/api.js";
import { skillsOf } from "../../gateway/cards.js";
import { mayOperate, me } from "../../gateway/session.js";
import { h } from "../../util/dom.js";
import { clip } from "../../util/format.js";
import { href, queryString } from "../../util/links.js";
import { patch } from "../../util/patch.js";
import { poll } from "../../util/poll.js";
import { activity } from "../../widgets/activity.js";
import { button, empty, heading, panel, statusBadge } from "../../widgets/basics.js";
import { confirmed } from "../../widgets/confirm.js";
import { loadErrors } from "../../widgets/load-error.js";
import { foldedJson } from "../../widgets/text.js";
import { callPanel } from "./call.js";
import { settingsPanels } from "./settings.js";
import { skillsPanel } from "./skills.js";

/** @import { Agent, LoadError, Settings, View } from "../../types.js" */

/** @type {View} */
export function agentView({ item: name, signal }) {
  const operator = mayOperate(name);
  const top = h("div", { class: "stack" }, heading(name, ""));
  const problem = h("div");
  const removalProblem = h("div");
  const skills = h("div");
  const call = callPanel(name);
  const card = h("div");
  const side = h("div", { class: "stack" });
  const charts = activity("one agent");
  const body = h(
    "div",
    { class: "stack", hidden: true },
    h("div", { class: "columns" }, h("div", { class: "stack" }, skills, call.element, card), side),
    operator && panel("Activity", charts.element),
  );

  async function remove() {
    const consequence = "Its .wasm file is deleted. Running tasks finish, and queued ones fail.";
    if (!(await confirmed(`Remove ${name}?`, consequence, "Remove"))) return;
    try {
      await request(`${agentPath(name)}/wasm`, { method: "DELETE" });
      if (!signal.aborted) location.hash = href("agents");
    } catch (error) {
      patch(removalProblem, h("p", { class: "notice bad", role: "alert" }, messageOf(error)));
    }
  }

  /** @returns {Promise<Settings | undefined>} */
  const readSettings = () =>
    get(`${agentPath(name)}/settings`, signal).catch((error) => {
      if (!(error instanceof Refusal && [403, 404].includes(error.status))) throw error;
    });

  poll({ signal, every: 2500, problem }, async () => {
    /** @type {[Agent[], LoadError[]]} */
    const [agents, allErrors] = await Promise.all([
      get("a2a/agents", signal),
      operator ? get("a2a/load-errors", signal) : [],
    ]);
    const agent = agents.find((agent) => agent.agentName === name);
    const errors = allErrors.filter((error) => error.name === name);
    const settings = agent && operator ? await readSettings() : undefined;
    const removable = me().deploy && (settings?.kind === "wasm" || errors.length > 0);

    patch(
      top,
      heading(
        [name, agent && statusBadge(agent.status)],
        agent && clip(agent.description, 2000),
        agent && h("a", { class: "button primary", href: href("playground", name) }, "Try it"),
        agent && h("a", { class: "button", href: href("tasks", "", { agent: name }) }, "Its tasks"),
        removable && button("Remove", remove),
      ),
      agent?.reason && h("p", { class: "notice" }, `Its tasks wait while it is offline: ${agent.reason}`),
      loadErrors(errors),
      agent && errors.length > 0 && h("p", { class: "notice" }, "Its last good version is still serving."),
      !agent && errors.length === 0 && empty("There is no such agent, or you may not call it."),
    );
    body.hidden = !agent;
    if (!agent) return;
    patch(skills, skillsPanel(name, skillsOf(agent)));
    call.show(skillsOf(agent));
    patch(card, panel("Card", foldedJson("Show JSON", agent.card)));
    patch(side, settingsPanels(agent, settings));
    if (operator) charts.show(await get(`a2a/stats${queryString({ agent: name })}`, signal));
  });

  return h("div", { class: "stack" }, top, problem, removalProblem, body);
}
