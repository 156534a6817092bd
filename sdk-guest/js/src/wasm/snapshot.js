// Every task starts from a copy of the memory as the build leaves it. This does, once, what each would
// otherwise have to do, and undoes what none should share.

/** @import * as Wire from "../wire.js" */

import { Agent } from "../agent.js";
import { toWire } from "../part.js";
import { Skill } from "../skill.js";
import { resetClock } from "../web/performance.js";
import { resetRandom } from "../web/random.js";

/** A task that allocates less than this neither grows the memory nor collects garbage. */
const HEADROOM = 512 << 10;

/** @type {unknown[]} */
const kept = [];

/** @param {(agent: Agent, task: Wire.Task) => Wire.Outcome} runTurn */
export function prepareSnapshot(runTurn) {
  rehearse(runTurn);
  resetRandom();
  resetClock();
  __cqjs.runGc();
  // The engine collects at the first object past its threshold, and then sets that by what is in use.
  kept.push([new ArrayBuffer(HEADROOM), {}].length);
}

/**
 * The engine creates built-in functions and object layouts on first use, and forgets a layout with its last
 * object. So run a stand-in agent, and keep what it made.
 * @param {(agent: Agent, task: Wire.Task) => Wire.Outcome} runTurn
 */
function rehearse(runTurn) {
  const input = { type: "object", properties: { text: { type: "string" } }, required: ["text"] };
  const skills = [
    new Skill(async (args, task) => kept.push(args, task, Promise.resolve()), { id: "a", input }),
  ];
  const agent = new Agent("", { skills, onMessage: (task) => (kept.push(task) ? task.parts : task.text) });
  for (const skill of ["a", null]) {
    for (const content of ["text", { text: "" }]) {
      const task = {
        id: "",
        contextId: "",
        method: "",
        skill,
        parts: toWire(content),
        history: [],
        extra: null,
      };
      kept.push(task, runTurn(agent, task));
    }
  }
}
