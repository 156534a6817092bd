import * as host from "#host";
import { asText } from "./values.js";

/** @type {typeof import("skep").config} */
export const config = {
  get: (key) => host.config.get(asText(key, "a key")) ?? undefined,
};
