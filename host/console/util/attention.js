const POINTING_MS = 2500;

/**
 * Gives a test of whether the reader is busy with a list: aiming at it, tabbing through it, or selecting in it.
 * A list whose rows come and go must then stand still.
 * @param {HTMLElement} list
 */
export function attentionOn(list) {
  let pointedAt = -Infinity;
  list.addEventListener("pointermove", () => {
    pointedAt = performance.now();
  });
  list.addEventListener("pointerleave", () => {
    pointedAt = -Infinity;
  });
  return () => {
    const selection = getSelection();
    return (
      performance.now() - pointedAt < POINTING_MS ||
      list.querySelector(":focus-visible") !== null ||
      (selection !== null && !selection.isCollapsed && selection.containsNode(list, true))
    );
  };
}
