// The component's `handler` export.

/** @import * as Wire from "../wire.js" */

import { Agent } from "../agent.js";
import { cardToWire } from "../card.js";
import { isThenable, preview } from "../values.js";
import { runUntil } from "./loop.js";
import { prepareSnapshot } from "./snapshot.js";
import { turn } from "./turn.js";

/** @type {Wire.Outcome} */
const STUCK = { tag: "failed", val: "the agent awaited a promise that nothing will ever settle" };

/** @type {(agent: Agent, task: Wire.Task) => Wire.Outcome} */
function runTurn(agent, task) {
  turn.task = task;
  const handled = agent.handle(task);
  let outcome = STUCK;
  if (isThenable(handled)) handled.then((settled) => (outcome = settled));
  else outcome = handled;
  runUntil(() => outcome !== STUCK);
  turn.task = undefined;
  return outcome;
}

/**
 * Runs last in the build, just before the engine's memory is saved.
 * @param {unknown} agent
 */
export function exportAgent(agent) {
  if (!(agent instanceof Agent)) {
    throw new TypeError(
      `the default export must be an agent, not ${preview(agent)}: export default agent(…)`,
    );
  }
  runUntil(() => true);
  const card = cardToWire(agent.card);
  const handler = {
    card: () => card,
    /** @param {Wire.Task} task */
    handleTask(task) {
      const outcome = runTurn(agent, task);
      if (outcome.tag === "failed") throw outcome.val;
      return outcome;
    },
  };
  prepareSnapshot(runTurn);
  return handler;
}
