// Deploys files one after another, each with a card that shows how it goes.

import { get, messageOf } from "../gateway/api.js";
import { me } from "../gateway/session.js";
import { byId, h } from "../util/dom.js";
import { bytes } from "../util/format.js";
import { href } from "../util/links.js";
import { patch } from "../util/patch.js";
import { button, hint } from "../widgets/basics.js";
import { confirmed } from "../widgets/confirm.js";
import { textBlock } from "../widgets/text.js";
import { upload } from "./upload.js";

/** @import { Agent } from "../types.js" */
/** @import { Child } from "../util/dom.js" */

const MOST_CARDS = 5;
const FILE_NAME = /^([A-Za-z0-9][\w-]{0,63})\.wasm$/;

let queue = Promise.resolve();

/** @param {File[]} files */
export function deploy(files) {
  for (const file of files) queue = queue.then(() => deployOne(file));
}

/** @param {File} file */
async function deployOne(file) {
  const card = h("div");
  const dismiss = button("Dismiss", () => card.remove(), "small quiet");
  /**
   * @param {string} tone
   * @param {string} title
   * @param {Child[]} children
   */
  const show = (tone, title, ...children) => {
    card.className = `deployment ${tone}`;
    patch(card, h("strong", {}, title), ...children);
    if (card.isConnected) return;
    const tray = byId("deployments");
    if (tray.childElementCount >= MOST_CARDS) tray.firstElementChild?.remove();
    tray.append(card);
    card.scrollIntoView({ block: "nearest" });
  };

  let ticker = 0;
  try {
    const name = await nameFor(file);
    if (name === undefined) return;
    const uploading = (/** @type {number} */ sent) =>
      show(
        "busy",
        `Uploading ${name}`,
        h("progress", { max: file.size, value: sent }),
        hint(bytes(file.size)),
      );
    const compiling = (/** @type {number} */ since) => {
      const seconds = Math.round((performance.now() - since) / 1000);
      const note = h(
        "p",
        { class: "hint", "aria-hidden": "true" },
        `${seconds} s. A large agent can take a minute.`,
      );
      show("busy", `Compiling ${name}`, h("progress"), note);
    };
    uploading(0);
    await upload(name, file, uploading, () => {
      const since = performance.now();
      compiling(since);
      ticker = setInterval(compiling, 1000, since);
    });
    const link = (/** @type {string} */ label, /** @type {string} */ to) =>
      h("a", { class: "button small", href: to, onclick: () => card.remove() }, label);
    const links = [link("Try it", href("playground", name)), link("Open", href("agents", name))];
    show("good", `${name} is live`, h("div", { class: "actions" }, links, dismiss));
  } catch (error) {
    const reason = textBlock(messageOf(error), "code");
    show("bad", `Deploying ${file.name} failed`, reason, h("div", { class: "actions" }, dismiss));
  } finally {
    clearInterval(ticker);
  }
}

/**
 * The agent's name, or undefined if one has it already and is to be kept.
 * @param {File} file
 */
async function nameFor(file) {
  if (!me().deploy) throw new Error(`${me().id} may not deploy agents to this gateway.`);
  const name = FILE_NAME.exec(file.name)?.[1];
  if (name === undefined) {
    throw new Error("The file must be called NAME.wasm, where NAME is up to 64 letters, digits, - and _.");
  }
  /** @type {Agent[]} */
  const agents = await get("a2a/agents", new AbortController().signal);
  if (!agents.some((agent) => agent.agentName === name)) return name;
  const consequence = "New tasks will run the new file, with the same settings and grants.";
  return (await confirmed(`Replace ${name}?`, consequence, "Replace")) ? name : undefined;
}
