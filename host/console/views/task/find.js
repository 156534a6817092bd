// Finds a task by the start of its id.

import { get } from "../../gateway/api.js";
import { h } from "../../util/dom.js";
import { href, queryString } from "../../util/links.js";
import { patch } from "../../util/patch.js";
import { poll } from "../../util/poll.js";
import { heading, hint, panel } from "../../widgets/basics.js";
import { taskTable } from "../../widgets/task-table.js";

/** @import { TaskPage, View } from "../../types.js" */

const MOST_MATCHES = 50;

/** @param {string} id */
export const isWholeId = (id) => /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/i.test(id);

export function noSuchTask(why = "It may be another caller's, or too old to be kept.") {
  return h("p", { class: "notice", role: "alert" }, `There is no such task. ${why}`);
}

/** @type {View} */
export function findTaskView({ item, signal }) {
  const digits = item.replaceAll("-", "").toLowerCase();
  const problem = h("div");
  const found = h("div");

  async function search() {
    /** @type {TaskPage} */
    const page = await get(`a2a/tasks${queryString({ id: digits, limit: String(MOST_MATCHES) })}`, signal);
    const { tasks, hasMore } = page;
    const more = hasMore && hint(`Showing the newest ${MOST_MATCHES}. Give more of the id to find the rest.`);
    // Replacing the address lets Back skip this view.
    if (tasks.length === 1) location.replace(href("tasks", tasks[0].taskId));
    else if (tasks.length === 0) patch(found, noSuchTask());
    else patch(found, panel("Tasks whose id begins so", taskTable(tasks), more));
    return false;
  }

  if (/^[\da-f]{8,32}$/.test(digits)) poll({ signal, every: 1000, problem }, search);
  else patch(found, noSuchTask("Give its id, or at least the first 8 characters."));
  return h("div", { class: "stack" }, heading("Task", item), problem, found);
}
