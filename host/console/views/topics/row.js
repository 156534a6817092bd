import { fieldsIn } from "../../gateway/sse.js";
import { h } from "../../util/dom.js";
import { clip, day, preciseClock } from "../../util/format.js";
import { indent, parse } from "../../util/json.js";
import { href } from "../../util/links.js";
import { MOST_CHARACTERS, textBlock } from "../../widgets/text.js";

/** @import { Arrival, Gap } from "./tail.js" */

/** @param {Gap} gap */
export const gapRow = ({ missing }) => h("li", { class: "gap" }, missing);

/**
 * One line for an event, which opens to show all of it.
 * @param {Arrival} arrival
 */
export function eventRow({ frame, arrivedAt }) {
  const { id, data = "{}" } = fieldsIn(frame);
  const event = parse(data);
  const payload = typeof event.data === "string" ? event.data : (JSON.stringify(event.data) ?? "");
  // An event with no offset was never stored, so it arrived as it happened.
  const time = Date.parse(event.time) || (id === undefined && arrivedAt);
  const date = time && day(time) !== day(Date.now()) && `${day(time)} `;
  const summary = h(
    "summary",
    {},
    h("time", {}, date, time ? preciseClock(time) : "no time"),
    h("strong", {}, clip(String(event.subject ?? ""), 255)),
    h("span", {}, clip(payload || String(event.type ?? ""), 200)),
  );
  const taskId = typeof event.taskid === "string" ? clip(event.taskid, 256) : "";
  return h("li", {}, folded(summary, clip(data, MOST_CHARACTERS), data.length, taskId));
}

/**
 * Most rows are never opened, so their body is made only then.
 * @param {HTMLElement} summary
 * @param {string} json
 * @param {number} length
 * @param {string} taskId
 */
function folded(summary, json, length, taskId) {
  const details = h("details", {}, summary);
  const fill = () => {
    details.append(textBlock(length > MOST_CHARACTERS ? json : indent(json), "code", length));
    if (taskId) details.append(h("a", { href: href("tasks", taskId) }, "View task"));
  };
  details.addEventListener("toggle", fill, { once: true });
  return details;
}
