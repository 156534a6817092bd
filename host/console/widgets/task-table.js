import { endOf } from "../gateway/states.js";
import { h } from "../util/dom.js";
import { clip, duration, moment } from "../util/format.js";
import { href } from "../util/links.js";
import { stateBadge } from "./basics.js";

/** @import { Task } from "../types.js" */

const COLUMNS = ["Task", "Agent", "State", "Started", "Took", "Error"];

/** @param {Task[]} tasks */
export function taskTable(tasks) {
  const titles = COLUMNS.map((title) => h("th", { scope: "col" }, title));
  return h("table", { class: "tasks" }, h("thead", {}, h("tr", {}, titles)), h("tbody", {}, tasks.map(row)));
}

/**
 * Ids that are made close in time begin alike, so it is the end that tells them apart.
 * @param {string} id
 */
export const shortId = (id) => `…${id.slice(-8)}`;

/** @param {Task} task */
function row(task) {
  const { taskId, errorCode, error = "" } = task;
  const onclick = (/** @type {MouseEvent} */ event) => {
    const onLink = event.target instanceof HTMLAnchorElement;
    if (!onLink && !getSelection()?.toString()) location.hash = href("tasks", taskId);
  };
  return h(
    "tr",
    { "data-key": taskId, onclick },
    h("td", {}, h("a", { class: "mono", href: href("tasks", taskId), title: taskId }, shortId(taskId))),
    h("td", {}, task.targetAgent),
    h("td", {}, stateBadge(task.state)),
    h("td", {}, moment(task.createdAt)),
    h("td", {}, duration(endOf(task) - task.createdAt)),
    h("td", {}, errorCode && [h("code", {}, errorCode), " "], clip(error, 200)),
  );
}
