import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { observe } from "./observations.js";
import { build } from "./project.js";

// Top-level code runs in QuickJS during the build, and an error is the one way to get text out of it.
test("the sandbox's promises and web APIs behave as Node's do", async () => {
  const { stderr } = build({
    "observations.js": readFileSync(new URL("observations.js", import.meta.url)),
    "agent.js": `
      import { agent } from "skep";
      import { observe } from "./observations.js";
      observe().then((seen) => Promise.reject(new Error("SEEN " + JSON.stringify(seen))));
      export default agent("Test", { onMessage() {} });`,
  });
  const [, seen] = /SEEN (.*)/.exec(stderr) ?? assert.fail(stderr);
  assert.deepEqual(JSON.parse(seen), JSON.parse(JSON.stringify(await observe())));
});
