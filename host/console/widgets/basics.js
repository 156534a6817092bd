// The small pieces that most views use.

import { isFinal, STATES } from "../gateway/states.js";
import { h } from "../util/dom.js";
import { clip, count } from "../util/format.js";

/** @import { Task } from "../types.js" */
/** @import { Child } from "../util/dom.js" */

const MOST_CHIPS = 50;

/**
 * @param {string} tone
 * @param {string} label
 */
export const badge = (tone, label) => h("span", { class: `badge ${tone}` }, label);

/** @param {string} state */
export const stateBadge = (state) =>
  badge(STATES.get(state)?.tone ?? "idle", STATES.get(state)?.label ?? state);

/**
 * The same, but it says what the task waits for, which its state does not.
 * @param {Pick<Task, "state" | "approval" | "sleepsUntil">} task
 */
export function taskBadge({ state, approval, sleepsUntil }) {
  if (state === "SUBMITTED" && approval === "pending") return badge("warn", "Needs approval");
  return sleepsUntil && !isFinal(state) ? badge("idle", "Sleeping") : stateBadge(state);
}

/** @param {string} status */
export const statusBadge = (status) => badge(status === "online" ? "good" : "idle", status);

/** @param {Child[]} children */
export const empty = (...children) => h("p", { class: "empty" }, ...children);

/** @param {Child[]} children */
export const hint = (...children) => h("p", { class: "hint" }, ...children);

/**
 * @param {string} title
 * @param {Child[]} children
 */
export function panel(title, ...children) {
  return h(
    "section",
    { class: "panel", "aria-label": title, "data-key": title },
    h("h2", {}, title),
    ...children,
  );
}

/**
 * @param {Child} title
 * @param {Child} summary
 * @param {Child[]} actions
 */
export function heading(title, summary, ...actions) {
  return h(
    "header",
    { class: "heading" },
    h("div", {}, h("h1", {}, title), summary && h("p", {}, summary)),
    h("div", { class: "actions" }, ...actions),
  );
}

/**
 * Rows without a value are left out.
 * @param {[string, Child][]} rows
 */
export function facts(rows) {
  const shown = rows.filter(([, value]) => value);
  return h(
    "dl",
    { class: "facts" },
    shown.map(([name, value]) => h("div", { "data-key": name }, h("dt", {}, name), h("dd", {}, value))),
  );
}

/** @param {string[]} texts */
export function chips(texts, most = MOST_CHIPS) {
  return h(
    "span",
    { class: "chips" },
    texts.slice(0, most).map((text) => h("code", {}, clip(text, 120))),
    texts.length > most && h("span", { class: "hint" }, `+${count(texts.length - most)} more`),
  );
}

let fieldsMade = 0;

/**
 * @param {string} label
 * @param {HTMLElement} control
 * @param {string} [help]
 */
export function field(label, control, help) {
  fieldsMade += 1;
  control.id = `field-${fieldsMade}`;
  if (help) control.setAttribute("aria-describedby", `${control.id}-help`);
  return h(
    "div",
    { class: "field" },
    h("label", { for: control.id }, label),
    control,
    help && h("small", { id: `${control.id}-help` }, help),
  );
}

/**
 * @param {string} label
 * @param {() => unknown} onclick
 */
export const button = (label, onclick, kind = "") =>
  h("button", { type: "button", class: kind, onclick }, label);

/**
 * @param {string} value
 * @param {string} label
 */
export const option = (value, label = value) => h("option", { value, "data-key": value }, clip(label, 80));
