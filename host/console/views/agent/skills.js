import { h } from "../../util/dom.js";
import { clip } from "../../util/format.js";
import { href } from "../../util/links.js";
import { fieldsOf, typeName } from "../../util/schema.js";
import { chips, hint, panel } from "../../widgets/basics.js";

/** @import { Skill } from "../../types.js" */

/**
 * @param {string} agent
 * @param {Skill[]} skills
 */
export function skillsPanel(agent, skills) {
  const item = (/** @type {Skill} */ skill) => {
    const name = clip(skill.name, 200);
    const parameters = fieldsOf(skill.inputSchema ?? {}).map(
      ({ name, schema, required }) => `${name}${required ? "" : "?"}: ${typeName(schema)}`,
    );
    const address = href("playground", agent, { skill: skill.id });
    return h(
      "li",
      { "data-key": skill.id },
      h(
        "header",
        {},
        h("h3", {}, name),
        h(
          "span",
          { class: "hint" },
          clip([skill.id !== skill.name && skill.id, ...skill.tags].filter(Boolean).join(" · "), 200),
        ),
        h("a", { class: "button small", href: address, "aria-label": `Try ${name}` }, "Try"),
      ),
      skill.description && h("p", {}, clip(skill.description, 1000)),
      chips(parameters),
    );
  };
  if (skills.length === 0) return panel("Skills", hint("It lists no skills, and takes a plain message."));
  return panel("Skills", h("ul", { class: "skills" }, skills.map(item)));
}
