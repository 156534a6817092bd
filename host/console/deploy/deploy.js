// Deploys files one after another, each with a card that shows how it goes.

import { messageOf } from "../gateway/api.js";
import { me } from "../gateway/session.js";
import { h } from "../util/dom.js";
import { bytes } from "../util/format.js";
import { refreshAll } from "../util/poll.js";
import { button, hint } from "../widgets/basics.js";
import { textBlock } from "../widgets/text.js";
import { Card } from "./card.js";
import { mayDeployAs } from "./consent.js";
import { showWhileLive } from "./live.js";
import { upload } from "./upload.js";

const FILE_NAME = /^([A-Za-z0-9][\w-]{0,63})\.wasm$/;

let queue = Promise.resolve();

/** @param {File[]} files */
export function deploy(files) {
  for (const file of files) queue = queue.then(() => deployOne(file));
  queue.then(refreshAll);
}

/** @param {File} file */
async function deployOne(file) {
  const card = new Card(file.name);
  let ticker = 0;
  try {
    const name = nameFor(file);
    if (!(await mayDeployAs(name))) return;
    const uploading = (/** @type {number} */ sent) =>
      card.show(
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
      card.show("busy", `Compiling ${name}`, h("progress"), note);
    };
    uploading(0);
    await upload(name, file, uploading, () => {
      const since = performance.now();
      compiling(since);
      ticker = setInterval(compiling, 1000, since);
    });
    showWhileLive(card, name);
  } catch (error) {
    const reason = textBlock(messageOf(error), "code");
    const dismiss = button("Dismiss", () => card.close(), "small quiet");
    card.show("bad", `Deploying ${file.name} failed`, reason, h("div", { class: "actions" }, dismiss));
  } finally {
    clearInterval(ticker);
  }
}

/** @param {File} file */
function nameFor(file) {
  if (!me().deploy) throw new Error(`${me().id} may not deploy agents to this gateway.`);
  const name = FILE_NAME.exec(file.name)?.[1];
  if (name === undefined) {
    throw new Error("The file must be called NAME.wasm, where NAME is up to 64 letters, digits, - and _.");
  }
  return name;
}
