// Joins the agent, its packages and the SDK into one module.

/** @import { Plugin } from "esbuild" */
/** @import { LineTable } from "../src/wasm/stack.js" */
/** @import { Project } from "./project.mjs" */
/** @import { Tools } from "./toolchain.mjs" */
/** @typedef {{ source: string, table: LineTable, interfaces: string[] }} Bundle */

import { join } from "node:path";
import { Annotator } from "./annotate.mjs";
import { Explainer } from "./explain.mjs";
import { lineTable } from "./lines.mjs";
import { polyfills } from "./polyfills.mjs";
import { BuildError, isAuthors, SDK } from "./project.mjs";

/** `crypto.subtle` doubles an instance's memory, so only an agent whose code names it gets it. */
const NAMES_SUBTLE = /\b(subtle|SubtleCrypto)\b/;

/** @type {(project: Project, tools: Tools) => Promise<Bundle>} */
export async function bundle(project, tools) {
  const annotator = new Annotator(tools("typescript"));
  const plain = await bundleWith("", project, tools, annotator);
  if (!NAMES_SUBTLE.test(plain.source)) return plain;
  return bundleWith('import "../web/subtle/index.js";', project, tools, annotator);
}

/** @type {(moreGlobals: string, project: Project, tools: Tools, annotator: Annotator) => Promise<Bundle>} */
async function bundleWith(moreGlobals, project, tools, annotator) {
  const explainer = new Explainer(project);
  const main = `
    import "./globals.js";
    ${moreGlobals}
    import agent from ${JSON.stringify(project.entry)};
    import { exportAgent } from "./export.js";
    export const handler = exportAgent(agent);`;
  const build = tools("esbuild").build({
    stdin: { contents: main, resolveDir: join(SDK, "src/wasm"), sourcefile: "main.js" },
    absWorkingDir: project.folder,
    outfile: "bundle.js",
    write: false,
    bundle: true,
    format: "esm",
    target: "es2024",
    // The engine keeps the text of every function in its memory.
    minifyWhitespace: true,
    lineLimit: 200,
    // See src/wasm/loop.js.
    supported: {
      "async-await": false,
      "async-generator": false,
      "for-await": false,
      "top-level-await": false,
    },
    // A package's browser build is the one that needs nothing of Node's.
    platform: "browser",
    conditions: ["skep-wasm", "worker", "module"],
    alias: { skep: join(SDK, "src/index.js") },
    define: {
      "process.env.npm_package_version": JSON.stringify(String(project.manifest.version ?? "0.0.0")),
    },
    loader: { ".md": "text" },
    sourcemap: "external",
    sourcesContent: false,
    legalComments: "none",
    metafile: true,
    logLevel: "silent",
    plugins: [polyfills(tools.folder), explainer.plugin, resolver, annotating(annotator)],
  });
  const { outputFiles, metafile } = await build.catch((failure) => {
    throw failure.errors ? new BuildError(explainer.explain(failure.errors)) : failure;
  });
  const [map, code] = [".map", ".js"].map(
    (end) => outputFiles.find(({ path }) => path.endsWith(end))?.text ?? "",
  );
  const table = lineTable(JSON.parse(map), project.folder, tools.folder);
  const imports = metafile.outputs["bundle.js"].imports.map(({ path }) => path);
  return {
    source: `${code}\nglobalThis.__skepLines = ${JSON.stringify(JSON.stringify(table))};\n`,
    table,
    interfaces: [...new Set(imports.filter((path) => INTERFACE.test(path)))],
  };
}

const INTERFACE = /^(skep|wasi):/;

/** @type {Plugin} */
const resolver = {
  name: "resolver",
  setup(build) {
    build.onResolve({ filter: INTERFACE }, ({ path }) => ({ path, external: true, sideEffects: false }));
    // `node:events` may be met by npm's pure `events`, if the project has it.
    build.onResolve({ filter: /^node:/ }, async ({ path, kind, resolveDir }) => {
      const found = await build.resolve(path.slice("node:".length), { kind, resolveDir });
      return found.errors.length === 0 && found.namespace === "file" ? found : undefined;
    });
  },
};

/** @type {(annotator: Annotator) => Plugin} */
const annotating = (annotator) => ({
  name: "annotator",
  setup(build) {
    build.onLoad({ filter: /\.[cm]?[jt]s$/, namespace: "file" }, ({ path }) => {
      if (!isAuthors(path)) return undefined;
      return { contents: annotator.annotate(path), loader: path.endsWith("ts") ? "ts" : "js" };
    });
  },
});
