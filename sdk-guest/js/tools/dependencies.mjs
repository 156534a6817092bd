// The project's own npm packages.

/** @import { Project } from "./project.mjs" */

import { createHash } from "node:crypto";
import { existsSync, mkdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join, relative } from "node:path";
import { npmInstall } from "./npm.mjs";
import { SDK } from "./project.mjs";

/** @type {(path: string) => string} */
const contents = (path) => (existsSync(path) ? readFileSync(path, "utf8") : "");

/** @type {(project: Project, progress: (line: string) => void) => void} */
export function installDependencies({ folder, manifest }, progress) {
  const modules = join(folder, "node_modules");
  const packages = Object.keys(manifest.dependencies ?? {}).filter((name) => name !== "skep");
  const isPresent = packages.every((name) => existsSync(join(modules, name)));
  // npm would rearrange what pnpm, Yarn or Bun has installed.
  const isManaged = ["pnpm-lock.yaml", "yarn.lock", "bun.lock"].some((name) =>
    existsSync(join(folder, name)),
  );
  const stamp = join(modules, ".skep-installed");
  const fingerprint = () =>
    createHash("sha256")
      .update(JSON.stringify([manifest.dependencies, manifest.overrides]))
      .update(contents(join(folder, "package-lock.json")))
      .digest("hex");

  const isUpToDate = () => isPresent && (isManaged || contents(stamp) === fingerprint());
  if (packages.length > 0 && !isUpToDate()) {
    progress(`Installing ${packages.join(", ")}`);
    npmInstall(folder, "the packages in package.json");
    writeFileSync(stamp, fingerprint());
  }

  // The bundle doesn't need this link, but editors and tests do.
  const link = join(modules, "skep");
  if (!existsSync(link)) {
    mkdirSync(modules, { recursive: true });
    rmSync(link, { force: true });
    symlinkSync(relative(modules, SDK), link, "junction");
  }
}
