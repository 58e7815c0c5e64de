// How much longer the README's first program takes than an empty one, from the start of `node` to its exit.
import { strictEqual } from "node:assert";
import { execFileSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { transformSync } from "esbuild";
import { median } from "../../examples/support.ts";
import { inOutput, inRoot } from "../paths.ts";
import type { Figures } from "./index.ts";

function writePrograms(): [program: string, empty: string] {
  const code = readFileSync(inRoot("README.md"), "utf8").match(/```(?:ts|js)\n(.*?)```/s)?.[1];
  if (!code) throw new Error("README.md has no program.");
  const [program, empty] = [inOutput("first-result.mjs"), inOutput("empty.mjs")];
  writeFileSync(program, transformSync(code, { loader: "ts" }).code);
  writeFileSync(empty, "");
  return [program, empty];
}

export function firstResult(device: string, quick: boolean): Figures {
  const [program, empty] = writePrograms();
  const caches = mkdtempSync(join(tmpdir(), "warpweft-bench-"));
  function run(file: string, cache: string, on = device): { time: number; output: string } {
    const env = { ...process.env, WARPWEFT_DEVICE: on, WARPWEFT_CACHE_DIR: join(caches, cache) };
    const start = performance.now();
    const output = execFileSync(process.execPath, [file], { env, encoding: "utf8" });
    return { time: performance.now() - start, output };
  }
  try {
    const expected = run(program, "interpreted", "debug").output;
    const [cold, warm]: number[][] = [[], []];
    for (let round = 0; round < (quick ? 1 : 5); round++) {
      // The first run fills a new cache, and the second finds it warm.
      for (const times of [cold, warm]) {
        const { time, output } = run(program, `cache-${round}`);
        strictEqual(output, expected);
        times.push(time - run(empty, "none").time);
      }
    }
    return { coldStart: median(cold), warmStart: median(warm) };
  } finally {
    rmSync(caches, { recursive: true });
  }
}
