// The turns of a chat. They outlive the view, so that one can look at a task and come back.

import { messageOf, Refusal, request, taskPath, Unreachable } from "../../gateway/api.js";
import { fieldsIn, readFrames } from "../../gateway/sse.js";
import { clip } from "../../util/format.js";
import { objectText, parse } from "../../util/json.js";
import { sleep } from "../../util/poll.js";
import { Turn } from "./turn.js";

/** @import { Frame } from "../../types.js" */
/** @import { Message } from "./turn.js" */

const MOST_CONVERSATIONS = 10;
const MOST_TURNS = 50;
const RETRY_MS = 1000;

/** @type {Map<string, Conversation>} The most recently opened is last. */
const conversations = new Map();

export const lastAgent = () => [...conversations.keys()].at(-1) ?? "";
export const forgetConversations = () => conversations.clear();

/** @param {string} agent */
export const forgetConversation = (agent) => conversations.delete(agent);

/** @param {string} agent */
export function conversationWith(agent) {
  const conversation = conversations.get(agent) ?? new Conversation(agent);
  conversations.delete(agent);
  conversations.set(agent, conversation);
  if (conversations.size > MOST_CONVERSATIONS) conversations.delete([...conversations.keys()][0]);
  return conversation;
}

export class Conversation {
  /** @type {Turn[]} */
  turns = [];
  /** @type {string | undefined} The skill last chosen, or "" for plain messages. */
  skill;
  // `randomUUID` is missing from pages on plain HTTP.
  contextId = `console-${crypto.getRandomValues(new BigUint64Array(1))[0].toString(16)}`;
  #watching = AbortSignal.abort();
  #changed = () => {};

  /** @param {string} agent */
  constructor(agent) {
    this.agent = agent;
  }

  get running() {
    return this.turns.at(-1)?.running ?? false;
  }

  get asking() {
    return this.turns.at(-1)?.state === "INPUT_REQUIRED";
  }

  /**
   * A stream is open only while someone watches, since a browser has few connections to spend.
   * @param {AbortSignal} signal
   * @param {() => void} onChange
   */
  watch(signal, onChange) {
    [this.#watching, this.#changed] = [signal, onChange];
    const turn = this.turns.at(-1);
    if (turn?.taskId) this.#follow(turn);
    onChange();
  }

  /**
   * Starts a task, or answers the open question. Says whether the gateway took the message.
   * @param {Message} message
   */
  async send(message) {
    const question = this.asking ? this.turns.at(-1) : undefined;
    const turn = new Turn(message);
    this.turns = [...this.turns.slice(1 - MOST_TURNS), turn];
    this.#changed();
    const address = question
      ? { taskId: question.taskId }
      : { targetAgent: this.agent, skill: message.skill, contextId: this.contextId };
    const body = objectText([
      ...Object.entries(address).map(
        ([name, value]) => /** @type {[string, string]} */ ([name, JSON.stringify(value)]),
      ),
      ["message", message.json],
    ]);

    const hangUp = new AbortController();
    try {
      const response = await request("a2a/tasks?mode=stream", {
        method: "POST",
        body,
        signal: hangUp.signal,
      });
      if (question) question.answered = true;
      this.#readFirst(turn, response, hangUp);
      return true;
    } catch (error) {
      // A question stays open if its answer was refused for any reason but that the task has moved on.
      if (question && !(error instanceof Refusal && [404, 409].includes(error.status))) {
        this.turns.pop();
        question.problem = messageOf(error);
      } else {
        turn.giveUp(messageOf(error));
      }
      this.#changed();
      return false;
    }
  }

  async cancel() {
    const turn = this.turns.at(-1);
    if (!turn?.taskId) return;
    try {
      await request(taskPath(turn.taskId), { method: "DELETE" });
      // A running turn hears it from its stream, after the last of its output.
      if (!turn.running) turn.state = "CANCELLED";
    } catch (error) {
      const ended = error instanceof Refusal && error.status === 404;
      if (!ended) turn.problem = `Not cancelled: ${messageOf(error)}`;
      else if (!turn.running) turn.giveUp("The task had already ended.");
    }
    this.#changed();
  }

  /**
   * Reads the stream that a send opened. It is the only source of the task's id, so it isn't closed before that.
   * @param {Turn} turn
   * @param {Response} response
   * @param {AbortController} hangUp
   */
  async #readFirst(turn, response, hangUp) {
    const close = () => hangUp.abort();
    await readFrames(response, (frame) => {
      this.#take(turn, frame);
      if (this.#watching.aborted) close();
      else this.#watching.addEventListener("abort", close, { signal: hangUp.signal });
    });
    const left = hangUp.signal.aborted;
    close();
    if (!turn.taskId) turn.giveUp("The connection broke. The task may have started all the same.");
    else if (!left) await this.#follow(turn);
    this.#changed();
  }

  /**
   * Opens the task's stream until the turn is over. Each snapshot makes up for what was missed.
   * @param {Turn} turn
   */
  async #follow(turn) {
    const signal = this.#watching;
    while (turn.running && !signal.aborted) {
      try {
        const response = await request(`${taskPath(turn.taskId)}/stream`, { signal });
        await readFrames(response, (frame) => this.#take(turn, frame));
      } catch (error) {
        const passing = error instanceof Unreachable || (error instanceof Refusal && error.status >= 429);
        if (!passing && !signal.aborted) turn.giveUp(clip(messageOf(error), 500));
      }
      this.#changed();
      if (turn.running) await sleep(RETRY_MS, signal);
    }
  }

  /**
   * @param {Turn} turn
   * @param {string} frame
   */
  #take(turn, frame) {
    const { data } = fieldsIn(frame);
    if (data) turn.take(/** @type {Frame} */ (parse(data)));
    this.#changed();
  }
}
