// Finds the SDK's polyfills among the build tools, so that a project neither needs them nor changes them.

/** @import { Plugin } from "esbuild" */

import { dirname, join, sep } from "node:path";
import { isInSdk } from "./project.mjs";

/** @type {(toolsFolder: string) => Plugin} */
export const polyfills = (toolsFolder) => ({
  name: "polyfills",
  setup(build) {
    const modules = join(toolsFolder, "node_modules");
    // These two packages' builds for browsers only pass on the browser's own classes.
    build.onResolve({ filter: /^formdata-node$/ }, ({ importer }) =>
      isInSdk(importer) ? { path: join(modules, "formdata-node/lib/form-data.js") } : undefined,
    );
    build.onResolve({ filter: /^\./ }, ({ path, importer }) =>
      importer.startsWith(join(modules, "@exodus") + sep)
        ? { path: join(dirname(importer), path) }
        : undefined,
    );
    build.onResolve({ filter: /^[@a-z][^:]*$/ }, ({ path, importer, kind }) =>
      isInSdk(importer) ? build.resolve(path, { kind, resolveDir: toolsFolder }) : undefined,
    );
  },
});
