// Shows the view that the address names: #/SECTION[/ITEM][?QUERY].

import { byId } from "./util/dom.js";
import { agentView } from "./views/agent/view.js";
import { agentsView } from "./views/agents.js";
import { overviewView } from "./views/overview.js";
import { playgroundView } from "./views/playground/view.js";
import { taskView } from "./views/task/view.js";
import { tasksView } from "./views/tasks.js";
import { topicsView } from "./views/topics/view.js";
import { waitingView } from "./views/waiting.js";

/** @import { View } from "./types.js" */

/** @type {Map<string, {title: string, list: View, item?: View}>} */
const SECTIONS = new Map([
  ["agents", { title: "Agents", list: agentsView, item: agentView }],
  ["playground", { title: "Playground", list: playgroundView }],
  ["tasks", { title: "Tasks", list: tasksView, item: taskView }],
  ["topics", { title: "Topics", list: topicsView }],
  ["waiting", { title: "Waiting", list: waitingView }],
]);

let current = new AbortController();

export function closeView() {
  current.abort();
}

export function openView() {
  closeView();
  current = new AbortController();
  const [, name = "", encoded = "", query = ""] = /^#\/([^/?]*)\/?([^?]*)\??(.*)$/.exec(location.hash) ?? [];
  const section = SECTIONS.get(name);
  const item = section ? decode(encoded) : "";
  const view = (item && section?.item) || section?.list || overviewView;

  document.title = [item, section?.title, "skep"].filter(Boolean).join(" · ");
  for (const link of byId("nav").querySelectorAll("a")) {
    if (link.hash === `#/${section ? name : ""}`) link.setAttribute("aria-current", "page");
    else link.removeAttribute("aria-current");
  }
  byId("view").replaceChildren(view({ item, query: new URLSearchParams(query), signal: current.signal }));
}

/** @param {string} text */
function decode(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}
