import { fieldsIn } from "../../gateway/sse.js";
import { isFinal } from "../../gateway/states.js";
import { clip } from "../../util/format.js";
import { parse } from "../../util/json.js";
import { MOST_CHARACTERS } from "../../widgets/text.js";

/** @import { Frame, Task } from "../../types.js" */
/** @typedef {{json: string, skill?: string}} Message It stays JSON text, so that no number is rounded. */

const MOST_NOTES = 3;
const LARGEST_SAVED_END = 200_000;

/** One message, and what the task's stream has said since. */
export class Turn {
  taskId = "";
  /** The task's, or "" once there is no knowing it. */
  state = "SUBMITTED";
  running = true;
  /** @type {Task["approval"]} */
  approval;
  /** What became of its question: "Answered" here, or "Closed" elsewhere. */
  closed = "";
  /** An answer that was still being typed when the question closed. */
  unsent = "";
  /** The start of the streamed output, and the length of all of it. */
  output = "";
  outputLength = 0;
  /** @type {string[]} The latest status notes. */
  notes = [];
  /** @type {Frame | undefined} The result, the error or the question. */
  end;
  /** An error in reaching the task, as opposed to the task's own error. */
  problem = "";

  /** @param {Message} [message] Absent if the turn was not begun here. */
  constructor(message) {
    this.message = message;
  }

  /** @param {Partial<Turn>} saved */
  static restored(saved) {
    const turn = Object.assign(new Turn(), saved);
    if (turn.running && !turn.taskId)
      turn.giveUp("The page was left too soon. The task may have started all the same.");
    return turn;
  }

  /** @returns {Partial<Turn>} */
  saved() {
    if (JSON.stringify(this.end ?? null).length <= LARGEST_SAVED_END) return this;
    return {
      ...this,
      end: undefined,
      problem: "This reply was too large to keep over a reload. The task has it.",
    };
  }

  /** @param {string} text A frame of the task's stream. */
  take(text) {
    const json = fieldsIn(text).data;
    if (!json) return;
    /** @type {Frame} */
    const frame = parse(json);
    const { kind, data = "" } = frame;
    this.taskId = frame.taskId;
    this.state = frame.state.toUpperCase();
    // The stream of a task that has ended is only a snapshot.
    if (kind === "end" || isFinal(this.state)) {
      this.end = frame;
      this.running = false;
    } else if (kind === "status") {
      if (data) this.notes = [...this.notes.slice(1 - MOST_NOTES), clip(data, 300)];
    } else {
      if (kind === "snapshot") [this.output, this.outputLength] = ["", 0];
      if (this.output.length <= MOST_CHARACTERS) this.output = clip(this.output + data, MOST_CHARACTERS);
      this.outputLength += data.length;
    }
  }

  /** @param {string} problem */
  giveUp(problem) {
    [this.problem, this.state, this.running] = [problem, "", false];
  }
}
