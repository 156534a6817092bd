// The forms with which a person answers a task's question, or decides on its approval.

import { messageOf, request, taskPath } from "../gateway/api.js";
import { h } from "../util/dom.js";
import { load, save } from "../util/storage.js";
import { button } from "./basics.js";

/** @import { Attributes } from "../util/dom.js" */

/**
 * A text area whose content outlasts the view and a reload.
 * @param {string} name
 * @param {Attributes} attributes
 */
function keptText(name, attributes) {
  const area = h("textarea", attributes);
  area.value = load(name) ?? "";
  area.oninput = () => save(name, area.value || undefined);
  return { area, forget: () => save(name, undefined) };
}

/**
 * Posts once, however often its buttons are pressed meanwhile, and shows a refusal. What was typed stays.
 * @param {HTMLFieldSetElement} controls
 * @param {HTMLElement} problem
 * @param {() => void} done
 * @returns {(path: string, body: object, onTaken: () => void) => Promise<void>}
 */
const poster = (controls, problem, done) => async (path, body, onTaken) => {
  if (controls.disabled) return;
  controls.disabled = true;
  try {
    await request(path, { method: "POST", body: JSON.stringify(body) });
    problem.replaceChildren();
    onTaken();
  } catch (error) {
    problem.replaceChildren(h("p", { class: "notice bad", role: "alert" }, messageOf(error)));
    controls.disabled = false;
  }
  done();
};

/**
 * @param {string} id
 * @param {() => void} done
 */
export function answerForm(id, done) {
  const { area: answer, forget } = keptText(`answer ${id}`, {
    rows: 2,
    "aria-label": "Your answer",
    placeholder: "Your answer",
  });
  const problem = h("div");
  const controls = h("fieldset", { class: "respond" }, answer);
  const post = poster(controls, problem, done);
  const send = () => post("a2a/tasks?mode=async", { taskId: id, message: answer.value }, forget);
  controls.append(button("Answer", send, "primary"));
  return h("div", {}, controls, problem);
}

/**
 * @param {string} id
 * @param {() => void} done
 */
export function approvalForm(id, done) {
  const { area: reason, forget } = keptText(`reason ${id}`, {
    rows: 1,
    "aria-label": "Reason",
    placeholder: "Reason (optional)",
  });
  const problem = h("div");
  const controls = h("fieldset", { class: "respond" }, reason);
  const post = poster(controls, problem, done);
  const decide = (/** @type {boolean} */ approve) => () =>
    post(`${taskPath(id)}/approval`, { approve, reason: reason.value }, forget);
  controls.append(button("Approve", decide(true), "primary"), button("Deny", decide(false), "danger"));
  return h("div", {}, controls, problem);
}

/**
 * Makes `list` hold one element for each key. One that is there already is left as it is, with what
 * has been typed into it.
 * @param {Element} list
 * @param {Map<string, () => HTMLElement>} wanted
 */
export function keepByKey(list, wanted) {
  const present = new Set();
  for (const child of [...list.children]) {
    const key = child.getAttribute("data-key") ?? "";
    if (wanted.has(key)) present.add(key);
    else child.remove();
  }
  for (const [key, make] of wanted) {
    if (present.has(key)) continue;
    const element = make();
    element.setAttribute("data-key", key);
    list.append(element);
  }
}
