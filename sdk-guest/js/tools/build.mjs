// Builds the project in the working folder into a component. `skep build` runs it:
//
//   node .skep/sdk/tools/build.mjs --wit .skep/wit --cache CACHE --out FILE.wasm

import { mkdirSync, renameSync, writeFileSync } from "node:fs";
import { dirname, relative, resolve } from "node:path";
import { parseArgs } from "node:util";
import { bundle } from "./bundle.mjs";
import { makeComponent } from "./component.mjs";
import { installDependencies } from "./dependencies.mjs";
import { BuildError, readProject } from "./project.mjs";
import { defaultCache, installTools } from "./toolchain.mjs";

async function main() {
  if (Number.parseInt(process.versions.node, 10) < 20) {
    throw new BuildError(
      `a JavaScript agent needs Node 20 or later to build, and this is ${process.version}`,
    );
  }
  const { values } = parseArgs({
    options: { wit: { type: "string" }, cache: { type: "string" }, out: { type: "string" } },
  });
  if (!values.wit || !values.out)
    throw new BuildError("usage: build.mjs --wit DIR [--cache DIR] --out FILE.wasm");
  const project = readProject(process.cwd());
  const tools = installTools(resolve(values.cache ?? defaultCache()), console.log);
  installDependencies(project, console.log);

  console.log(`Bundling ${relative(project.folder, project.entry)}`);
  const bundled = await bundle(project, tools);
  console.log("Making the component");
  const component = await makeComponent(bundled, resolve(values.wit), tools);

  // A gateway may be watching the folder, and it ignores hidden files.
  const folder = dirname(resolve(values.out));
  const draft = resolve(folder, `.draft-${process.pid}`);
  mkdirSync(folder, { recursive: true });
  writeFileSync(draft, component);
  renameSync(draft, values.out);
}

try {
  await main();
} catch (error) {
  console.error(error instanceof BuildError ? error.message : error);
  process.exitCode = 1;
}
