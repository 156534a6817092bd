// Finds out who is calling, and shows either the sign-in form or the views.

import { acceptDrops } from "./deploy/drop.js";
import { gatewayEvents, get, Refusal } from "./gateway/api.js";
import { session, setKey } from "./gateway/session.js";
import { closeView, openView } from "./router.js";
import { byId, h } from "./util/dom.js";
import { patch } from "./util/patch.js";
import { poll } from "./util/poll.js";
import { forgetConversations } from "./views/playground/conversation.js";
import { signInView } from "./views/sign-in.js";
import { unappliedFiles } from "./widgets/unapplied.js";

/** @import { Caller } from "./types.js" */

let askingForKey = false;

/** @param {Caller} caller */
function enter(caller) {
  if (JSON.stringify(caller) === JSON.stringify(session.caller)) return;
  session.caller = caller;
  askingForKey = false;
  byId("nav").hidden = false;
  patch(
    byId("account"),
    h("span", { class: "who" }, caller.auth ? `${caller.id} · ${caller.role}` : "Auth is off"),
    caller.auth && h("button", { type: "button", class: "quiet", onclick: signOut }, "Sign out"),
  );
  openView();
}

function signOut() {
  setKey(null);
  // Leaves nothing of this caller's in memory.
  location.reload();
}

function askForKey() {
  if (askingForKey) return;
  askingForKey = true;
  const hadKey = session.key !== null;
  session.caller = null;
  setKey(null);
  closeView();
  forgetConversations();
  byId("nav").hidden = true;
  byId("account").replaceChildren();
  byId("deployments").replaceChildren();
  byId("unapplied").replaceChildren();
  document.querySelector("dialog")?.close();
  byId("view").replaceChildren(signInView(hadKey, enter));
  document.title = "Sign in · skep";
  byId("view").querySelector("input")?.focus();
}

gatewayEvents.addEventListener("unauthorized", askForKey);
gatewayEvents.addEventListener("reached", () => {
  byId("unreachable").hidden = true;
});
gatewayEvents.addEventListener("lost", () => {
  byId("unreachable").hidden = false;
});
byId("skip").addEventListener("click", () => byId("view").focus());
addEventListener("hashchange", () => {
  if (!session.caller) return;
  openView();
  scrollTo(0, 0);
  byId("view").focus({ preventScroll: true });
});
acceptDrops();

// Also the heartbeat: it notices an outage and its end, a revoked key, and changed permissions.
const forever = new AbortController().signal;
poll({ signal: forever, every: 3000 }, async () => {
  if (askingForKey) return void (await get("a2a/health", forever));
  try {
    enter(await get("a2a/whoami", forever));
  } catch (error) {
    if (error instanceof Refusal && !session.caller && !askingForKey) {
      patch(byId("view"), h("p", { class: "notice bad", role: "alert" }, error.message));
    }
    throw error;
  }
});
poll({ signal: forever, every: 3000 }, async () => {
  if (askingForKey) return;
  const { unapplied = [] } = await get("a2a/health", forever);
  patch(byId("unapplied"), unappliedFiles(unapplied));
});
