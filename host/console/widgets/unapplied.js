import { h } from "../util/dom.js";
import { textBlock } from "./text.js";

/** @import { UnappliedFile } from "../types.js" */

/**
 * The gateway's own files. An agent's are shown with that agent.
 * @param {UnappliedFile[]} files
 */
export function unappliedFiles(files) {
  const notice = (/** @type {UnappliedFile} */ { file, error }) =>
    h(
      "div",
      { class: "notice bad", "data-key": file },
      h("strong", {}, `${file} is not applied as it stands`),
      error ? textBlock(error, "code") : h("p", {}, "An admin can see why."),
    );
  return files.filter(({ agent }) => agent === undefined).map(notice);
}
