// A folder in which the built package is installed, as it is in a reader's project.
import { spawn } from "node:child_process";
import { mkdirSync, mkdtempSync, readdirSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { ROOT, read } from "./pages.ts";

export const MANIFEST = JSON.parse(read("package.json"));

export function makeProject(): string {
  const folder = mkdtempSync(join(tmpdir(), "warpweft-docs-"));
  const modules = join(folder, "node_modules");
  mkdirSync(join(modules, ".bin"), { recursive: true });
  writeFileSync(join(folder, "package.json"), '{ "type": "module" }');
  const packages = readdirSync(join(ROOT, "node_modules")).filter((name) => !name.startsWith("."));
  for (const name of [...packages, ".bin/tsx", ".bin/tsc", ".bin/esbuild"]) {
    symlinkSync(join(ROOT, "node_modules", name), join(modules, name));
  }
  symlinkSync(ROOT, join(modules, "warpweft"));
  const command = `#!/bin/sh\nexec node "${join(ROOT, MANIFEST.bin.warpweft)}" "$@"\n`;
  writeFileSync(join(modules, ".bin/warpweft"), command, { mode: 0o755 });
  return folder;
}

// Vitest's own settings must not reach a reader's program, and npx must find its commands here or fail.
const { WARPWEFT_DEVICE, FORCE_COLOR, NODE_ENV, ...INHERITED } = process.env;
const env = { ...INHERITED, npm_config_offline: "true", npm_config_yes: "false" };

export interface Outcome {
  readonly status: number | string;
  readonly stdout: string;
  readonly stderr: string;
}

export function run(cwd: string, command: string, ...args: string[]): Promise<Outcome> {
  const child = spawn(command, args, { cwd, env, stdio: ["ignore", "pipe", "pipe"], timeout: 150_000 });
  const output = { stdout: "", stderr: "" };
  child.stdout.setEncoding("utf8").on("data", (data) => (output.stdout += data));
  child.stderr.setEncoding("utf8").on("data", (data) => (output.stderr += data));
  return new Promise((resolve, reject) => {
    child.on("error", reject).on("close", (code, signal) => resolve({ ...output, status: signal ?? code! }));
  });
}
