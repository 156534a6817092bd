// Says how fresh the page is, when the key's rate keeps it from being live.

import { backingOffUntil } from "../gateway/rate.js";
import { session } from "../gateway/session.js";
import { h } from "../util/dom.js";
import { duration, moment, plural } from "../util/format.js";
import { isSlowed, oldestRead, refreshAll } from "../util/poll.js";
import { button } from "./basics.js";

export function paceNotice() {
  const read = session.caller && ` What you see was read at ${moment(oldestRead())} or later.`;
  const until = backingOffUntil();
  if (until) return h("p", {}, `This key's rate is used up. The page waits until ${moment(until)}.`, read);
  const rate = session.caller?.rate;
  if (!rate || !isSlowed()) return undefined;
  const limit = `${plural(rate.count, "request")} in ${duration(rate.periodMillis)}`;
  return [
    h("p", {}, `This key may make ${limit}, so the page refreshes slowly.`, read),
    button("Refresh", refreshAll, "small"),
  ];
}
