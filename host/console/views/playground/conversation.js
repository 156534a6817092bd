// The turns of a chat, and what is typed for the next.

import { getIfThere, messageOf, Refusal, request, taskPath } from "../../gateway/api.js";
import { readFrames } from "../../gateway/sse.js";
import { objectText } from "../../util/json.js";
import { poll } from "../../util/poll.js";
import { followTurn } from "./follow.js";
import { Turn } from "./turn.js";

/** @import { Task } from "../../types.js" */
/** @import { SavedDraft } from "./draft.js" */
/** @import { Message } from "./turn.js" */

const MOST_TURNS = 50;

export class Conversation {
  /** @type {Turn[]} */
  turns = [];
  /** @type {string | undefined} The skill last chosen, or "" for plain messages. */
  skill;
  /** @type {Map<string, SavedDraft>} By skill. */
  drafts = new Map();
  /** What is typed for the open question. */
  answer = "";
  // `randomUUID` is missing from pages on plain HTTP.
  contextId = `console-${crypto.getRandomValues(new BigUint64Array(1))[0].toString(16)}`;
  #watching = AbortSignal.abort();
  #changed = () => {};
  #recheck = () => {};

  /** @param {string} agent */
  constructor(agent) {
    this.agent = agent;
  }

  /** @param {ReturnType<Conversation["saved"]>} saved */
  static restored({ agent, turns, drafts, ...rest }) {
    return Object.assign(new Conversation(agent), rest, {
      turns: turns.map(Turn.restored),
      drafts: new Map(drafts),
    });
  }

  /** @param {number} mostTurns */
  saved(mostTurns) {
    const { agent, skill, contextId, answer } = this;
    const turns = this.turns.slice(Math.max(0, this.turns.length - mostTurns)).map((turn) => turn.saved());
    return { agent, skill, contextId, answer, turns, drafts: [...this.drafts] };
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
    // A question closes the stream, and an approval is not in it, so only asking tells of either.
    this.#recheck = poll({ signal, every: 2000 }, () =>
      this.asking ? this.#checkQuestion(signal) : this.#checkApproval(signal),
    );
    onChange();
  }

  /**
   * Starts a task, or answers the open question. Says whether the gateway took the message.
   * @param {Message} message
   */
  async send(message) {
    const question = this.asking ? this.turns.at(-1) : undefined;
    const turn = new Turn(message);
    this.#add(turn);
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
      if (question) Object.assign(question, { closed: "Answered", problem: "" });
      this.#readFirst(turn, response, hangUp);
      return true;
    } catch (error) {
      if (question) {
        this.turns.pop();
        question.problem = `Your answer was not taken: ${messageOf(error)}`;
        this.#recheck();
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
      if (!turn.running) this.#close(turn, "CANCELLED");
    } catch (error) {
      const ended = error instanceof Refusal && error.status === 404;
      if (!ended) turn.problem = `Not cancelled: ${messageOf(error)}`;
      else this.#recheck();
    }
    this.#changed();
  }

  /** @param {Turn} turn */
  #add(turn) {
    this.turns = [...this.turns.slice(1 - MOST_TURNS), turn];
    this.#changed();
  }

  /**
   * @param {Turn} question
   * @param {string} state
   */
  #close(question, state) {
    question.state = state;
    question.unsent ||= this.answer;
    this.answer = "";
  }

  /**
   * Finds out whether it is an approval that keeps the task from starting.
   * @param {AbortSignal} signal
   */
  async #checkApproval(signal) {
    const turn = this.turns.at(-1);
    if (!turn?.taskId || turn.state !== "SUBMITTED") return;
    /** @type {Task | undefined} */
    const task = await getIfThere(taskPath(turn.taskId), signal);
    if (task?.approval === turn.approval) return;
    turn.approval = task?.approval;
    this.#changed();
  }

  /**
   * Notices that the open question has expired, or was answered or cancelled elsewhere.
   * @param {AbortSignal} signal
   */
  async #checkQuestion(signal) {
    const question = this.turns.at(-1);
    if (!question) return;
    /** @type {Task | undefined} */
    const task = await getIfThere(taskPath(question.taskId), signal);
    const isSame = task?.state === "INPUT_REQUIRED" && (task.result ?? "") === question.end?.data;
    if (isSame || question !== this.turns.at(-1) || !this.asking) return;
    this.#close(question, task?.state === "CANCELLED" ? task.state : "");
    if (!task) {
      question.giveUp("The task is no longer kept.");
    } else if (task.state !== "CANCELLED") {
      question.closed = "Closed";
      const rest = new Turn();
      rest.taskId = task.taskId;
      this.#add(rest);
      this.#follow(rest);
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
      turn.take(frame);
      this.#changed();
      if (this.#watching.aborted) close();
      else this.#watching.addEventListener("abort", close, { signal: hangUp.signal });
    });
    const left = hangUp.signal.aborted;
    close();
    if (!turn.taskId) turn.giveUp("The connection broke. The task may have started all the same.");
    else if (!left) await this.#follow(turn);
    this.#changed();
  }

  /** @param {Turn} turn */
  #follow(turn) {
    return followTurn(turn, this.#watching, this.#changed);
  }
}
