// Runs programs on several ranks, against the built package.
import { execFileSync, spawn } from "node:child_process";
import { copyFileSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { buildSync } from "esbuild";
import { afterAll } from "vitest";
import type { Launch } from "../../bench/launchers.ts";

const root = fileURLToPath(new URL("../..", import.meta.url));
const folder = mkdtempSync(join(tmpdir(), "warpweft-mpi-"));
afterAll(() => rmSync(folder, { recursive: true, force: true }));

symlinkSync(join(root, "node_modules"), join(folder, "node_modules"));
copyFileSync(join(root, "package.json"), join(folder, "package.json"));
execFileSync(process.execPath, [join(root, "scripts/build.mjs"), join(folder, "dist"), "--no-types"]);

let count = 0;

/** A TypeScript program of the project, as a file that Node runs. */
export function built(path: string): string {
  const outfile = join(folder, `program-${count++}.js`);
  buildSync({
    entryPoints: [join(root, path)],
    outfile,
    bundle: true,
    format: "esm",
    platform: "node",
    external: ["warpweft"],
  });
  return outfile;
}

/** `text` has the package as `ww`, and an open `world`, `device` and `queue`. `first` runs before those open. */
export function written(text: string, first = ""): string {
  const file = join(folder, `program-${count++}.js`);
  const opening = `import * as ww from "warpweft";
    import { openWorld } from "warpweft/mpi";
    ${first}
    const world = await openWorld();
    const device = await ww.openDevice();
    const queue = device.createQueue();`;
  writeFileSync(file, `${opening}\n${text}`);
  return file;
}

export interface Setting {
  launch?: Launch;
  ranks?: number;
  /** Options of the launcher. */
  flags?: string[];
  env?: Record<string, string>;
}

/** The lines of standard output come sorted, as ranks print in any order. */
export function run({ launch, ranks = 2, flags = [], env }: Setting, ...program: string[]) {
  const [command, ...args] = [...(launch?.command(ranks) ?? []), ...flags, process.execPath, ...program];
  const child = spawn(command, args, {
    // Open MPI gives each rank a terminal, on which Node would colour what it prints.
    env: { ...process.env, FORCE_COLOR: "0", WARPWEFT_DEVICE: "debug", ...launch?.env, ...env },
    stdio: ["ignore", "pipe", "pipe"],
    timeout: 150_000,
  });
  let [stdout, stderr] = ["", ""];
  child.stdout.on("data", (data) => (stdout += data));
  child.stderr.on("data", (data) => (stderr += data));
  return new Promise<{ status: number | string; lines: string[]; stderr: string }>((resolve) =>
    child.on("close", (code, signal) => {
      const lines = stdout.split(/\r?\n/).filter(Boolean).sort();
      resolve({ status: child.killed ? "timed out" : (signal ?? code!), lines, stderr });
    }),
  );
}
