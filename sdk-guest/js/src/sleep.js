import * as host from "#host";
import { preview } from "./values.js";

/** @type {typeof import("skep").sleep} */
export async function sleep(milliseconds) {
  if (!Number.isFinite(milliseconds))
    throw new TypeError(`sleep() takes milliseconds, not ${preview(milliseconds)}`);
  await host.runtime.sleep(Math.max(milliseconds, 0));
}
