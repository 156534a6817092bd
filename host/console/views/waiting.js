// What waits for this person, and what is scheduled.

import { get, taskPath } from "../gateway/api.js";
import { session } from "../gateway/session.js";
import { h } from "../util/dom.js";
import { moment } from "../util/format.js";
import { href } from "../util/links.js";
import { patch } from "../util/patch.js";
import { poll } from "../util/poll.js";
import { empty, facts, heading, hint, panel } from "../widgets/basics.js";
import { answerForm, approvalForm, keepByKey } from "../widgets/respond.js";
import { shortId } from "../widgets/task-table.js";
import { content, foldedJson } from "../widgets/text.js";

/** @import { Approval, Details, Schedule, View } from "../types.js" */

const MOST_QUESTIONS = 20;

/** @param {string} id */
const taskLink = (id) => h("a", { class: "mono", href: href("tasks", id), title: id }, shortId(id));

/** @type {View} */
export function waitingView({ signal }) {
  const problem = h("div");
  const approvals = h("div", { class: "stack" });
  const questions = h("div", { class: "stack" });
  const older = h("div");
  const schedules = h("div", { class: "stack" });
  /** @type {Map<string, Details>} */
  let asking = new Map();

  const refresh = poll({ signal, every: 2000, problem }, async () => {
    const [pending, listed, scheduled] = await Promise.all([
      get("a2a/approvals", signal),
      get(`a2a/tasks?state=INPUT_REQUIRED&limit=${MOST_QUESTIONS}`, signal),
      get("a2a/schedules", signal),
    ]);
    // A task's details are read once for each of its questions.
    const known = asking;
    asking = new Map();
    for (const { taskId, updatedAt } of listed.tasks) {
      const key = `${taskId} ${updatedAt}`;
      asking.set(key, known.get(key) ?? (await get(`${taskPath(taskId)}/details`, signal)));
    }
    const mine = [...asking].filter(([, details]) => mayAnswer(details));
    show(
      approvals,
      pending.approvals.map((/** @type {Approval} */ it) => [it.taskId, () => approvalCard(it, refresh)]),
      "No task waits for your approval.",
    );
    show(
      questions,
      mine.map(([key, details]) => [key, () => questionCard(details, refresh)]),
      "No task waits for your answer.",
    );
    const all = h("a", { href: href("tasks", "", { state: "INPUT_REQUIRED" }) }, "All that need input");
    patch(
      older,
      listed.hasMore && hint(`Only the newest ${MOST_QUESTIONS} questions are looked at here. `, all),
    );
    patch(
      schedules,
      scheduled.schedules.length ? scheduled.schedules.map(scheduleCard) : empty("No schedules."),
    );
  });

  return h(
    "div",
    { class: "stack" },
    heading("Waiting", "Approvals and questions that wait for you, and what is scheduled."),
    problem,
    panel("Approvals", approvals),
    panel("Questions", questions, older),
    panel("Schedules", schedules),
  );
}

/** @param {Details} details */
export const mayAnswer = ({ task, caller }) =>
  task.state === "INPUT_REQUIRED" && (session.caller?.role === "admin" || session.caller?.id === caller);

/**
 * @param {Element} list
 * @param {[string, () => HTMLElement][]} cards
 * @param {string} otherwise
 */
function show(list, cards, otherwise) {
  keepByKey(list, new Map(cards.length > 0 ? cards : [["none", () => empty(otherwise)]]));
}

/**
 * @param {Approval} approval
 * @param {() => void} done
 */
function approvalCard({ taskId, agent, skill, caller, createdAt, parts, metadata }, done) {
  const text = parts.map((part) => part.text ?? "").join("");
  return h(
    "article",
    { class: "stack" },
    facts([
      ["Task", taskLink(taskId)],
      ["Agent", agent],
      ["Skill", skill],
      ["Caller", caller],
      ["Since", moment(createdAt)],
    ]),
    content(text, parts),
    metadata && foldedJson("Metadata", metadata),
    approvalForm(taskId, done),
  );
}

/**
 * @param {Details} details
 * @param {() => void} done
 */
function questionCard({ task }, done) {
  return h(
    "article",
    { class: "stack" },
    facts([
      ["Task", taskLink(task.taskId)],
      ["Agent", task.targetAgent],
      ["Since", moment(task.updatedAt)],
    ]),
    content(task.result ?? "", task.parts),
    answerForm(task.taskId, done),
  );
}

/** @param {Schedule} schedule */
function scheduleCard({ agent, name, times, nextRun, lastTaskId }) {
  return h(
    "article",
    { "data-key": `${agent}/${name}` },
    facts([
      ["Schedule", `${name}, of ${agent}`],
      ["Times", times],
      ["Next run", nextRun && moment(nextRun)],
      ["Last task", lastTaskId && taskLink(lastTaskId)],
    ]),
  );
}
