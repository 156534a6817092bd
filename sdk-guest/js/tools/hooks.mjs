// The module hooks behind skep/register.

/** @import { LoadFnOutput, LoadHook, ResolveFnOutput, ResolveHook } from "node:module" */

import { fileURLToPath } from "node:url";
import { Annotator } from "./annotate.mjs";
import { isAuthors } from "./project.mjs";
import { defaultCache, installTools } from "./toolchain.mjs";

const tools = installTools(defaultCache(), console.error);
const annotator = new Annotator(tools("typescript"));

/** @type {(...args: Parameters<ResolveHook>) => Promise<ResolveFnOutput>} */
export async function resolve(specifier, context, next) {
  // Always this SDK, so that the agent and the fake host share one.
  if (/^skep(\/|$)/.test(specifier)) return next(specifier, { ...context, parentURL: import.meta.url });
  try {
    return await next(specifier, context);
  } catch (error) {
    // The bundler also finds these.
    const guesses = [
      specifier.replace(/js$/, "ts"),
      ...[".ts", ".js", "/index.ts", "/index.js"].map((end) => specifier + end),
    ];
    for (const guess of specifier.startsWith(".") ? guesses : []) {
      try {
        return await next(guess, context);
      } catch {}
    }
    throw error;
  }
}

/** @type {(...args: Parameters<LoadHook>) => Promise<LoadFnOutput>} */
export async function load(url, context, next) {
  const path = url.startsWith("file:") ? fileURLToPath(url) : "";
  const isAsset = /\.(json|md|txt)$/.test(path) && !context.importAttributes?.type;
  if (isAsset) {
    const { source } = await next(url, { ...context, format: "module" });
    const { code } = await tools("esbuild").transform(String(source), {
      loader: path.endsWith(".json") ? "json" : "text",
      format: "esm",
    });
    return { format: "module", source: code, shortCircuit: true };
  }
  if (!isAuthors(path) || /\.c[jt]s$/.test(path)) return next(url, context);
  const { code } = await tools("esbuild").transform(annotator.annotate(path), {
    loader: path.endsWith("ts") ? "ts" : "js",
    target: `node${process.versions.node}`,
    sourcefile: url,
    sourcemap: "inline",
  });
  return { format: "module", source: code, shortCircuit: true };
}
