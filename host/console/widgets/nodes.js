// The gateways of a cluster.

import { h } from "../util/dom.js";
import { count, moment } from "../util/format.js";
import { hint, panel } from "./basics.js";

/** @import { ClusterNode } from "../types.js" */

const COLUMNS = ["node", "status", "agents", "running", "waiting"];

/**
 * Nothing for a gateway that is on its own.
 * @param {ClusterNode[]} nodes
 */
export function nodesPanel(nodes) {
  const titles = COLUMNS.map((title) => h("th", { scope: "col" }, title));
  const table = h(
    "table",
    { class: "totals" },
    h("thead", {}, h("tr", {}, titles)),
    h("tbody", {}, nodes.map(row)),
  );
  const scope = hint("Tasks are the whole cluster's. Charts and totals are those of the node that answers.");
  return nodes.length > 0 && panel("Nodes", table, scope);
}

/** @param {ClusterNode} node */
function row(node) {
  const cells = [
    node.status === "up" ? node.status : h("span", { class: "problem" }, node.status),
    h("span", { title: node.agents.slice(0, 50).join(", ") }, count(node.agents.length)),
    count(node.running),
    count(node.waiting),
  ];
  return h(
    "tr",
    { "data-key": node.id },
    h(
      "td",
      {},
      node.name,
      node.self && " (this one)",
      hint(`skep ${node.version}, since `, moment(node.startedAt)),
    ),
    cells.map((cell, index) => h("td", { "data-label": COLUMNS[index + 1] }, cell)),
  );
}
