// The two ways to hand over a file: dropping it anywhere on the page, and picking it.

import { me, session } from "../gateway/session.js";
import { byId, h } from "../util/dom.js";
import { button } from "../widgets/basics.js";
import { deploy } from "./deploy.js";

export function acceptDrops() {
  const target = byId("drop-target");
  const hasFiles = (/** @type {DragEvent} */ event) => event.dataTransfer?.types.includes("Files");
  // Entering an element comes before leaving the last one, so only the count says when a drag has left.
  let depth = 0;
  const setDepth = (/** @type {number} */ value) => {
    depth = Math.max(value, 0);
    target.hidden = depth === 0 || !session.caller?.deploy;
  };

  addEventListener("dragenter", (event) => hasFiles(event) && setDepth(depth + 1));
  addEventListener("dragleave", (event) => hasFiles(event) && setDepth(depth - 1));
  addEventListener("dragover", (event) => hasFiles(event) && event.preventDefault());
  addEventListener("drop", (event) => {
    if (!hasFiles(event)) return;
    // Or the browser would leave the console to open the file.
    event.preventDefault();
    setDepth(0);
    if (session.caller) deploy([...(event.dataTransfer?.files ?? [])]);
  });
}

/** Nothing, for a caller who can't deploy. */
export function deployButton(kind = "primary") {
  return me().deploy && button("Deploy a .wasm file", pickFiles, kind);
}

function pickFiles() {
  const picker = h("input", { type: "file", accept: ".wasm", multiple: true });
  picker.addEventListener("change", () => deploy([...(picker.files ?? [])]));
  picker.click();
}
