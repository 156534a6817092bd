// Turns the bundler's errors into ones that name the package at fault, and the way out.

/** @import { Message, Plugin } from "esbuild" */
/** @import { Project } from "./project.mjs" */

import { existsSync, readFileSync } from "node:fs";
import { isBuiltin } from "node:module";
import { join, relative, resolve } from "node:path";
import { readManifest } from "./project.mjs";

const SOCKETS = /^(net|tls|dgram|dns|http|https|http2)(\/|$)/;
/** Node's modules that have a pure copy on npm, under the same name. */
const ON_NPM = /^(assert|buffer|events|path|process|punycode|querystring|string_decoder|url|util)$/;
const NATIVE_LOADERS = [
  "bindings",
  "nan",
  "node-addon-api",
  "node-gyp-build",
  "prebuild-install",
  "detect-libc",
];
/** Its browser build bundles well, and then only throws. */
const ONLY_SOCKETS = "ws";

const ELSEWHERE = "run this code outside the sandbox, as a remote agent";
const NEEDS = {
  native: [
    "needs native code",
    `Choose a pure JavaScript package, call a web API with \`fetch\`, or ${ELSEWHERE}.`,
  ],
  sockets: ["needs sockets", `Call a web API with \`fetch\` (granted by \`allow.http\`), or ${ELSEWHERE}.`],
  files: [
    "needs Node's file system",
    `Use \`files\` from "skep", call a web API with \`fetch\`, or ${ELSEWHERE}.`,
  ],
  node: [
    "needs Node",
    `Choose a package that runs in a browser, call a web API with \`fetch\`, or ${ELSEWHERE}.`,
  ],
};

/**
 * The package that a file belongs to.
 * @param {string} path
 */
function packageOf(path) {
  const [folder, name] = /^.*node_modules\/((?:@[^/]+\/)?[^/]+)/.exec(path.replaceAll("\\", "/")) ?? [];
  return folder && name ? { folder, name } : undefined;
}

/** @param {string} folder */
function isNative(folder) {
  const { dependencies = {}, gypfile, napi, binary } = readManifest(folder);
  const hasLoader = NATIVE_LOADERS.some((name) => name in dependencies);
  return Boolean(gypfile || napi || binary) || hasLoader || existsSync(join(folder, "binding.gyp"));
}

export class Explainer {
  #project;
  /**
   * The file that first imported each package, or one of the author's files if any did.
   * @type {Map<string, string>}
   */
  #importers = new Map();

  /** @param {Project} project */
  constructor(project) {
    this.#project = project;
  }

  /** @type {Plugin} */
  plugin = {
    name: "importers",
    setup: (build) => {
      build.onResolve({ filter: /^[@\w][^:]*$/ }, ({ path, importer }) => {
        const name = packageOf(`node_modules/${path}`)?.name ?? path;
        const isDirect = Boolean(importer) && !packageOf(importer);
        if (importer && (isDirect || !this.#importers.has(name))) this.#importers.set(name, importer);
        if (isDirect && path === ONLY_SOCKETS) return { errors: [{ text: ONLY_SOCKETS }] };
        return undefined;
      });
    },
  };

  /** @param {Message[]} errors */
  explain(errors) {
    /** @type {Map<string, { rank: number, text: string }>} */
    const worst = new Map();
    for (const error of errors) {
      const { culprit, rank, text } = this.#unsupported(error) ?? { rank: 0, text: this.#plain(error) };
      const known = worst.get(culprit ?? text);
      if (!known || rank < known.rank) worst.set(culprit ?? text, { rank, text });
    }
    return Array.from(worst.values(), ({ text }) => text).join("\n");
  }

  /**
   * A package that needs Node usually fails many times over, so each failure is ranked by how much it explains.
   * @type {(error: Message) => { culprit?: string, rank: number, text: string } | undefined}
   */
  #unsupported({ text, location }) {
    const file = resolve(this.#project.folder, location?.file ?? "");
    const chain = text === ONLY_SOCKETS ? [{ name: ONLY_SOCKETS, folder: "" }] : this.#chain(file);
    const wanted = /^Could not resolve "(?:node:)?(.*)"/.exec(text)?.[1] ?? "";
    const isBinary = /\.(node|wasm)\b/.test(text) || chain.some(({ folder }) => folder && isNative(folder));
    const isSockets = text === ONLY_SOCKETS || SOCKETS.test(wanted);
    if (!isBinary && !isSockets && !isBuiltin(`node:${wanted}`)) return undefined;

    const kind = isBinary ? "native" : isSockets ? "sockets" : /^fs\b/.test(wanted) ? "files" : "node";
    const [need, hint] = NEEDS[kind];
    const [culprit, ...through] = chain.map(({ name }) => name);
    const subject = culprit
      ? `${relative(this.#project.folder, this.#importers.get(culprit) ?? file)}: the package \`${culprit}\``
      : `${location?.file}:${location?.line}: this import`;
    const lines = [`${subject} ${need}, which an agent's sandbox doesn't have`];
    if (wanted && !isBinary)
      lines.push(
        `It ${through.length > 0 ? `uses \`${through.at(-1)}\`, which ` : ""}imports \`${wanted}\`.`,
      );
    const hasCopy = kind === "node" && ON_NPM.test(wanted);
    lines.push(hasCopy ? `\`npm install ${wanted}\` adds a pure copy of that module.` : hint);
    return { culprit, rank: Object.keys(NEEDS).indexOf(kind) + Number(hasCopy), text: lines.join("\n  ") };
  }

  /**
   * The packages through which the author's code reaches a file, outermost first.
   * @param {string} file
   */
  #chain(file) {
    /** @type {{ folder: string, name: string }[]} */
    const chain = [];
    let link = packageOf(file);
    while (link && !chain.some(({ name }) => name === link?.name)) {
      chain.unshift(link);
      link = packageOf(this.#importers.get(link.name) ?? "");
    }
    return chain;
  }

  /** @param {Message} error */
  #plain({ text, location }) {
    if (/^No matching export .* for import "default"/.test(text) && location?.file.endsWith("wasm/main.js")) {
      const entry = relative(this.#project.folder, this.#project.entry);
      return `${entry}: it exports no agent\n  End it with: export default agent("What it does", { skills: [...] });`;
    }
    if (!location) return text;
    // The bundler saw the annotated line.
    const path = resolve(this.#project.folder, location.file);
    const source = existsSync(path) ? readFileSync(path, "utf8").split("\n")[location.line - 1] : undefined;
    const lines = [`${location.file}:${location.line}: ${text}`, (source ?? "").trim().slice(0, 200)];
    if (text.startsWith("Top-level await")) {
      lines[0] = `${location.file}:${location.line}: an agent can't await at the top level`;
      lines.push("That code runs once, when the agent is built. Move it into a skill.");
    }
    const specifier = /^Could not resolve "([@\w].*)"/.exec(text)?.[1] ?? "";
    const missing = packageOf(`node_modules/${specifier}`);
    if (missing) lines.push(`If it is a package, \`npm install ${missing.name}\` adds it.`);
    return lines.filter(Boolean).join("\n  ");
  }
}
