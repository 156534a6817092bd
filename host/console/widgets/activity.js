// The charts of throughput, latency and errors.

import { h } from "../util/dom.js";
import { compact, duration } from "../util/format.js";
import { patch } from "../util/patch.js";
import { empty } from "./basics.js";
import { chart } from "./chart.js";

/** @import { AgentStats, Point, Stats } from "../types.js" */

const MOST_LINES = 5;
const SPANS_MS = [60_000, 120_000, 300_000];

/** @param {"by agent" | "one agent"} mode */
export function activity(mode) {
  const throughput = chart("Throughput", "tasks a second", compact);
  const latency = chart("Latency", mode === "by agent" ? "99th percentile" : "submitted to ended", duration);
  const errors = chart("Errors", "failures a second", compact);
  const charts = h(
    "div",
    { class: "charts", hidden: true },
    throughput.element,
    latency.element,
    errors.element,
  );
  const note = h("div");

  /** @param {Stats} stats */
  function show(stats) {
    const agents = busiest(stats.agents);
    charts.hidden = agents.length === 0;
    const why = stats.enabled
      ? `No task has ended in the last ${duration(stats.window)}.`
      : "There are no charts, because skep.toml has metrics = false.";
    patch(note, charts.hidden && empty(why));
    if (charts.hidden) return;

    const times = steps(stats, agents);
    const lines = agents.map(({ name, points }, index) => {
      const byStep = new Map(
        points.map((point) => [Math.round((point.time - times[0]) / stats.step), point]),
      );
      return { name, colour: `series-${index}`, points: times.map((_, step) => byStep.get(step)) };
    });
    /** @param {(point: Point | undefined) => number | null} read */
    const each = (read) =>
      lines.map(({ name, colour, points }) => ({ name, colour, values: points.map(read) }));
    const perSecond = (number = 0) => (number * 1000) / stats.step;
    const ended = each((point) => perSecond(point?.tasks));
    const failed = each((point) => perSecond(point?.failed));
    const p99 = each((point) => point?.p99 ?? null);

    if (mode === "by agent") {
      throughput.show(times, ended);
      latency.show(times, p99);
      errors.show(times, failed);
    } else {
      const [p50] = each((point) => point?.p50 ?? null);
      throughput.show(times, [{ ...ended[0], name: "ended" }]);
      latency.show(times, [
        { ...p50, name: "median" },
        { ...p99[0], name: "99th percentile", colour: "series-1" },
      ]);
      errors.show(times, [{ ...failed[0], name: "failed", colour: "bad" }]);
    }
  }

  return { element: h("div", {}, note, charts), show };
}

/**
 * In order of name, so that an agent keeps its colour when its rank changes.
 * @param {AgentStats[]} agents
 */
function busiest(agents) {
  const load = (/** @type {AgentStats} */ agent) => agent.points.reduce((sum, point) => sum + point.tasks, 0);
  return agents
    .filter((agent) => agent.points.length > 0)
    .sort((a, b) => load(b) - load(a))
    .slice(0, MOST_LINES)
    .sort((a, b) => a.name.localeCompare(b.name));
}

/**
 * The ends of the steps to draw: the shortest span that holds every point.
 * @param {Stats} stats
 * @param {AgentStats[]} agents
 */
function steps({ now, step, window }, agents) {
  const times = agents.flatMap((agent) => agent.points.map((point) => point.time));
  const newest = Math.max(...times);
  const end = newest + Math.max(0, Math.floor((now - newest) / step)) * step;
  const span = SPANS_MS.find((span) => span >= end - Math.min(...times)) ?? window;
  return Array.from({ length: Math.round(span / step) + 1 }, (_, index) => end - span + index * step);
}
