// `npm test` runs this in Node, with no wasm and no gateway.

import assert from "node:assert/strict";
import { test } from "node:test";
import { Host } from "skep/testing";
import agent from "./agent.js";

test("greets by name", async () => {
  const turn = await new Host(agent).call("greet", { name: "World" });
  assert.equal(turn.text, "Hello, World!");
});
