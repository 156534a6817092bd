// What an unfinished task has sent so far, as it comes.

import { isFinal } from "../../gateway/states.js";
import { h, oncePerFrame } from "../../util/dom.js";
import { patch } from "../../util/patch.js";
import { followEnd } from "../../util/scroll.js";
import { hint, panel } from "../../widgets/basics.js";
import { textBlock } from "../../widgets/text.js";
import { followTurn } from "../playground/follow.js";
import { Turn } from "../playground/turn.js";

/** @import { Details } from "../../types.js" */

/**
 * @param {AbortSignal} signal
 * @param {() => void} onTurnEnd
 */
export function liveOutput(signal, onTurnEnd) {
  const element = h("div");
  let turn = new Turn();
  let following = new AbortController();
  let messagesSeen = -1;

  const draw = oncePerFrame(() => {
    const note = turn.running && turn.notes.at(-1);
    const content = [turn.output && textBlock(turn.output, "prose", turn.outputLength), note && hint(note)];
    patch(element, content.some(Boolean) && panel("Output so far", content));
    const text = element.querySelector("pre");
    if (text) followEnd(text);
  });

  /** @param {Details} details */
  async function show({ task, messages }) {
    // A stream ends with its turn, and each question or answer adds a message.
    if (!isFinal(task.state) && messages.length === messagesSeen) return;
    messagesSeen = messages.length;
    following.abort();
    following = new AbortController();
    turn = new Turn();
    turn.taskId = task.taskId;
    if (isFinal(task.state)) return element.replaceChildren();
    const either = AbortSignal.any([signal, following.signal]);
    await followTurn(turn, either, draw);
    if (!either.aborted && turn.state !== task.state) onTurnEnd();
  }

  return { element, show };
}
