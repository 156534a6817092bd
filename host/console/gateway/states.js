/** @import { Task } from "../types.js" */

/** A task's states: what to call each, and its colour. */
export const STATES = new Map([
  ["SUBMITTED", { label: "Submitted", tone: "idle" }],
  ["WORKING", { label: "Working", tone: "busy" }],
  ["INPUT_REQUIRED", { label: "Needs input", tone: "warn" }],
  ["COMPLETED", { label: "Completed", tone: "good" }],
  ["FAILED", { label: "Failed", tone: "bad" }],
  ["CANCELLED", { label: "Cancelled", tone: "idle" }],
]);

/** @param {string} state */
export const isFinal = (state) => ["COMPLETED", "FAILED", "CANCELLED"].includes(state);

/**
 * When the task ended, or else now. The browser's clock may be behind the gateway's.
 * @param {Task} task
 */
export const endOf = (task) => (isFinal(task.state) ? task.updatedAt : Math.max(task.updatedAt, Date.now()));
