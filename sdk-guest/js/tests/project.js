import { spawnSync } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { SDK } from "../tools/project.mjs";

/** Runs the recipe on a project of these files. */
export function build(files) {
  const cwd = mkdtempSync(join(tmpdir(), "skep js é-"));
  try {
    for (const [name, text] of Object.entries(files)) {
      mkdirSync(dirname(join(cwd, name)), { recursive: true });
      writeFileSync(join(cwd, name), text);
    }
    const args = [join(SDK, "tools/build.mjs"), "--wit", join(SDK, "../../wit"), "--out", "a.wasm"];
    return spawnSync(process.execPath, args, { cwd, encoding: "utf8" });
  } finally {
    rmSync(cwd, { recursive: true });
  }
}
