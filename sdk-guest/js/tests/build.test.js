import assert from "node:assert/strict";
import { test } from "node:test";
import { build } from "./project.js";

function failure(files) {
  const { status, stderr } = build(files);
  assert.equal(status, 1);
  return stderr;
}

test("a TypeScript agent that uses a pure package builds", () => {
  const { status, stdout, stderr } = build({
    "agent.ts": `
      import { agent } from "skep";
      import shout from "shout";
      const loud = async (text: string): Promise<string> => shout(text);
      export default agent(shout("loud"), { skills: [loud] });`,
    "node_modules/shout/index.js":
      'try { require("fs"); } catch {}\nmodule.exports = (s) => s.toUpperCase();',
  });
  assert.deepEqual([status, stderr], [0, ""]);
  assert.match(stdout, /Bundling agent.ts\nMaking the component\n$/);
});

test("a package that needs sockets or native code is named, with the way out", () => {
  const stderr = failure({
    "agent.js": 'import "client"; import "fast"; import "absent";\nimport "node:fs"; export default 1;',
    "node_modules/client/index.js": 'require("util"); require("wire");',
    "node_modules/wire/index.js": 'require("node:net"); require("tls");',
    "node_modules/fast/index.js": 'require("path");',
    "node_modules/fast/binding.gyp": "",
  });
  assert.match(
    stderr,
    /agent.js: the package `client` needs sockets.*\n.*`wire`.*`net`.*\n.*`fetch`.*remote agent/,
  );
  assert.match(stderr, /agent.js: the package `fast` needs native code.*\n.*`fetch`.*remote agent/);
  assert.match(stderr, /agent.js:2: this import needs Node's file system.*\n.*\n.*`files`/);
  assert.match(stderr, /`npm install absent`/);
  assert.equal(stderr.match(/`client`/g).length, 1);
});

test("top-level code that calls the host is shown at its line in the author's file", () => {
  const stderr = failure({
    "agent.ts": 'import "./lib/setup";\nexport default 1;',
    "lib/setup.ts":
      'import { config } from "skep";\n\ntype A = 1;\n[1]\n  .map(String)\n  .map(() => config.get("a"));',
  });
  assert.match(stderr, /`config` works only during a task.*\n {4}at lib\/setup.ts:6\n/);
});

test("mistakes in the source say what to do", () => {
  assert.match(failure({}), /has no agent.js or agent.ts/);
  assert.match(failure({ "agent.js": "export const a = 1;" }), /agent.js: it exports no agent/);
  assert.match(failure({ "agent.js": "\nconst = 1;" }), /agent.js:2: Expected identifier.*\n {2}const = 1;/);
  assert.match(
    failure({ "agent.js": "export default await 1;" }),
    /agent.js:1: an agent can't await at the top/,
  );
});
