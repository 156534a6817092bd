// The calls that a task's agent has made, in order.

import { h } from "../../util/dom.js";
import { clip, count, duration, plural, preciseClock } from "../../util/format.js";
import { hint, panel } from "../../widgets/basics.js";
import { textBlock } from "../../widgets/text.js";

/** @import { Call, Details, Usage } from "../../types.js" */

const MOST_CALLS = 200;
const TONES = new Map([
  ["ok", "good"],
  ["pending", "busy"],
]);

/** @param {Usage} usage */
export const tokens = (usage) => `${count(usage.inputTokens)} in, ${count(usage.outputTokens)} out`;

/** @param {Details} details */
export function callsPanel({ task, calls, journalFull }) {
  const full =
    journalFull &&
    h(
      "p",
      { class: "notice" },
      "The journal has reached its limit. Later calls are missing, and the task can't be resumed.",
    );
  if (!calls?.length) return full && panel("Calls", full);
  const omitted = Math.max(0, calls.length - MOST_CALLS);
  const items = calls.slice(omitted).map((call, index) => item(call, omitted + index, task.createdAt));
  const note = omitted > 0 && hint(`${plural(omitted, "earlier call")} not shown.`);
  return panel("Calls", full, note, h("ol", { class: "timeline calls" }, items));
}

/**
 * @param {Call} call
 * @param {number} number
 * @param {number} taskStart
 */
function item(call, number, taskStart) {
  const facts = [
    call.status ?? call.outcome,
    call.millis !== null && duration(call.millis),
    call.usage && `tokens: ${tokens(call.usage)}`,
  ];
  const text = (/** @type {string} */ title, /** @type {string | undefined} */ body) =>
    body && h("details", { "data-key": title }, h("summary", {}, title), textBlock(body, "code"));
  return h(
    "li",
    { class: TONES.get(call.outcome) ?? "bad", "data-key": number },
    h("strong", {}, `${call.kind} ${clip(call.target, 120)}`),
    h(
      "time",
      { title: preciseClock(call.startedAt) },
      `+${duration(Math.max(0, call.startedAt - taskStart))}`,
    ),
    h("p", {}, facts.filter(Boolean).join(" · ")),
    text("Request", call.request),
    text("Response", call.response),
  );
}
