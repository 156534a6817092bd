import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { observe } from "./observations.js";
import { build } from "./project.js";
import * as subtle from "./subtle.js";

/** Top-level code runs in QuickJS during the build, and an error is the one way to get text out of it. */
async function assertSameInSandbox(file, observe, input) {
  const { stderr } = build({
    "observations.js": readFileSync(new URL(file, import.meta.url)),
    "agent.js": `
      import { agent } from "skep";
      import { observe } from "./observations.js";
      observe(${JSON.stringify(input)})
        .catch((error) => \`\${error}\\n\${error.stack}\`)
        .then((seen) => Promise.reject(new Error("SEEN " + JSON.stringify(seen))));
      export default agent("Test", { onMessage() {} });`,
  });
  const [, seen] = /SEEN (.*)/.exec(stderr) ?? assert.fail(stderr);
  assert.deepEqual(JSON.parse(seen), JSON.parse(JSON.stringify(await observe(input))));
}

test("the sandbox's promises and web APIs behave as Node's do", async () => {
  await assertSameInSandbox("observations.js", observe, null);
});

test("the sandbox's crypto.subtle agrees with Node's", async () => {
  await assertSameInSandbox("subtle.js", subtle.observe, await subtle.samples());
});

test("whatever would ignore a locale refuses it", () => {
  const { stderr } = build({
    "agent.js": `
      const date = new Date(0);
      const uses = [
        () => date.toLocaleString("de-DE", { timeZone: "Asia/Tokyo" }),
        () => date.toLocaleDateString(undefined, { month: "long" }),
        () => date.toLocaleTimeString("en-GB"),
        () => (1234.5).toLocaleString("de-DE"),
        () => 1234n.toLocaleString("de-DE"),
        () => [date].toLocaleString("de-DE"),
        () => "a10".localeCompare("a9", undefined, { numeric: true }),
        () => "i".toLocaleUpperCase("tr"),
        () => "i".toLocaleUpperCase("en-US") + "a".localeCompare("b") + (5).toLocaleString(),
      ];
      const outcomeOf = (use) => { try { return use(); } catch (error) { return error.name; } };
      throw new Error("SEEN " + uses.map(outcomeOf));
      export default 1;`,
  });
  assert.match(stderr, /SEEN (RangeError,){8}I-15\n/);
});
