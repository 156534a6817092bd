import { isFinal } from "../../gateway/states.js";
import { clip } from "../../util/format.js";
import { MOST_CHARACTERS } from "../../widgets/text.js";

/** @import { Frame } from "../../types.js" */
/** @typedef {{json: string, skill?: string}} Message It stays JSON text, so that no number is rounded. */

const MOST_NOTES = 3;

/** One message, and what the task's stream has said since. */
export class Turn {
  taskId = "";
  /** The task's, or "" once there is no knowing it. */
  state = "SUBMITTED";
  running = true;
  answered = false;
  /** The start of the streamed output, and the length of all of it. */
  output = "";
  outputLength = 0;
  /** @type {string[]} The latest status notes. */
  notes = [];
  /** @type {Frame | undefined} The result, the error or the question. */
  end;
  /** An error in reaching the task, as opposed to the task's own error. */
  problem = "";

  /** @param {Message} message */
  constructor(message) {
    this.message = message;
  }

  /** @param {Frame} frame */
  take(frame) {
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
