// Removing an agent, and erasing what it leaves. Each asks first, and says whether it went ahead.

import { agentPath, request } from "../../gateway/api.js";
import { h } from "../../util/dom.js";
import { confirmed } from "../../widgets/confirm.js";

/** @param {string} name */
export async function removeAgent(name) {
  const purge = h("input", { type: "checkbox" });
  const consequence = [
    h("p", {}, "Its .wasm file is deleted. Running tasks finish, and queued ones fail."),
    h("label", { class: "check" }, purge, "Also erase its state and versions, for good"),
  ];
  if (!(await confirmed(`Remove ${name}?`, consequence, "Remove"))) return false;
  await request(`${agentPath(name)}/wasm${purge.checked ? "?purge=true" : ""}`, { method: "DELETE" });
  return true;
}

/** @param {string} name Of an agent that has been removed. */
export async function purgeAgent(name) {
  if (!(await confirmed(`Erase ${name}?`, "Its state and versions are erased for good.", "Erase")))
    return false;
  await request(`${agentPath(name)}/wasm?purge=true`, { method: "DELETE" });
  return true;
}
