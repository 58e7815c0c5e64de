import { spawnSync } from "node:child_process";
import { fileURLToPath } from "node:url";

const ROOT = fileURLToPath(new URL("../..", import.meta.url));

/** Runs an example in a process of its own, as its npm script does. */
export function runExample(name: string, args: string[], env: Record<string, string> = {}) {
  const { status, stdout, stderr } = spawnSync(
    process.execPath,
    ["--import", "tsx", `examples/${name}/main.ts`, ...args],
    { cwd: ROOT, env: { ...process.env, ...env }, encoding: "utf8", timeout: 55_000 },
  );
  return { status, stdout, stderr };
}
