// The two ways to hand over a file: dropping it anywhere on the page, and picking it.

import { me, session } from "../gateway/session.js";
import { byId, h } from "../util/dom.js";
import { button } from "../widgets/basics.js";
import { deploy } from "./deploy.js";

export function acceptDrops() {
  const target = byId("drop-target");
  const hasFiles = (/** @type {DragEvent} */ event) => event.dataTransfer?.types.includes("Files");
  // Entering an element comes before leaving the last one, so a drag has gone only when it leaves the latest.
  // A count would not do, since an element that is redrawn meanwhile is never left.
  /** @type {EventTarget | null} */
  let entered = null;
  const hoverOver = (/** @type {EventTarget | null} */ element) => {
    entered = element;
    target.hidden = !entered || !session.caller?.deploy;
  };

  addEventListener("dragenter", (event) => {
    if (!hasFiles(event)) return;
    // Or a drop that comes before the next `dragover` is refused.
    event.preventDefault();
    hoverOver(event.target);
  });
  addEventListener("dragleave", (event) => event.target === entered && hoverOver(null));
  addEventListener("dragover", (event) => hasFiles(event) && event.preventDefault());
  addEventListener("drop", (event) => {
    if (!hasFiles(event)) return;
    // Or the browser would leave the console to open the file.
    event.preventDefault();
    hoverOver(null);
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
