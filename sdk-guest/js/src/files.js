import * as host from "#host";
import { asBytes, asText } from "./values.js";

/** @type {typeof import("skep").files} */
export const files = {
  read: async (path) => new TextDecoder().decode(host.files.read(asText(path, "a path"))),
  readBytes: async (path) => host.files.read(asText(path, "a path")),
  write: async (path, content) =>
    host.files.write(asText(path, "a path"), asBytes(content, "a file's content")),
  list: async (path) => host.files.list(asText(path, "a path")).sort(),
  mkdir: async (path) => host.files.mkdir(asText(path, "a path")),
  remove: async (path) => host.files.remove(asText(path, "a path")),
};
