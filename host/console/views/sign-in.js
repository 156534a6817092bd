import { messageOf, Refusal, request } from "../gateway/api.js";
import { setKey } from "../gateway/session.js";
import { h, submitting } from "../util/dom.js";
import { field, hint } from "../widgets/basics.js";

/** @import { Caller } from "../types.js" */

const REFUSED = "The gateway doesn't accept that key.";

/**
 * @param {boolean} hadKey
 * @param {(caller: Caller) => void} onSignedIn
 */
export function signInView(hadKey, onSignedIn) {
  const input = h("input", { type: "password", required: true, autocomplete: "off", spellcheck: "false" });
  const problem = h("p", { class: "problem", role: "alert" }, hadKey && "Your key is no longer accepted.");

  async function signIn() {
    const key = input.value.trim();
    problem.textContent = "";
    try {
      // A header can't carry other characters.
      if (!/^[ -~]+$/.test(key)) throw new Error(REFUSED);
      const caller = await (await request("a2a/whoami", { key })).json();
      setKey(key);
      onSignedIn(caller);
    } catch (error) {
      problem.textContent = error instanceof Refusal && error.status === 401 ? REFUSED : messageOf(error);
      input.select();
    }
  }

  return h(
    "form",
    { class: "panel sign-in", onsubmit: submitting(signIn) },
    h("h1", {}, "Sign in"),
    h("p", {}, "This gateway serves only those who have a key."),
    field("Key or token", input, "It is kept in this tab only."),
    problem,
    h("button", { type: "submit", class: "primary" }, "Sign in"),
    hint("Its operator makes one with ", h("code", {}, "skep key create NAME"), "."),
  );
}
