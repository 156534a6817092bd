// Says that a deployed file is live for only as long as that is known.

import { agentPath, gatewayEvents, getIfThere } from "../gateway/api.js";
import { h } from "../util/dom.js";
import { moment } from "../util/format.js";
import { href } from "../util/links.js";
import { isSlowed, poll } from "../util/poll.js";
import { button } from "../widgets/basics.js";

/** @import { Settings } from "../types.js" */
/** @import { Card } from "./card.js" */

/**
 * @param {Card} card
 * @param {string} name
 */
export function showWhileLive(card, name) {
  const { signal } = card;
  const deployed = `${name} was deployed at ${moment(Date.now())}`;
  /** @type {string | null | undefined} */
  let sha256;

  /** @type {(label: string, to: string) => HTMLElement} */
  const link = (label, to) => h("a", { class: "button small", href: to, onclick: () => card.close() }, label);

  /** @type {(tone: string, title: string) => void} */
  function show(tone, title) {
    const links = tone === "good" && [
      link("Try it", href("playground", name)),
      link("Open", href("agents", name)),
    ];
    const dismiss = button("Dismiss", () => card.close(), "small quiet");
    card.show(tone, title, h("div", { class: "actions" }, links, dismiss));
  }

  const showLive = () => show("good", isSlowed() ? deployed : `${name} is live`);
  const showUnknown = () => show("idle", deployed);
  showLive();
  gatewayEvents.addEventListener("lost", showUnknown, { signal });

  poll({ signal, every: 2000 }, async () => {
    /** @type {Settings | undefined} */
    const settings = await getIfThere(`${agentPath(name)}/settings`, signal);
    sha256 ??= settings?.sha256;
    if (settings && settings.sha256 === sha256) return showLive();
    gatewayEvents.removeEventListener("lost", showUnknown);
    show("idle", `${deployed}, and ${settings ? "replaced" : "removed"} later`);
    return false;
  });
}
