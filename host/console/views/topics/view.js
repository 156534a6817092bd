// A live tail of the events on some topics.

import { me } from "../../gateway/session.js";
import { attentionOn } from "../../util/attention.js";
import { h, submitting } from "../../util/dom.js";
import { count, plural } from "../../util/format.js";
import { href, remember } from "../../util/links.js";
import { patch } from "../../util/patch.js";
import { badge, button, empty, field, heading, hint } from "../../widgets/basics.js";
import { eventRow } from "./row.js";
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
  const stored = h("input", { type: "checkbox", onchange: start });
  const pause = button("Pause", togglePause, "small");
  const status = h("div", { class: "actions" });
  const notice = h("div");
  const rows = h("ol", { class: "events" });
  const reading = attentionOn(rows);
  let paused = false;
  let tail = new Tail(first, "now");

  function start() {
    tail.stop();
    tail = new Tail(filter.value, stored.checked ? "earliest" : "now");
    paused = false;
    rows.replaceChildren();
    remember(href("topics", "", { filter: filter.value }));
    sync();
  }

  function togglePause() {
    paused = !paused;
    sync();
  }

  function sync() {
    if (paused || document.hidden) tail.stop();
    else tail.start();
    patch(pause, paused ? "Resume" : "Pause");
    draw();
  }

  function draw() {
    const held = tail.waiting > 0 && (reading() || rows.querySelector("[open]") !== null);
    if (!held) for (const frame of tail.take()) rows.prepend(eventRow(frame, !stored.checked));
    while (rows.childElementCount > MOST_ROWS) rows.lastElementChild?.remove();

    const { received, skipped, gaps, refusal, connected } = tail;
    const notes = [
      plural(received, "event"),
      skipped > 0 && `${count(skipped)} skipped to keep up`,
      gaps > 0 && `${plural(gaps, "gap")} in what the gateway sent`,
      held && "held still while you read",
    ];
    const state = paused ? "Paused" : refusal ? "Stopped" : connected ? "Live" : "Connecting";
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
