// Where a message is written: as text, in a skill's form, or as JSON.

import { h, submitting } from "../../util/dom.js";
import { clip } from "../../util/format.js";
import { patch } from "../../util/patch.js";
import { button, field, option } from "../../widgets/basics.js";
import { editorFor, jsonEditor, textEditor } from "./editors.js";

/** @import { Skill } from "../../types.js" */
/** @import { Conversation } from "./conversation.js" */

/**
 * @param {Conversation} conversation
 * @param {string} [wantedSkill]
 */
export function composer(conversation, wantedSkill) {
  /** @type {Skill[] | undefined} */
  let skills;
  let editor = textEditor("Message");
  const answer = textEditor("Your answer");
  const chooser = h("select", { onchange: choose });
  const skillField = field("Skill", chooser);
  const about = h("p", { class: "hint wide" });
  const skillRow = h("div", { class: "toolbar", hidden: true }, skillField, about);
  const container = h("div", {}, editor.element);
  const raw = h("input", { type: "checkbox", onchange: switchEditor });
  const rawLabel = h("label", { class: "check" }, raw, "Raw JSON");
  const send = h("button", { type: "submit", class: "primary" }, "Send");
  const cancel = button("Cancel", () => conversation.cancel());
  const element = h(
    "form",
    { class: "composer", novalidate: true, onsubmit: submitting(submit) },
    skillRow,
    container,
    h("div", { class: "actions" }, rawLabel, cancel, send),
  );

  const skill = () => skills?.find((skill) => skill.id === chooser.value);
  const active = () => (conversation.asking ? answer : editor);
  const focus = () =>
    active()
      .element.querySelector(/** @type {"input"} */ ("input, textarea, select"))
      ?.focus();

  function choose() {
    conversation.skill = chooser.value;
    raw.checked = false;
    editor = editorFor(skill());
    patch(about, clip(skill()?.description ?? "", 300));
    draw();
  }

  function switchEditor() {
    editor = raw.checked ? jsonEditor(editor.draft()) : editorFor(skill(), editor.draft());
    draw();
  }

  async function submit() {
    if (conversation.running) return;
    const from = active();
    const json = from.read();
    if (json === undefined) return;
    const undo = from.clear?.();
    if (!(await conversation.send({ json, skill: from === answer ? undefined : skill()?.id }))) undo?.();
  }

  function draw() {
    const { asking, running } = conversation;
    const hadFocus = element.contains(document.activeElement);
    if (container.firstChild !== active().element) container.replaceChildren(active().element);
    skillRow.hidden = asking || !skills?.length;
    rawLabel.hidden = asking;
    cancel.hidden = !((running || asking) && conversation.turns.at(-1)?.taskId);
    // Not `disabled`, which would throw the keyboard's focus away.
    send.ariaDisabled = String(running);
    patch(send, asking ? "Answer" : "Send");
    const focused = document.activeElement;
    if (hadFocus && !(element.contains(focused) && focused?.checkVisibility())) focus();
  }

  /**
   * What is typed stays, unless the chosen skill has changed under it.
   * @param {Skill[]} current
   */
  function offer(current) {
    const before = skills && JSON.stringify(skill() ?? null);
    const chosen = skills ? chooser.value : (wantedSkill ?? conversation.skill ?? current.at(0)?.id ?? "");
    skills = current;
    patch(
      chooser,
      option("", "None: a plain message"),
      skills.map((skill) => option(skill.id, skill.name)),
    );
    if (chooser.value !== chosen) chooser.value = skills.some((skill) => skill.id === chosen) ? chosen : "";
    if (before === JSON.stringify(skill() ?? null)) draw();
    else choose();
  }

  return { element, draw, offer };
}
