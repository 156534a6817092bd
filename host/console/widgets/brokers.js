// The sources and sinks that brokers have.

import { h } from "../util/dom.js";
import { clip, count } from "../util/format.js";
import { hint, panel } from "./basics.js";

/** @import { BrokerLink } from "../types.js" */

const COLUMNS = ["link", "status", "lag", "records", "errors"];

/**
 * Nothing for a gateway that has none.
 * @param {BrokerLink[]} links
 */
export function brokersPanel(links) {
  const titles = COLUMNS.map((title) => h("th", { scope: "col" }, title));
  const table = h(
    "table",
    { class: "totals" },
    h("thead", {}, h("tr", {}, titles)),
    h("tbody", {}, links.map(row)),
  );
  return links.length > 0 && panel("Brokers", table);
}

/** @param {BrokerLink} link */
function row({ broker, role, name, topic, status, reason, lag, records, errors }) {
  const cells = [
    status === "offline" ? h("span", { class: "problem" }, status) : status,
    lag === undefined ? "–" : count(lag),
    count(records),
    count(errors),
  ];
  const way = `${role} ${role === "source" ? "from" : "to"} ${topic} at ${broker}`;
  return h(
    "tr",
    { "data-key": `${role}:${name}` },
    h("td", {}, name, hint(way), reason && h("p", { class: "problem" }, clip(reason, 300))),
    cells.map((cell, index) => h("td", { "data-label": COLUMNS[index + 1] }, cell)),
  );
}
