import { spawnSync } from "node:child_process";
import { existsSync, mkdtempSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { buildSync } from "esbuild";

const ROOT = fileURLToPath(new URL("../..", import.meta.url));

// The test run removes its cache folder when it ends.
const folder = mkdtempSync(join(process.env.WARPWEFT_CACHE_DIR, "examples-"));
symlinkSync(join(ROOT, "node_modules"), join(folder, "node_modules"), "junction");

/** tsx rewrites an example just so, but takes a second to load the library's files one by one. */
function bundled(name: string): string {
  const outfile = join(folder, `${name}.mjs`);
  if (!existsSync(outfile)) {
    const entryPoints = [join(ROOT, "examples", name, "main.ts")];
    const external = ["koffi", "pngjs", "webgpu"];
    buildSync({ entryPoints, outfile, external, bundle: true, keepNames: true, format: "esm", platform: "node" });
  }
  return outfile;
}

/** Runs an example in a process of its own. */
export function runExample(name: string, args: string[], env: Record<string, string> = {}) {
  const { status, signal, stdout, stderr } = spawnSync(process.execPath, [bundled(name), ...args], {
    cwd: ROOT,
    env: { ...process.env, ...env },
    encoding: "utf8",
    timeout: 170_000,
  });
  return { status: signal ?? status, stdout, stderr };
}
