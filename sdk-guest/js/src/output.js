import * as host from "#host";
import { toWire } from "./part.js";
import { asJson, asText } from "./values.js";

/** @type {typeof import("skep").output} */
export const output = {
  status(text) {
    host.output.status(asText(text, "a status"));
  },
  chunk(content) {
    for (const part of toWire(content)) host.output.chunk(part);
  },
  artifact(name, content) {
    host.output.artifact(asText(name, "an artifact's name"), toWire(content));
  },
  detail(detail) {
    host.output.detail(asJson(detail, "a detail"));
  },
};
