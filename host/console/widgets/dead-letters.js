// The subscribers that have dead letters, and the button that resends them.

import { messageOf, request } from "../gateway/api.js";
import { me } from "../gateway/session.js";
import { h } from "../util/dom.js";
import { clip, count, moment, plural } from "../util/format.js";
import { href } from "../util/links.js";
import { oneAtATime } from "../util/once.js";
import { patch } from "../util/patch.js";
import { button, hint, panel } from "./basics.js";

/** @import { DeadLetters } from "../types.js" */

const MOST_ROWS = 50;

/** @param {() => void} onResent */
export function deadLettersPanel(onResent) {
  const element = h("div");
  /** @type {DeadLetters[]} */
  let subscribers = [];
  /** @type {{text: string, failed?: boolean} | undefined} */
  let outcome;

  const resend = oneAtATime(async (/** @type {string} */ name) => {
    try {
      const response = await request(`a2a/dead-letters/${encodeURIComponent(name)}/redeliver`, {
        method: "POST",
      });
      const { redelivered } = await response.json();
      outcome = { text: `Resent ${plural(redelivered, "event")} to ${name} at ${moment(Date.now())}.` };
    } catch (error) {
      outcome = { text: `Resending to ${name} failed: ${messageOf(error)}`, failed: true };
    }
    draw();
    onResent();
  });

  /** @param {DeadLetters} letters */
  function row({ name, count, reason, time }) {
    const topic = `skep.dead.${name}`;
    // Only an admin may read the gateway's topics.
    const link = me().role === "admin" && [
      " · ",
      h("a", { href: href("topics", "", { filter: topic, from: "earliest" }) }, topic),
    ];
    return h(
      "li",
      { "data-key": name },
      h(
        "div",
        {},
        h("strong", {}, name),
        hint(`${plural(count, "event")}, the latest at ${moment(time)}`, link),
        h("p", { class: "problem" }, clip(reason ?? "", 300)),
      ),
      button("Resend", () => resend(name), "small"),
    );
  }

  function draw() {
    const content = [
      h("ul", { class: "rows" }, subscribers.slice(0, MOST_ROWS).map(row)),
      subscribers.length > MOST_ROWS &&
        hint(`Showing ${MOST_ROWS} of ${count(subscribers.length)} subscribers.`),
      outcome && h("p", { class: outcome.failed ? "notice bad" : "hint", role: "status" }, outcome.text),
    ];
    patch(element, (subscribers.length > 0 || outcome) && panel("Dead letters", content));
  }

  return {
    element,
    /** @param {DeadLetters[]} current */
    show(current) {
      subscribers = current;
      draw();
    },
  };
}
