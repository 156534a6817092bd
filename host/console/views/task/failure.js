import { h } from "../../util/dom.js";
import { textBlock } from "../../widgets/text.js";

/** @import { Outcome } from "../../types.js" */

const MEANINGS = new Map([
  ["agent_error", "The agent returned an error"],
  ["rejected", "The agent declined the task, or its approval was denied"],
  ["trap", "The agent crashed"],
  ["memory_limit", "The agent ran out of memory"],
  ["cpu_limit", "The agent used up its CPU time"],
  ["output_limit", "The agent wrote more than it may"],
  ["deadline", "The task ran out of time"],
  ["interrupted", "The gateway, the agent or its worker went away"],
]);

/** @param {Outcome} outcome */
export function failure({ error = "", errorCode = "" }) {
  return h(
    "section",
    { class: "notice bad", "aria-label": "Why it failed", "data-key": "failure" },
    h("strong", {}, MEANINGS.get(errorCode) ?? "The task failed"),
    errorCode && [" ", h("code", {}, errorCode)],
    textBlock(error, "code"),
  );
}
