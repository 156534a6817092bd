import { Refusal, request } from "../../gateway/api.js";
import { beforeReconnecting } from "../../gateway/rate.js";
import { readFrames } from "../../gateway/sse.js";
import { plural } from "../../util/format.js";
import { queryString } from "../../util/links.js";

/**
 * @typedef {{frame: string, arrivedAt: number}} Arrival An event, not yet parsed.
 * @typedef {{missing: string}} Gap Says which events are missing at this point.
 */

const MOST_WAITING = 200;
const MOST_TAKEN = 50;
const MOST_WAITING_CHARACTERS = 4_000_000;
/** The filters that match tasks' events, which are not stored and so can't be caught up on. */
const LIVE_ONLY = /^skep\.(tasks|\*|>)(\.|$)/;

/** Reads a filter's events, keeps the newest few, and resumes at its offset after a stop or disconnect. */
export class Tail {
  connected = false;
  refusal = "";
  received = 0;
  skipped = 0;
  gaps = 0;
  /** @type {(Arrival | Gap)[]} */
  #waiting = [];
  /** What was dropped from the front of `#waiting` since the last take. */
  #dropped = { events: 0, gaps: 0 };
  #hasConnected = false;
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

  /** The oldest entries that wait: no more than can be drawn at once. */
  take() {
    const entries = this.#waiting.splice(0, MOST_TAKEN);
    for (const entry of entries) this.#waitingCharacters -= sizeOf(entry);
    const { events, gaps } = this.#dropped;
    this.#dropped = { events: 0, gaps: 0 };
    if (events + gaps === 0) return entries;
    return [{ missing: `${plural(events, "event")}${gaps > 0 ? " or more" : ""} skipped here.` }, ...entries];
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
      let wasOpened = false;
      try {
        const response = await request(`a2a/events${queryString({ topic: this.filter, from: this.#from })}`, {
          signal,
        });
        if (this.#from === "now") this.#from = response.headers.get("skep-offset") ?? "now";
        if (this.#hasConnected && LIVE_ONLY.test(this.filter)) {
          this.#addGap("The tail was disconnected here. Tasks' events of that time are not stored.");
        }
        wasOpened = true;
        this.#hasConnected = true;
        this.connected = true;
        await readFrames(response, (frame) => this.#keep(frame));
      } catch (error) {
        if (error instanceof Refusal && error.status < 429) {
          this.refusal = error.message;
          return;
        }
      }
      if (!signal.aborted) this.connected = false;
      await beforeReconnecting(wasOpened, signal);
    }
  }

  /** @param {string} frame */
  #keep(frame) {
    const [, offset] = /^id: ?(\d+)$/m.exec(frame) ?? [];
    if (offset) this.#from = offset;
    if (/^event: ?gap$/m.test(frame)) {
      this.#addGap("Events may be missing here. The gateway no longer had them.");
      return;
    }
    this.received += 1;
    this.#add({ frame, arrivedAt: Date.now() });
  }

  /** @param {string} missing */
  #addGap(missing) {
    this.gaps += 1;
    this.#add({ missing });
  }

  /** @param {Arrival | Gap} entry */
  #add(entry) {
    while (this.#waiting.length >= MOST_WAITING || this.#waitingCharacters > MOST_WAITING_CHARACTERS) {
      const [oldest] = this.#waiting.splice(0, 1);
      this.#waitingCharacters -= sizeOf(oldest);
      if ("frame" in oldest) {
        this.#dropped.events += 1;
        this.skipped += 1;
      } else {
        this.#dropped.gaps += 1;
      }
    }
    this.#waiting.push(entry);
    this.#waitingCharacters += sizeOf(entry);
  }
}

/** @param {Arrival | Gap} entry */
const sizeOf = (entry) => ("frame" in entry ? entry.frame.length : 0);
