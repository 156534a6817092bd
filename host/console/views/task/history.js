// What happened to a task, and what its agent logged.

import { h } from "../../util/dom.js";
import { clip, duration, plural, preciseClock } from "../../util/format.js";
import { hint, panel } from "../../widgets/basics.js";

/** @import { Details } from "../../types.js" */

const MOST_EVENTS = 200;
const MOST_LINES = 500;
const TONES = new Map([
  ["completed", "good"],
  ["failed", "bad"],
  ["rejected", "bad"],
  ["denied", "bad"],
  ["approved", "good"],
  ["asked", "warn"],
  ["requeued", "warn"],
  ["started", "busy"],
]);

/** @param {Details} details */
export function timelinePanel({ task, timeline }) {
  const omitted = timeline.length - MOST_EVENTS;
  const items = timeline
    .slice(-MOST_EVENTS)
    .map(({ time, event, text, by }) =>
      h(
        "li",
        { class: TONES.get(event) ?? "idle" },
        h("strong", {}, by ? `${event} by ${by}` : event),
        h("time", { title: preciseClock(time) }, `+${duration(Math.max(0, time - task.createdAt))}`),
        text && h("p", {}, clip(text, 300)),
      ),
    );
  const note = omitted > 0 && hint(`${plural(omitted, "earlier event")} not shown.`);
  return panel("Timeline", note, h("ol", { class: "timeline" }, items));
}

/** @param {Details} details */
export function logPanel({ logs, logsDropped }) {
  if (logs === null) return panel("Log", hint("An agent's log shows to admins and its deployers."));
  const omitted = logsDropped + Math.max(0, logs.length - MOST_LINES);
  const lines = logs.slice(-MOST_LINES).map(({ time, level, text }, index) =>
    h(
      "li",
      // Keyed by the line's number, so that a selection stays on its line as earlier ones go.
      { "data-level": level, "data-key": omitted + index },
      h("time", {}, preciseClock(time)),
      h("b", {}, level),
      h("span", {}, clip(text, 4000)),
    ),
  );
  return panel(
    "Log",
    omitted > 0 && hint(`${plural(omitted, "earlier line")} not kept.`),
    lines.length > 0 ? h("ol", { class: "log" }, lines) : omitted === 0 && hint("There are no log lines."),
  );
}
