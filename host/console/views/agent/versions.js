// The files that have been deployed under a name, and going back to one.

import { agentPath, messageOf, request } from "../../gateway/api.js";
import { me } from "../../gateway/session.js";
import { h } from "../../util/dom.js";
import { bytes, moment } from "../../util/format.js";
import { oneAtATime } from "../../util/once.js";
import { patch } from "../../util/patch.js";
import { refreshAll } from "../../util/poll.js";
import { badge, button, hint, panel } from "../../widgets/basics.js";
import { confirmed } from "../../widgets/confirm.js";

/** @import { Version } from "../../types.js" */

/** @param {string} agent */
export function versionsPanel(agent) {
  const element = h("div");
  /** @type {Version[]} */
  let versions = [];
  /** @type {number | undefined} The version that is on its way back. It may have to compile. */
  let loading;
  let problem = "";

  const rollBack = oneAtATime(async (/** @type {number} */ version) => {
    const consequence = "New tasks will run that file, with today's settings, grants and state.";
    if (!(await confirmed(`Roll ${agent} back to version ${version}?`, consequence, "Roll back"))) return;
    loading = version;
    problem = "";
    draw();
    try {
      await request(`${agentPath(agent)}/rollback`, { method: "POST", body: JSON.stringify({ version }) });
    } catch (error) {
      problem = `Rolling back to version ${version} failed: ${messageOf(error)}`;
    }
    loading = undefined;
    draw();
    refreshAll();
  });

  /** @param {Version} version */
  function mark({ version, current }) {
    if (version === loading) return badge("busy", "Loading");
    if (current) return badge("good", "Current");
    return me().deploy && button("Roll back", () => rollBack(version), "small");
  }

  function draw() {
    const rows = versions.map((it) => h("li", { "data-key": it.version }, description(it), mark(it)));
    const refusal = problem && h("p", { class: "notice bad", role: "alert" }, problem);
    patch(element, rows.length > 0 && panel("Versions", refusal, h("ol", { class: "rows" }, rows)));
  }

  return {
    element,
    /** @param {Version[]} current */
    show(current) {
      versions = current;
      draw();
    },
  };
}

/** @param {Version} version */
function description({ version, sha256, size, deployedBy, deployedAt, restoredBy, restoredAt }) {
  const origin = deployedBy ? `Deployed by ${deployedBy}` : "Copied into the folder";
  return h(
    "div",
    {},
    h("strong", {}, `Version ${version}`),
    " ",
    h("span", { class: "hint", title: `SHA-256 ${sha256}` }, `${bytes(size)} · ${sha256.slice(0, 12)}`),
    hint(`${origin} at ${moment(deployedAt)}`),
    restoredAt && hint("Restored", restoredBy && ` by ${restoredBy}`, ` at ${moment(restoredAt)}`),
  );
}
