// Runs the bundle's top level in QuickJS, and saves the engine with its memory as a component.

/** @import { Bundle } from "./bundle.mjs" */
/** @import { Tools } from "./toolchain.mjs" */

import { cpSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { mapStack } from "../src/wasm/stack.js";
import { withOneMemory } from "./one-memory.mjs";
import { BuildError, SDK } from "./project.mjs";

const VERSION = "0.1.0";

/**
 * The agent's world with only the imports that it uses, since each costs time at every instantiation.
 * @param {string[]} interfaces
 */
function world(interfaces) {
  const imports = interfaces.map((name) => `import ${name.includes("@") ? name : `${name}@${VERSION}`};`);
  return `package skep:js; world guest { ${imports.join(" ")} export skep:agent/handler@${VERSION}; }`;
}

/** @type {(bundle: Bundle, wit: string, tools: Tools) => Promise<Uint8Array>} */
export async function makeComponent({ source, table, interfaces }, wit, tools) {
  const { componentize } = tools("componentize-qjs");
  const witPath = mkdtempSync(join(tmpdir(), "skep-wit-"));
  try {
    cpSync(join(SDK, "wit"), join(witPath, "deps"), { recursive: true, dereference: true });
    cpSync(wit, join(witPath, "deps/skep"), { recursive: true, dereference: true });
    writeFileSync(join(witPath, "world.wit"), world(interfaces));
    const { component } = await componentize({ witPath, jsSource: source, sync: true });
    return withOneMemory(component);
  } catch (/** @type {any} */ error) {
    const thrown = /Failed to (?:finish JavaScript module evaluation|declare JavaScript module): (.*)/s.exec(
      error.message,
    );
    if (!thrown) throw new BuildError(`can't make the component: ${error.message}`);
    const lines = [`the agent's top-level code failed: ${mapStack(thrown[1], table).trimEnd()}`];
    if (/ is not defined|Dynamic require/.test(thrown[1])) {
      lines.push("An agent runs in QuickJS, not in Node. Code that needs Node can run as a remote agent.");
    }
    throw new BuildError(lines.join("\n  "));
  } finally {
    rmSync(witPath, { recursive: true, force: true });
  }
}
