import { messageOf, Refusal, request, taskPath, Unreachable } from "../../gateway/api.js";
import { beforeReconnecting } from "../../gateway/rate.js";
import { readFrames } from "../../gateway/sse.js";
import { clip } from "../../util/format.js";
import { whenVisible } from "../../util/wait.js";

/** @import { Turn } from "./turn.js" */

/**
 * Opens the task's stream until the turn is over. Each snapshot makes up for what was missed.
 * @param {Turn} turn
 * @param {AbortSignal} signal
 * @param {() => void} onChange
 */
export async function followTurn(turn, signal, onChange) {
  while (turn.running && (await whenVisible(signal))) {
    // A browser has few connections for all of a site's tabs, so a hidden one gives its own back.
    const hangUp = new AbortController();
    document.addEventListener("visibilitychange", () => hangUp.abort(), { signal: hangUp.signal });
    const either = AbortSignal.any([signal, hangUp.signal]);
    let wasOpened = false;
    try {
      const response = await request(`${taskPath(turn.taskId)}/stream`, { signal: either });
      wasOpened = true;
      await readFrames(response, (frame) => {
        turn.take(frame);
        onChange();
      });
    } catch (error) {
      const passing = error instanceof Unreachable || (error instanceof Refusal && error.status >= 429);
      if (!passing && !either.aborted) turn.giveUp(clip(messageOf(error), 500));
    }
    onChange();
    if (turn.running) await beforeReconnecting(wasOpened, either);
    hangUp.abort();
  }
}
