// A live tail of the events on some topics.

import { isReachable } from "../../gateway/api.js";
import { me } from "../../gateway/session.js";
import { attentionOn } from "../../util/attention.js";
import { h, submitting } from "../../util/dom.js";
import { count, plural } from "../../util/format.js";
import { href, remember } from "../../util/links.js";
import { patch } from "../../util/patch.js";
import { badge, button, empty, field, heading, hint } from "../../widgets/basics.js";
import { eventRow, gapRow } from "./row.js";
import { Tail } from "./tail.js";

/** @import { View } from "../../types.js" */

const MOST_ROWS = 200;
const DRAW_EVERY_MS = 250;
const SUMMARY = "Events that agents and callers publish, as they come.";
const ADMIN_PRESETS = [
  [">", "All published"],
  ["skep.tasks.>", "Tasks"],
  ["skep.agents.>", "Agent changes"],
  ["skep.dead.>", "Dead letters"],
];

/** @type {View} */
export function topicsView({ query, signal }) {
  const { role, subscribe } = me();
  const presets = role === "admin" ? ADMIN_PRESETS : subscribe.slice(0, 12).map((filter) => [filter, filter]);
  if (presets.length === 0) {
    const why = empty(
      "Your key may read no topics. That takes a filter under ",
      h("code", {}, "subscribe"),
      ".",
    );
    return h("div", { class: "stack" }, heading("Topics", SUMMARY), why);
  }

  const first = query.get("filter") ?? presets[0][0];
  const filter = h("input", {
    class: "mono",
    required: true,
    value: first,
    spellcheck: "false",
    autocapitalize: "off",
  });
  const stored = h("input", { type: "checkbox", checked: query.get("from") === "earliest", onchange: start });
  const pause = button("Pause", togglePause, "small");
  const status = h("div", { class: "actions" });
  const notice = h("div");
  const rows = h("ol", { class: "events" });
  const reading = attentionOn(rows);
  let paused = false;
  const from = () => (stored.checked ? "earliest" : "now");
  let tail = new Tail(first, from());

  function start() {
    tail.stop();
    tail = new Tail(filter.value, from());
    paused = false;
    rows.replaceChildren();
    remember(href("topics", "", { filter: filter.value, from: stored.checked ? "earliest" : "" }));
    sync();
  }

  function togglePause() {
    paused = !paused;
    sync();
  }

  function sync() {
    // A paused tail reads on, since not every topic can be caught up on.
    if (document.hidden) tail.stop();
    else tail.start();
    patch(pause, paused ? "Resume" : "Pause");
    draw();
  }

  function draw() {
    const held = tail.waiting > 0 && (reading() || rows.querySelector("[open]") !== null);
    const entries = held || paused ? [] : tail.take();
    for (const entry of entries) rows.prepend("frame" in entry ? eventRow(entry) : gapRow(entry));
    trim(rows);

    const { received, skipped, gaps, refusal, connected } = tail;
    const notes = [
      plural(received, "event"),
      skipped > 0 && `${count(skipped)} skipped to keep up`,
      gaps > 0 && plural(gaps, "gap"),
      paused && tail.waiting > 0 && `${count(tail.waiting)} waiting`,
      held && !paused && "held still while you read",
    ];
    const state = paused
      ? "Paused"
      : refusal
        ? "Stopped"
        : connected && isReachable()
          ? "Live"
          : "Connecting";
    patch(status, badge(state === "Live" ? "good" : "idle", state), hint(notes.filter(Boolean).join(" · ")));
    if (refusal) patch(notice, h("p", { class: "notice bad", role: "alert" }, refusal));
    else patch(notice, !rows.hasChildNodes() && empty("Waiting for events on ", h("code", {}, tail.filter)));
  }

  const timer = setInterval(() => document.hidden || draw(), DRAW_EVERY_MS);
  document.addEventListener("visibilitychange", sync, { signal });
  signal.addEventListener("abort", () => {
    clearInterval(timer);
    tail.stop();
  });
  sync();

  const preset = (/** @type {string[]} */ [value, label]) => {
    const choose = () => {
      filter.value = value;
      start();
    };
    return button(label, choose, "small");
  };
  return h(
    "div",
    { class: "stack" },
    heading("Topics", `${SUMMARY} In a filter, * is one level and a final > is the rest.`),
    h(
      "form",
      { class: "toolbar wide", onsubmit: submitting(start) },
      field("Filter", filter),
      h("button", { type: "submit", class: "primary" }, "Follow"),
    ),
    h(
      "div",
      { class: "actions" },
      presets.map(preset),
      h("label", { class: "check" }, stored, "Include stored events"),
    ),
    h("section", { class: "panel", "aria-label": "Events" }, h("header", {}, status, pause), notice, rows),
  );
}

/**
 * A gap just before the oldest row stays, or a full backlog would push out its own warning.
 * @param {HTMLElement} rows
 */
function trim(rows) {
  const most = rows.children[MOST_ROWS]?.matches(".gap") ? MOST_ROWS + 1 : MOST_ROWS;
  while (rows.childElementCount > most) rows.lastElementChild?.remove();
}
