import { spawnSync } from "node:child_process";
import { BuildError } from "./project.mjs";

/**
 * Installs what a folder's package.json lists. Install scripts don't run: they build native code, which an
 * agent can't use.
 * @type {(folder: string, what: string) => void}
 */
export function npmInstall(folder, what) {
  const args = [
    "install",
    "--ignore-scripts",
    "--include=optional",
    "--no-audit",
    "--no-fund",
    "--loglevel=error",
  ];
  // `npm test` names its own project in this variable. On Windows, npm is a batch file.
  const { npm_config_local_prefix: _, ...env } = process.env;
  const run = spawnSync("npm", args, {
    cwd: folder,
    env,
    encoding: "utf8",
    shell: process.platform === "win32",
  });
  if (run.error) {
    throw new BuildError(
      `can't run npm to install ${what}: ${run.error.message}\n  Install npm, and build again.`,
    );
  }
  if (run.status !== 0) throw new BuildError(`npm can't install ${what}:\n${run.stderr.trimEnd()}`);
}
