// The charts of throughput, latency and errors.

import { h } from "../util/dom.js";
import { compact, duration, moment } from "../util/format.js";
import { patch } from "../util/patch.js";
import { empty } from "./basics.js";
import { chart } from "./chart.js";

/** @import { AgentStats, Point, Stats } from "../types.js" */

/** @import { Series } from "./chart.js" */
/** @typedef {(point: Point | undefined) => number | null} Reading */

const MOST_LINES = 5;
const COLOURS = Array.from({ length: 8 }, (_, index) => `series-${index}`);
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
    const agents = stats.agents.filter((agent) => agent.points.length > 0);
    charts.hidden = agents.length === 0;
    patch(note, charts.hidden && empty(whyEmpty(stats)));
    if (charts.hidden) return;

    const times = steps(stats, agents);
    /** @type {(agent: AgentStats, read: Reading) => (number | null)[]} */
    const values = ({ points }, read) => {
      const byStep = new Map(
        points.map((point) => [Math.round((point.time - times[0]) / stats.step), point]),
      );
      // What happened before the node started is unknown, which is not the same as nothing.
      return times.map((time, step) =>
        byStep.has(step) || time > stats.since ? read(byStep.get(step)) : null,
      );
    };
    const perSecond = (number = 0) => (number * 1000) / stats.step;
    /** @type {Record<"ended" | "failed" | "p50" | "p99", Reading>} */
    const read = {
      ended: (point) => perSecond(point?.tasks),
      failed: (point) => perSecond(point?.failed),
      p50: (point) => point?.p50 ?? null,
      p99: (point) => point?.p99 ?? null,
    };

    if (mode === "one agent") {
      /** @type {(name: string, colour: string, read: Reading) => Series} */
      const line = (name, colour, read) => ({ name, colour, values: values(agents[0], read) });
      throughput.show(times, [line("ended", COLOURS[0], read.ended)]);
      latency.show(times, [
        line("median", COLOURS[0], read.p50),
        line("99th percentile", COLOURS[1], read.p99),
      ]);
      errors.show(times, [line("failed", "bad", read.failed)]);
      return;
    }

    /** @type {Map<string, string>} */
    const colours = new Map();
    /** @type {(target: typeof errors, candidates: AgentStats[], read: Reading, which: string) => void} */
    const showTop = (target, candidates, read, which) => {
      // In order of name, so that an agent keeps its colour when its rank changes.
      const top = candidates.slice(0, MOST_LINES).sort((a, b) => a.name.localeCompare(b.name));
      const chosen = coloursFor(
        top.map((agent) => agent.name),
        colours,
      );
      const lines = top.map((agent, index) => ({
        name: agent.name,
        colour: chosen[index],
        values: values(agent, read),
      }));
      const remark = candidates.length > top.length ? `Only the ${MOST_LINES} ${which}.` : "";
      target.show(times, lines, top.length > 0 ? remark : "No failures in this span.");
    };
    const failing = agents.filter((agent) => total(agent, "failed") > 0);
    showTop(
      throughput,
      ranked(agents, (agent) => total(agent, "tasks")),
      read.ended,
      "busiest",
    );
    showTop(latency, ranked(agents, slowest), read.p99, "slowest");
    showTop(
      errors,
      ranked(failing, (agent) => total(agent, "failed")),
      read.failed,
      "that failed most",
    );
  }

  return { element: h("div", {}, note, charts), show };
}

/** @param {Stats} stats */
function whyEmpty({ enabled, now, since, window }) {
  if (!enabled) return "There are no charts, because skep.toml has metrics = false.";
  if (since <= now - window) return `This node has counted no task in the last ${duration(window)}.`;
  return `Nothing to chart yet. The charts begin at ${moment(since)}, when this node started.`;
}

/** @type {(agent: AgentStats, field: "tasks" | "failed") => number} */
const total = ({ points }, field) => points.reduce((sum, point) => sum + point[field], 0);

/** @param {AgentStats} agent */
const slowest = ({ points }) => Math.max(...points.map((point) => point.p99 ?? 0));

/** @type {(agents: AgentStats[], score: (agent: AgentStats) => number) => AgentStats[]} */
const ranked = (agents, score) => agents.toSorted((a, b) => score(b) - score(a));

/**
 * Distinct colours for one chart. As far as they go round, an agent has the same one in every chart.
 * @param {string[]} names
 * @param {Map<string, string>} earlier What the charts before this one gave out. It is added to.
 */
function coloursFor(names, earlier) {
  const kept = names.map((name) => earlier.get(name));
  /** @type {string[]} */
  const chosen = [];
  for (const [index, name] of names.entries()) {
    const free = COLOURS.filter((colour) => !kept.includes(colour) && !chosen.includes(colour));
    const unused = free.find((colour) => ![...earlier.values()].includes(colour));
    const own = kept[index];
    chosen.push(own && !chosen.includes(own) ? own : (unused ?? free[0]));
    earlier.set(name, own ?? chosen[index]);
  }
  return chosen;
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
