// A task and its descendants, as bars on one time axis.

import { endOf, STATES } from "../../gateway/states.js";
import { h } from "../../util/dom.js";
import { clip, duration } from "../../util/format.js";
import { href } from "../../util/links.js";
import { hint, panel, stateBadge } from "../../widgets/basics.js";

/** @import { Details, Task } from "../../types.js" */

const DEEPEST_INDENT = 8;

/** @param {Details} details */
export function waterfallPanel({ task: root, children, moreChildren }) {
  if (children.length === 0) return undefined;
  const rows = depthFirst(root, children);
  const start = Math.min(...rows.map(({ task }) => task.createdAt));
  const span = Math.max(1, ...rows.map(({ task }) => endOf(task) - start));

  const row = (/** @type {{task: Task, depth: number}} */ { task, depth }) => {
    const took = endOf(task) - task.createdAt;
    const bar = h("i", {
      class: STATES.get(task.state)?.tone,
      "--from": (task.createdAt - start) / span,
      "--length": took / span,
    });
    const name =
      task === root
        ? h("strong", {}, task.targetAgent)
        : h("a", { href: href("tasks", task.taskId) }, task.targetAgent);
    return h(
      "li",
      { "data-key": task.taskId, "aria-level": depth + 1, "--depth": Math.min(depth, DEEPEST_INDENT) },
      h("span", { class: "name" }, name),
      stateBadge(task.state),
      h("span", { class: "track", title: `Started at +${duration(task.createdAt - start)}` }, bar),
      h("span", { class: "took" }, duration(took)),
      task !== root && task.error && h("p", { class: "problem" }, clip(task.error, 200)),
    );
  };

  return panel(
    "Task tree",
    h("ol", { class: "waterfall" }, rows.map(row)),
    moreChildren && hint(`Only the first ${children.length} descendants are shown.`),
  );
}

/**
 * Each task after its parent. One whose parent is no longer kept goes under the root.
 * @param {Task} root
 * @param {Task[]} descendants
 */
function depthFirst(root, descendants) {
  const known = new Set(descendants.map((task) => task.taskId));
  const byParent = Map.groupBy(descendants, ({ parentTaskId }) =>
    parentTaskId && known.has(parentTaskId) ? parentTaskId : root.taskId,
  );
  /** @type {(task: Task, depth: number) => {task: Task, depth: number}[]} */
  const walk = (task, depth) => [
    { task, depth },
    ...(byParent.get(task.taskId) ?? []).flatMap((child) => walk(child, depth + 1)),
  ];
  return walk(root, 0);
}
