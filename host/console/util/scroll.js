// Keeps the end of a growing text in sight, unless the reader has scrolled back.

const NEAR_THE_END_PX = 40;

/** @type {WeakMap<Element, number>} Where each element was last put. */
const positions = new WeakMap();

/**
 * Call it after each change to the element's content or size. Says whether it is at its end.
 * @param {Element} element
 */
export function followEnd(element, force = false) {
  const { scrollTop, scrollHeight, clientHeight } = element;
  // Only the reader moves it up. Its distance from the end also grows when it does, or when its box shrinks.
  const position = Math.min(positions.get(element) ?? 0, scrollHeight - clientHeight);
  if (!force && scrollTop < position - NEAR_THE_END_PX) return false;
  element.scrollTop = scrollHeight;
  positions.set(element, element.scrollTop);
  return true;
}
