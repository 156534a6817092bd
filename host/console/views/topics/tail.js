import { Refusal, request } from "../../gateway/api.js";
import { readFrames } from "../../gateway/sse.js";
import { queryString } from "../../util/links.js";
import { sleep } from "../../util/poll.js";

const MOST_WAITING = 200;
const MOST_TAKEN = 50;
const MOST_WAITING_CHARACTERS = 4_000_000;
const RETRY_MS = 1000;

/** Reads a filter's events, keeps the newest few, and resumes at its offset after a stop or disconnect. */
export class Tail {
  connected = false;
  refusal = "";
  received = 0;
  skipped = 0;
  gaps = 0;
  /** @type {string[]} Frames, not yet parsed. */
  #waiting = [];
  #waitingCharacters = 0;
  #from;
  /** @type {AbortController | undefined} */
  #running;

  /**
   * @param {string} filter
   * @param {"now" | "earliest"} from
   */
  constructor(filter, from) {
    this.filter = filter;
    this.#from = /** @type {string} */ (from);
  }

  get waiting() {
    return this.#waiting.length;
  }

  /** The oldest frames that wait: no more than can be drawn at once. */
  take() {
    const frames = this.#waiting.splice(0, MOST_TAKEN);
    for (const frame of frames) this.#waitingCharacters -= frame.length;
    return frames;
  }

  start() {
    if (this.#running) return;
    this.#running = new AbortController();
    this.refusal = "";
    this.#read(this.#running.signal);
  }

  stop() {
    this.#running?.abort();
    this.#running = undefined;
    this.connected = false;
  }

  /** @param {AbortSignal} signal */
  async #read(signal) {
    while (!signal.aborted) {
      try {
        const response = await request(`a2a/events${queryString({ topic: this.filter, from: this.#from })}`, {
          signal,
        });
        if (this.#from === "now") this.#from = response.headers.get("skep-offset") ?? "now";
        this.connected = true;
        await readFrames(response, (frame) => this.#keep(frame));
      } catch (error) {
        if (error instanceof Refusal && error.status < 429) {
          this.refusal = error.message;
          return;
        }
      }
      if (!signal.aborted) this.connected = false;
      await sleep(RETRY_MS, signal);
    }
  }

  /** @param {string} frame */
  #keep(frame) {
    const [, offset] = /^id: ?(\d+)$/m.exec(frame) ?? [];
    if (offset) this.#from = offset;
    if (/^event: ?gap$/m.test(frame)) {
      this.gaps += 1;
      return;
    }
    this.received += 1;
    while (this.#waiting.length >= MOST_WAITING || this.#waitingCharacters > MOST_WAITING_CHARACTERS) {
      this.#waitingCharacters -= this.#waiting.shift()?.length ?? 0;
      this.skipped += 1;
    }
    this.#waiting.push(frame);
    this.#waitingCharacters += frame.length;
  }
}
