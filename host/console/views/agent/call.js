// The panel of commands to copy.

import { me } from "../../gateway/session.js";
import { h } from "../../util/dom.js";
import { patch } from "../../util/patch.js";
import { exampleMessage } from "../../util/sample.js";
import { hint, option, panel } from "../../widgets/basics.js";
import { copyButton } from "../../widgets/copy.js";
import { textBlock } from "../../widgets/text.js";
import { PROTOCOLS } from "./snippets.js";

/** @import { Skill } from "../../types.js" */

/** @param {string} agent */
export function callPanel(agent) {
  /** @type {Skill[]} */
  let skills = [];
  let protocol = "curl";
  const protocols = h("div", { class: "segments", role: "group", "aria-label": "Protocol" });
  const chooser = h("select", { "aria-label": "Skill", onchange: draw });
  const snippets = h("div");

  /** @param {string} name */
  function protocolButton(name) {
    const onclick = () => {
      protocol = name;
      draw();
    };
    return h("button", { type: "button", "aria-pressed": String(name === protocol), onclick }, name);
  }

  function draw() {
    patch(protocols, Object.keys(PROTOCOLS).map(protocolButton));
    patch(
      chooser,
      skills.map((skill) => option(skill.id, skill.name)),
    );
    chooser.hidden = skills.length < 2;
    const skill = skills.find((skill) => skill.id === chooser.value);
    patch(
      snippets,
      PROTOCOLS[protocol](agent, skill).map(({ about, command }) =>
        h(
          "figure",
          { class: "snippet" },
          h("figcaption", {}, about, copyButton(`the command: ${about}`, command)),
          textBlock(command, "code"),
        ),
      ),
      skill?.inputSchema &&
        exampleMessage(skill) === undefined &&
        hint("The skill gives no example, so any arguments are made up from its schema."),
      me().auth && hint("Set ", h("code", {}, "SKEP_KEY"), " to your key first."),
    );
  }

  return {
    element: panel("Call it", h("div", { class: "actions" }, protocols, chooser), snippets),
    /** @param {Skill[]} current */
    show(current) {
      skills = current;
      draw();
    },
  };
}
