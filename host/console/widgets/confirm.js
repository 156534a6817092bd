import { h } from "../util/dom.js";
import { button } from "./basics.js";

/** @import { Child } from "../util/dom.js" */

/**
 * Asks before something that can't be undone. Escape, or Enter at once, declines.
 * @param {string} question
 * @param {Child} consequence
 * @param {string} verb
 * @returns {Promise<boolean>}
 */
export function confirmed(question, consequence, verb, refusal = "Keep it") {
  const decline = button(refusal, () => dialog.close());
  // The consequence may have controls of its own, which come first.
  decline.autofocus = true;
  /** @type {HTMLDialogElement} */
  const dialog = h(
    "dialog",
    { "aria-label": question },
    h("h2", {}, question),
    h("div", { class: "consequence" }, consequence),
    h(
      "div",
      { class: "actions" },
      decline,
      button(verb, () => dialog.close("yes"), "danger"),
    ),
  );
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes");
    });
  });
}
