// One task, with what explains a failure at the top.

import { get, messageOf, Refusal, request, taskPath } from "../../gateway/api.js";
import { endOf, isFinal } from "../../gateway/states.js";
import { h } from "../../util/dom.js";
import { clip, clock, day, duration } from "../../util/format.js";
import { href } from "../../util/links.js";
import { patch } from "../../util/patch.js";
import { poll } from "../../util/poll.js";
import { button, facts, heading, hint, panel, stateBadge } from "../../widgets/basics.js";
import { copyButton } from "../../widgets/copy.js";
import { answerForm, approvalForm, keepByKey } from "../../widgets/respond.js";
import { shortId } from "../../widgets/task-table.js";
import { content, result } from "../../widgets/text.js";
import { mayAnswer } from "../waiting.js";
import { callsPanel, tokens } from "./calls.js";
import { failure } from "./failure.js";
import { logPanel, timelinePanel } from "./history.js";
import { waterfallPanel } from "./waterfall.js";

/** @import { Details, View } from "../../types.js" */

const MOST_MESSAGES = 20;

/** @type {View} */
export function taskView({ item: id, signal }) {
  const top = h("div", {}, heading("Task", id));
  const problem = h("div");
  const cancelProblem = h("div");
  const forms = h("div");
  const body = h("div", { class: "stack" });

  async function cancel() {
    try {
      await request(taskPath(id), { method: "DELETE" });
      cancelProblem.replaceChildren();
    } catch (error) {
      patch(
        cancelProblem,
        h("p", { class: "notice bad", role: "alert" }, `Not cancelled: ${messageOf(error)}`),
      );
    }
    refresh();
  }

  const refresh = poll({ signal, every: 1000, problem }, async () => {
    /** @type {Details | undefined} */
    const details = await get(`${taskPath(id)}/details`, signal).catch((error) => {
      if (!(error instanceof Refusal && [400, 404].includes(error.status))) throw error;
    });
    if (!details) {
      const why = "There is no such task. It may be another caller's, or too old to be kept.";
      patch(body, h("p", { class: "notice", role: "alert" }, why));
      return false;
    }
    const { task, children } = details;
    patch(
      top,
      heading(
        [`Task for ${task.targetAgent}`, stateBadge(task.state)],
        [h("span", { class: "mono" }, task.taskId), " ", copyButton("the task's id", task.taskId)],
        !isFinal(task.state) && button("Cancel task", cancel, "danger"),
      ),
    );
    const wanted = new Map();
    if (mayAnswer(details)) wanted.set(`answer ${task.updatedAt}`, () => answerForm(id, refresh));
    if (task.approval === "pending") wanted.set("approval", () => approvalForm(id, refresh));
    keepByKey(forms, wanted);
    patch(
      body,
      task.state === "FAILED" && failure(task),
      waterfallPanel(details),
      h(
        "div",
        { class: "columns" },
        h(
          "div",
          { class: "stack" },
          inputPanel(details),
          resultPanel(details),
          callsPanel(details),
          logPanel(details),
        ),
        h("div", { class: "stack" }, aboutPanel(details), timelinePanel(details)),
      ),
    );
    return ![task, ...children].every(({ state }) => isFinal(state));
  });

  return h("div", { class: "stack" }, top, problem, cancelProblem, forms, body);
}

/** @param {Details} details */
function inputPanel({ messages }) {
  const omitted = Math.max(0, messages.length - MOST_MESSAGES);
  const shown = messages
    .toSpliced(1, omitted)
    .map(({ role, text, parts }, index) => [
      index === 1 && omitted > 0 && hint(`${omitted} messages are left out here.`),
      index > 0 && h("h3", {}, role === "user" ? "Answer" : "Question"),
      ...content(text, parts),
    ]);
  return panel("Input", shown);
}

/** @param {Details} details */
function resultPanel({ task }) {
  const partial = task.partialOutput;
  if (partial) return panel("Sent before it stopped", result(partial.text, partial));
  if (task.result === undefined) return undefined;
  return panel(
    task.state === "INPUT_REQUIRED" ? "Waiting for an answer to" : "Result",
    result(task.result, task),
  );
}

/** @param {Details} details */
function aboutPanel({ task, caller, method, skill, traceId }) {
  const mono = (/** @type {string | null} */ text) => text && h("span", { class: "mono" }, clip(text, 256));
  const parent = task.parentTaskId;
  return panel(
    "About",
    facts([
      ["Agent", h("a", { href: href("agents", task.targetAgent) }, task.targetAgent)],
      ["Skill", skill],
      [
        "Parent",
        parent && h("a", { class: "mono", href: href("tasks", parent), title: parent }, shortId(parent)),
      ],
      ["Caller", caller],
      ["Method", method],
      ["Started", `${day(task.createdAt)} ${clock(task.createdAt)}`],
      [isFinal(task.state) ? "Took" : "So far", duration(endOf(task) - task.createdAt)],
      ["Approval", task.approval],
      ["Wakes", task.sleepsUntil && `${day(task.sleepsUntil)} ${clock(task.sleepsUntil)}`],
      ["Tokens", task.usage && tokens(task.usage)],
      ["Context", task.contextId !== task.taskId && mono(task.contextId)],
      ["Trace", mono(traceId)],
    ]),
  );
}
