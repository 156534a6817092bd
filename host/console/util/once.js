// Keeps one gesture from acting twice.

/**
 * Drops the second click of a double click, which may land on whatever the first has put there, and the
 * repeats of a held Enter.
 * A button with `data-repeats` is meant to be pressed in quick succession.
 */
export function ignoreRepeats() {
  const drop = (/** @type {Event} */ event) => {
    event.preventDefault();
    event.stopPropagation();
  };
  const guardClick = (/** @type {MouseEvent} */ event) => {
    const target = event.target instanceof Element && event.target.closest("a, button:not([data-repeats])");
    if (event.detail > 1 && target) drop(event);
  };
  const guardKey = (/** @type {KeyboardEvent} */ event) => {
    if (event.repeat && event.key === "Enter" && !event.shiftKey) drop(event);
  };
  addEventListener("click", guardClick, { capture: true });
  addEventListener("keydown", guardKey, { capture: true });
}

/**
 * Ignores calls while an earlier one is under way.
 * @template {unknown[]} Arguments
 * @param {(...values: Arguments) => Promise<unknown>} action
 * @returns {(...values: Arguments) => Promise<void>}
 */
export function oneAtATime(action) {
  let busy = false;
  return async (...values) => {
    if (busy) return;
    busy = true;
    try {
      await action(...values);
    } finally {
      busy = false;
    }
  };
}
