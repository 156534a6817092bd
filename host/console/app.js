// Finds out who is calling, and shows either the sign-in form or the views.

import { closeCards } from "./deploy/card.js";
import { acceptDrops } from "./deploy/drop.js";
import { gatewayEvents, get, ping, Refusal } from "./gateway/api.js";
import { forgetBackOff } from "./gateway/rate.js";
import { session, setKey } from "./gateway/session.js";
import { closeView, openView } from "./router.js";
import { byId, h } from "./util/dom.js";
import { ignoreRepeats } from "./util/once.js";
import { patch } from "./util/patch.js";
import { poll } from "./util/poll.js";
import { forgetSaved } from "./util/storage.js";
import { forgetConversations } from "./views/playground/conversations.js";
import { signInView } from "./views/sign-in.js";
import { paceNotice } from "./widgets/pace.js";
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

function forgetCaller() {
  setKey(null);
  forgetConversations();
  forgetSaved();
  forgetBackOff();
}

function signOut() {
  forgetCaller();
  // Leaves nothing of this caller's in memory.
  location.reload();
}

function askForKey() {
  if (askingForKey) return;
  askingForKey = true;
  const hadKey = session.key !== null;
  session.caller = null;
  closeView();
  forgetCaller();
  byId("nav").hidden = true;
  byId("account").replaceChildren();
  closeCards();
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
ignoreRepeats();

const forever = () => new AbortController().signal;
const [identity, files, heartbeat] = [forever(), forever(), forever()];

// It notices an outage and its end, a revoked key, and changed permissions.
poll({ signal: identity, every: 3000 }, async () => {
  if (askingForKey) return;
  try {
    enter(await get("a2a/whoami", identity));
  } catch (error) {
    if (error instanceof Refusal && !session.caller && !askingForKey) {
      patch(byId("view"), h("p", { class: "notice bad", role: "alert" }, error.message));
    }
    throw error;
  }
});
poll({ signal: files, every: 3000 }, async () => {
  if (askingForKey) return;
  const { unapplied = [] } = await get("a2a/health", files);
  patch(byId("unapplied"), unappliedFiles(unapplied));
});
// Without a key, or with a limited one, the requests above are too few to notice an outage.
poll({ signal: heartbeat, every: 3000 }, async () => {
  if (askingForKey || session.caller?.rate) await ping(heartbeat);
});
setInterval(() => patch(byId("pace"), paceNotice()), 500);
