// Where a message is written: as text, in a skill's form, or as JSON.

import { focusFirstControl, h, submitting } from "../../util/dom.js";
import { clip } from "../../util/format.js";
import { href, remember } from "../../util/links.js";
import { oneAtATime } from "../../util/once.js";
import { patch } from "../../util/patch.js";
import { button, field, option } from "../../widgets/basics.js";
import { Draft } from "./draft.js";
import { textEditor } from "./editors.js";

/** @import { Skill } from "../../types.js" */
/** @import { Conversation } from "./conversation.js" */

/**
 * @param {Conversation} conversation
 * @param {string} [wantedSkill]
 */
export function composer(conversation, wantedSkill) {
  const { drafts } = conversation;
  /** @type {Skill[] | undefined} */
  let skills;
  let draft = new Draft(undefined, drafts.get(""));
  const answer = textEditor("Your answer", conversation.answer);
  const chooser = h("select", { onchange: changeSkill });
  const skillField = field("Skill", chooser);
  const about = h("p", { class: "hint wide" });
  const skillRow = h("div", { class: "toolbar", hidden: true }, skillField, about);
  const container = h("div", { class: "editor", oninput: keep }, draft.editor.element);
  const raw = h("input", { type: "checkbox", onchange: switchEditor });
  const rawLabel = h("label", { class: "check" }, raw, "Raw JSON");
  const send = h("button", { type: "submit", class: "primary" }, "Send");
  const cancel = button(
    "Cancel",
    oneAtATime(() => conversation.cancel()),
  );
  const element = h(
    "form",
    { class: "composer", novalidate: true, onsubmit: submitting(submit) },
    skillRow,
    container,
    h("div", { class: "actions" }, rawLabel, cancel, send),
  );

  const skill = () => skills?.find((skill) => skill.id === chooser.value);
  const active = () => (conversation.asking ? answer : draft.editor);

  function keep() {
    if (container.firstChild === answer.element) conversation.answer = answer.line.value;
    else drafts.set(chooser.value, draft.saved());
  }

  function openDraft() {
    conversation.skill = chooser.value;
    draft = new Draft(skill(), drafts.get(chooser.value));
    patch(about, clip(skill()?.description ?? "", 300));
  }

  /** Each skill keeps its own draft. One that has none starts from what was typed for the last. */
  function changeSkill() {
    const typed = drafts.has(conversation.skill ?? "") && draft;
    openDraft();
    if (typed && !drafts.has(chooser.value) && draft.adopt(typed)) keep();
    remember(href("playground", conversation.agent, { skill: chooser.value }));
    draw();
  }

  function switchEditor() {
    if (raw.checked) draft.showJson();
    else draft.showForm();
    keep();
    draw();
  }

  async function submit() {
    const from = active();
    if (conversation.running || !from.check()) return;
    const message = { json: from.json(), skill: from === answer ? undefined : skill()?.id };
    const { line } = from;
    const [sent, id] = [draft, chooser.value];
    const text = line?.value ?? "";
    const setLine = (/** @type {string} */ value) => {
      if (line) line.value = value;
      if (from === answer) conversation.answer = value;
      else drafts.set(id, sent.saved());
    };
    setLine("");
    if (!(await conversation.send(message))) setLine(line?.value || text);
  }

  function draw() {
    const { asking, running } = conversation;
    const hadFocus = element.contains(document.activeElement);
    if (container.firstChild !== active().element) container.replaceChildren(active().element);
    if (answer.line.value !== conversation.answer) answer.line.value = conversation.answer;
    skillRow.hidden = asking || !skills?.length;
    raw.checked = draft.isRaw;
    rawLabel.hidden = asking || !draft.hasForm;
    cancel.hidden = !((running || asking) && conversation.turns.at(-1)?.taskId);
    // Not `disabled`, which would throw the keyboard's focus away.
    send.ariaDisabled = String(running);
    patch(send, asking ? "Answer" : "Send");
    const focused = document.activeElement;
    if (hadFocus && !(element.contains(focused) && focused?.checkVisibility())) focusFirstControl(container);
  }

  /**
   * If the chosen skill has changed, its form is made again with what was typed.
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
    if (before !== JSON.stringify(skill() ?? null)) openDraft();
    draw();
  }

  return { element, draw, offer };
}
