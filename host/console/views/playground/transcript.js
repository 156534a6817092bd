import { h } from "../../util/dom.js";
import { clip } from "../../util/format.js";
import { indent, isObject, parseExactly } from "../../util/json.js";
import { href } from "../../util/links.js";
import { patch } from "../../util/patch.js";
import { followEnd } from "../../util/scroll.js";
import { badge, empty, hint, taskBadge } from "../../widgets/basics.js";
import { content, result, textBlock } from "../../widgets/text.js";
import { failure } from "../task/failure.js";

/** @import { Conversation } from "./conversation.js" */
/** @import { Message, Turn } from "./turn.js" */

const MOST_LISTED = 12;

/** @param {Conversation} conversation */
export function transcript(conversation) {
  const element = h("div", { class: "transcript", role: "log", "aria-label": "Conversation", tabindex: 0 });
  /** @type {Map<Turn, HTMLElement>} */
  const shown = new Map();
  /** @type {Turn | undefined} */
  let newest;
  let wasRunning = false;
  // The composer takes its height from the transcript, and a form is taller than an answer's box.
  new ResizeObserver(() => followEnd(element)).observe(element);

  function draw() {
    const { turns, agent } = conversation;
    if (shown.size === 0) patch(element, turns.length === 0 && empty(`Send ${agent} a message.`));
    for (const [turn, item] of shown) {
      if (turns.includes(turn)) continue;
      item.remove();
      shown.delete(turn);
    }
    for (const turn of turns) {
      // Only the last turn changes, and the question that it answers.
      if (shown.has(turn) && !turns.slice(-2).includes(turn)) continue;
      const item = shown.get(turn) ?? element.appendChild(h("div", { class: "turn" }));
      shown.set(turn, item);
      item.ariaBusy = String(turn.running);
      patch(item, turn.message && sent(turn.message), reply(turn));
    }
    const isNew = newest !== turns.at(-1);
    const isAtEnd = followEnd(element, isNew);
    // On a small screen, the page itself may be scrolled past the transcript.
    if (isAtEnd && wasRunning !== conversation.running) element.scrollIntoView({ block: "nearest" });
    newest = turns.at(-1);
    wasRunning = conversation.running;
  }

  return { element, draw };
}

/** @param {Message} message */
function sent({ json, skill }) {
  return h("div", { class: "sent" }, skill && h("small", {}, clip(skill, 120)), messageBlock(json));
}

/**
 * Simple arguments read better as a list than as JSON.
 * @param {string} json
 */
function messageBlock(json) {
  const message = parseExactly(json);
  if (typeof message === "string") return textBlock(message);
  const members = isObject(message) ? Object.entries(message) : [];
  const simple = members.every(([, value]) => !isObject(value) && !Array.isArray(value));
  if (members.length === 0 || members.length > MOST_LISTED || !simple) return textBlock(indent(json), "code");
  const row = (/** @type {[string, unknown]} */ [name, value]) => [
    h("dt", {}, clip(name, 120)),
    h("dd", {}, textBlock(typeof value === "string" ? value : JSON.stringify(value))),
  ];
  return h("dl", {}, members.map(row));
}

/** @param {Turn} turn */
function reply(turn) {
  const { state, end, taskId } = turn;
  const streamed = turn.output && textBlock(turn.output, "prose", turn.outputLength);
  const asked = end?.state.toUpperCase() === "INPUT_REQUIRED";
  return h(
    "div",
    { class: "reply" },
    h(
      "ul",
      { class: "notes" },
      turn.notes.map((note) => h("li", {}, note)),
    ),
    h("div", { class: "output" }, state === "COMPLETED" && end ? result(end.data ?? "", end) : streamed),
    asked && h("div", { class: "question" }, content(end.data ?? "", end.parts)),
    state === "FAILED" && end && failure({ error: end.data, ...end }),
    turn.unsent &&
      h("div", { class: "unsent" }, hint("Your answer, which was not sent:"), textBlock(turn.unsent)),
    turn.problem && h("p", { class: "notice bad" }, clip(turn.problem, 2000)),
    h(
      "footer",
      {},
      turn.closed ? badge("idle", turn.closed) : state && taskBadge(turn),
      taskId && h("a", { href: href("tasks", taskId) }, "View task"),
    ),
  );
}
