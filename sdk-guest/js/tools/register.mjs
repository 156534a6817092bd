// `node --import skep/register --test` loads an agent as the build does: with its signatures, and from
// TypeScript too.

import { register } from "node:module";

process.setSourceMapsEnabled(true);
register("./hooks.mjs", import.meta.url);
