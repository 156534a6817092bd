// One agent: what it can do, how to call it, what it may reach, and how it is doing.

import { agentPath, get, getIfThere, messageOf } from "../../gateway/api.js";
import { skillsOf } from "../../gateway/cards.js";
import { mayOperate, me } from "../../gateway/session.js";
import { h } from "../../util/dom.js";
import { clip } from "../../util/format.js";
import { href, queryString } from "../../util/links.js";
import { oneAtATime } from "../../util/once.js";
import { patch } from "../../util/patch.js";
import { poll, refreshAll } from "../../util/poll.js";
import { activity } from "../../widgets/activity.js";
import { button, empty, heading, panel, statusBadge } from "../../widgets/basics.js";
import { loadErrors } from "../../widgets/load-error.js";
import { foldedJson } from "../../widgets/text.js";
import { callPanel } from "./call.js";
import { purgeAgent, removeAgent } from "./remove.js";
import { settingsPanels } from "./settings.js";
import { skillsPanel } from "./skills.js";
import { versionsPanel } from "./versions.js";

/** @import { Agent, LoadError, Settings, Version, View } from "../../types.js" */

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
  const versions = versionsPanel(name);
  const charts = activity("one agent");
  const body = h(
    "div",
    { class: "stack", hidden: true },
    h("div", { class: "columns" }, h("div", { class: "stack" }, skills, call.element, card), side),
    operator && panel("Activity", charts.element),
  );

  const leave = oneAtATime(async (/** @type {typeof removeAgent} */ action) => {
    try {
      if (!(await action(name))) return;
      if (!signal.aborted) location.hash = href("agents");
      refreshAll();
    } catch (error) {
      patch(removalProblem, h("p", { class: "notice bad", role: "alert" }, messageOf(error)));
    }
  });

  poll({ signal, every: 2500, problem }, async () => {
    /** @type {[Agent[], LoadError[]]} */
    const [agents, allErrors] = await Promise.all([
      get("a2a/agents", signal),
      operator ? get("a2a/load-errors", signal) : [],
    ]);
    const agent = agents.find((agent) => agent.agentName === name);
    const errors = allErrors.filter((error) => error.name === name);
    /** @type {Settings | undefined} */
    const settings = agent && operator ? await getIfThere(`${agentPath(name)}/settings`, signal) : undefined;
    /** @type {Version[]} */
    const kept = (operator && (await getIfThere(`${agentPath(name)}/versions`, signal))?.versions) || [];
    const isAbsent = !agent && errors.length === 0;
    const wasRemoved = isAbsent && kept.length > 0;
    const removable = me().deploy && (settings?.kind === "wasm" || errors.length > 0);

    patch(
      top,
      heading(
        [name, agent && statusBadge(agent.status)],
        agent && clip(agent.description, 2000),
        agent && h("a", { class: "button primary", href: href("playground", name) }, "Try it"),
        agent && h("a", { class: "button", href: href("tasks", "", { agent: name }) }, "Its tasks"),
        removable && button("Remove", () => leave(removeAgent)),
        wasRemoved && me().deploy && button("Erase", () => leave(purgeAgent)),
      ),
      agent?.reason && h("p", { class: "notice" }, `Its tasks wait while it is offline: ${agent.reason}`),
      loadErrors(errors),
      agent && errors.length > 0 && h("p", { class: "notice" }, "Its last good version is still serving."),
      wasRemoved &&
        h("p", { class: "notice" }, "It has been removed. Its state and these versions are kept."),
      isAbsent && !wasRemoved && empty("There is no such agent, or you may not call it."),
    );
    versions.show(kept);
    body.hidden = !agent;
    if (!agent) return;
    patch(skills, skillsPanel(name, skillsOf(agent)));
    call.show(skillsOf(agent));
    patch(card, panel("Card", foldedJson("Show JSON", agent.card)));
    patch(side, settingsPanels(agent, settings));
    if (operator) charts.show(await get(`a2a/stats${queryString({ agent: name })}`, signal));
  });

  return h("div", { class: "stack" }, top, problem, removalProblem, body, versions.element);
}
