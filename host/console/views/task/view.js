// One task, with what explains a failure at the top.

import { getIfThere, messageOf, Refusal, request, taskPath } from "../../gateway/api.js";
import { endOf, isFinal } from "../../gateway/states.js";
import { h } from "../../util/dom.js";
import { clip, clock, day, duration } from "../../util/format.js";
import { href } from "../../util/links.js";
import { oneAtATime } from "../../util/once.js";
import { patch } from "../../util/patch.js";
import { poll } from "../../util/poll.js";
import { followEnd } from "../../util/scroll.js";
import { button, facts, heading, hint, panel, taskBadge } from "../../widgets/basics.js";
import { copyButton } from "../../widgets/copy.js";
import { answerForm, approvalForm, keepByKey } from "../../widgets/respond.js";
import { shortId } from "../../widgets/task-table.js";
import { content, result } from "../../widgets/text.js";
import { mayAnswer } from "../waiting.js";
import { callsPanel, tokens } from "./calls.js";
import { failure } from "./failure.js";
import { findTaskView, isWholeId, noSuchTask } from "./find.js";
import { logPanel, timelinePanel } from "./history.js";
import { liveOutput } from "./output.js";
import { waterfallPanel } from "./waterfall.js";

/** @import { Details, View } from "../../types.js" */

const MOST_MESSAGES = 20;

/** @type {View} */
export const taskView = (route) => (isWholeId(route.item) ? detailsView(route) : findTaskView(route));

/** @type {View} */
function detailsView({ item: id, signal }) {
  const top = h("div", {}, heading("Task", id));
  const problem = h("div");
  const cancelProblem = h("div");
  const question = h("div");
  const forms = h("div");
  const overview = h("div", { class: "stack" });
  const input = h("div");
  const output = liveOutput(signal, () => refresh());
  const outcome = h("div", { class: "stack" });
  const side = h("div", { class: "stack" });
  const columns = h(
    "div",
    { class: "columns" },
    h("div", { class: "stack" }, input, output.element, outcome),
    side,
  );
  let cancelError = "";

  const cancel = oneAtATime(async () => {
    try {
      await request(taskPath(id), { method: "DELETE" });
      cancelError = "";
    } catch (error) {
      cancelError = messageOf(error);
      // Whether a refusal is news depends on the task's state, which is read next.
      if (!(error instanceof Refusal)) showCancelError();
    }
    refresh();
  });

  function showCancelError() {
    patch(
      cancelProblem,
      cancelError && h("p", { class: "notice bad", role: "alert" }, `Not cancelled: ${cancelError}`),
    );
  }

  const refresh = poll({ signal, every: 1000, problem }, async () => {
    /** @type {Details | undefined} */
    const details = await getIfThere(`${taskPath(id)}/details`, signal);
    if (!details) {
      patch(top, heading("Task", id));
      patch(overview, noSuchTask());
      question.replaceChildren();
      forms.replaceChildren();
      columns.hidden = true;
      return false;
    }
    const { task, children } = details;
    patch(
      top,
      heading(
        [`Task for ${task.targetAgent}`, taskBadge(task)],
        [h("span", { class: "mono" }, task.taskId), " ", copyButton("the task's id", task.taskId)],
        !isFinal(task.state) && button("Cancel task", cancel, "danger"),
      ),
    );
    if (task.state === "CANCELLED") cancelError = "";
    showCancelError();
    patch(question, questionPanel(details));
    const wanted = new Map();
    if (mayAnswer(details)) wanted.set(`answer ${task.updatedAt}`, () => answerForm(id, refresh));
    if (task.approval === "pending") wanted.set("approval", () => approvalForm(id, refresh));
    keepByKey(forms, wanted);
    patch(overview, task.state === "FAILED" && failure(task), waterfallPanel(details));
    patch(input, inputPanel(details));
    output.show(details);
    patch(outcome, resultPanel(details), callsPanel(details), logPanel(details));
    patch(side, aboutPanel(details), timelinePanel(details));
    const log = outcome.querySelector(".log");
    if (log) followEnd(log);
    return ![task, ...children].every(({ state }) => isFinal(state));
  });

  return h("div", { class: "stack" }, top, problem, cancelProblem, question, forms, overview, columns);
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
  if (task.result === undefined || task.state === "INPUT_REQUIRED") return undefined;
  return panel("Result", result(task.result, task));
}

/** @param {Details} details */
function questionPanel({ task }) {
  return (
    task.state === "INPUT_REQUIRED" && panel("Waiting for an answer to", result(task.result ?? "", task))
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
