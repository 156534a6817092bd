import { endOf } from "../gateway/states.js";
import { h } from "../util/dom.js";
import { clip, duration, moment } from "../util/format.js";
import { href } from "../util/links.js";
import { stateBadge } from "./basics.js";

/** @import { Task } from "../types.js" */

/**
 * @param {Task[]} tasks
 * @param {"started" | "ended"} order The time by which they are sorted, which is the one to show.
 */
export function taskTable(tasks, order = "started") {
  const columns = ["Task", "Agent", "State", order, "Took", "Error"];
  const titles = columns.map((title) => h("th", { scope: "col" }, title));
  const rows = tasks.map((task) => row(task, order === "ended" ? task.updatedAt : task.createdAt));
  return h("table", { class: "tasks" }, h("thead", {}, h("tr", {}, titles)), h("tbody", {}, rows));
}

/**
 * No two ids that one node makes share this much of their start, and the gateway can look it up.
 * @param {string} id
 */
export const shortId = (id) => id.slice(0, 18);

/**
 * @param {Task} task
 * @param {number} time
 */
function row(task, time) {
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
    h("td", {}, moment(time)),
    h("td", {}, duration(endOf(task) - task.createdAt)),
    h("td", {}, errorCode && [h("code", {}, errorCode), " "], clip(error, 200)),
  );
}
