// A line chart. The SVG stretches and its labels are HTML, so it fits any width without being measured.

import { h, svg } from "../util/dom.js";
import { clock } from "../util/format.js";
import { patch } from "../util/patch.js";

/** @typedef {{name: string, colour: string, values: (number | null)[]}} Series A null is a gap. */

/**
 * @param {string} title
 * @param {string} unit
 * @param {(value: number) => string} format
 */
export function chart(title, unit, format) {
  /** @type {number[]} */
  let times = [];
  /** @type {Series[]} */
  let series = [];
  /** @type {number | undefined} The step that the reader points at. */
  let cursor;

  const caption = h("figcaption");
  const note = h("p", { class: "hint" });
  const legend = h("ul", { class: "legend" });
  const axis = h("div", { class: "axis" });
  const plot = h("div", {
    class: "plot",
    tabindex: 0,
    role: "img",
    "aria-label": `${title}. The arrow keys move through time.`,
    onpointermove: (/** @type {PointerEvent} */ event) => {
      const { left, width } = plot.getBoundingClientRect();
      pointAt(Math.round(((event.clientX - left) / width) * (times.length - 1)));
    },
    onkeydown: (/** @type {KeyboardEvent} */ event) => {
      const move = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
      if (move) pointAt((cursor ?? times.length - 1) + move);
    },
    onpointerleave: () => pointAt(undefined),
    onblur: () => pointAt(undefined),
  });

  /** @param {number | undefined} step */
  function pointAt(step) {
    cursor = step === undefined ? step : Math.min(Math.max(step, 0), times.length - 1);
    draw();
  }

  function draw() {
    if (times.length < 2) return;
    const top = roundUp(Math.max(0, ...series.flatMap(({ values }) => values.map((value) => value ?? 0))));
    const last = times.length - 1;
    const at = Math.min(cursor ?? last, last);
    patch(caption, h("h3", {}, title), h("span", {}, cursor === undefined ? unit : `at ${clock(times[at])}`));
    patch(
      plot,
      h("span", { class: "tick" }, format(top)),
      h("span", { class: "tick middle" }, format(top / 2)),
      svg(
        "svg",
        { viewBox: `0 0 ${last} 100`, preserveAspectRatio: "none" },
        svg("path", { class: "grid", d: `M0 0H${last}M0 50H${last}M0 100H${last}` }),
        // The first series is drawn last, on top.
        series
          .toReversed()
          .flatMap(({ colour, values }) => [
            svg("path", { class: `line ${colour}`, d: outline(values, top) }),
            svg("path", { class: `dots ${colour}`, d: outline(lonePoints(values), top) }),
          ]),
        cursor !== undefined && svg("path", { class: "cursor", d: `M${at} 0V100` }),
      ),
    );
    patch(axis, h("span", {}, clock(times[0])), h("span", {}, clock(times[last])));
    patch(
      legend,
      series.map(({ name, colour, values }) => {
        const value = values[at];
        return h(
          "li",
          { class: colour },
          h("span", {}, name),
          h("b", {}, value === null ? "–" : format(value)),
        );
      }),
    );
  }

  return {
    element: h("figure", { class: "chart", "aria-label": title }, caption, plot, axis, legend, note),
    /**
     * @param {number[]} newTimes
     * @param {Series[]} newSeries
     */
    show(newTimes, newSeries, remark = "") {
      patch(note, remark);
      [times, series] = [newTimes, newSeries];
      draw();
    },
  };
}

/**
 * @param {(number | null)[]} values
 * @param {number} top
 */
function outline(values, top) {
  const step = (/** @type {number | null} */ value, /** @type {number} */ x) => {
    if (value === null) return "";
    const point = `${x} ${(100 - (100 * value) / top).toFixed(1)}`;
    // `h0` with a round cap makes a dot of a lone point.
    return (values[x - 1] ?? null) === null ? `M${point}h0` : `L${point}`;
  };
  return values.map(step).join("");
}

/**
 * The values with a gap on each side. At a line's width they could hardly be seen.
 * @param {(number | null)[]} values
 */
const lonePoints = (values) =>
  values.map((value, x) => ((values[x - 1] ?? values[x + 1] ?? null) === null ? value : null));

/**
 * The next round number whose half is round too.
 * @param {number} value
 */
function roundUp(value) {
  if (value <= 0) return 1;
  const magnitude = 10 ** Math.floor(Math.log10(value));
  return magnitude * ([1, 2, 3, 4, 6, 8].find((digit) => digit * magnitude >= value) ?? 10);
}
