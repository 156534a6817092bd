import { h } from "../util/dom.js";
import { href } from "../util/links.js";
import { textBlock } from "./text.js";

/** @import { LoadError } from "../types.js" */

const MOST_SHOWN = 20;

/** @param {LoadError[]} errors */
export function loadErrors(errors) {
  const shown = errors.slice(0, MOST_SHOWN).map(({ name, error }) => {
    const title = h("strong", {}, h("a", { href: href("agents", name) }, name), " can't load");
    return h("div", { class: "notice bad", "data-key": name }, title, textBlock(error, "code"));
  });
  const more = errors.length - shown.length;
  return [...shown, more > 0 && h("p", { class: "notice bad" }, `Another ${more} can't load.`)];
}
