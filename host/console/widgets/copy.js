import { h } from "../util/dom.js";

/**
 * @param {string} what Its name, for a screen reader.
 * @param {string} text
 */
export function copyButton(what, text) {
  const onclick = async (/** @type {Event} */ event) => {
    const button = /** @type {HTMLElement} */ (event.currentTarget);
    button.dataset.flash = (await copy(text)) ? "Copied" : "Failed";
    setTimeout(() => delete button.dataset.flash, 1500);
  };
  return h("button", { type: "button", class: "copy small", "aria-label": `Copy ${what}`, onclick }, "Copy");
}

/** @param {string} text */
async function copy(text) {
  try {
    await navigator.clipboard.writeText(text);
    return true;
  } catch {
    // A page on plain HTTP has no `clipboard`, unless it is on localhost.
    const supply = (/** @type {ClipboardEvent} */ event) => {
      event.clipboardData?.setData("text/plain", text);
      event.preventDefault();
    };
    document.addEventListener("copy", supply);
    const copied = document.execCommand("copy");
    document.removeEventListener("copy", supply);
    return copied;
  }
}
