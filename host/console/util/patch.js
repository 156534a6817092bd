// Updates the page in place, so that a refresh keeps focus, selection, scroll and open sections.

import { toNodes } from "./dom.js";

/** @import { Child } from "./dom.js" */

/**
 * Makes `parent` look as if it held `children`. Elements are matched by `data-key`, or else by their order
 * among their like. Of the handlers, only `onclick` is carried over to a match.
 * @param {Element} parent
 * @param {Child[]} children
 */
export function patch(parent, ...children) {
  /** @type {Map<string, ChildNode[]>} */
  const spare = new Map();
  for (const node of parent.childNodes) {
    const alike = spare.get(identity(node));
    if (alike) alike.push(node);
    else spare.set(identity(node), [node]);
  }
  const wanted = toNodes(children).map((fresh) => {
    const old = spare.get(identity(fresh))?.shift();
    if (old) update(old, fresh);
    return old ?? fresh;
  });
  // Removing comes first, so that what stays needn't move. A move would drop its focus.
  for (const node of [...spare.values()].flat()) node.remove();
  let next = parent.firstChild;
  for (const node of wanted) {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}

/** @param {Node} node */
function identity(node) {
  return node instanceof Element ? `${node.tagName} ${node.getAttribute("data-key")}` : "text";
}

/**
 * @param {Node} old
 * @param {Node} fresh
 */
function update(old, fresh) {
  if (old instanceof Text && fresh instanceof Text) {
    if (!fresh.data.startsWith(old.data)) old.data = fresh.data;
    else if (fresh.length > old.length) old.appendData(fresh.data.slice(old.length));
  } else if (old instanceof HTMLElement || old instanceof SVGElement) {
    const model = /** @type {HTMLElement} */ (fresh);
    for (const name of old.getAttributeNames()) {
      // `open` and `data-flash` are the reader's doing, not the data's.
      if (!model.hasAttribute(name) && name !== "open" && name !== "data-flash") old.removeAttribute(name);
    }
    for (const { name, value } of model.attributes) {
      if (old.getAttribute(name) === value) continue;
      // The content security policy forbids setting `style` as an attribute.
      if (name === "style") old.style.cssText = value;
      else old.setAttribute(name, value);
    }
    old.onclick = model.onclick;
    patch(old, [...model.childNodes]);
  }
}
