// Set up before each conformance file on `debug`. It leaves every kernel, as CUDA and HIP, in WARPWEFT_TEST_KERNELS.
import { createHash } from "node:crypto";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll } from "vitest";
import { kernelFor } from "./launches.ts";
import { seen } from "./seen-launches.ts";

const TARGETS = [
  ["cuda", 32],
  ["hip", 32],
  ["hip", 64],
] as const;

afterAll(() => {
  for (const [dialect, lanes] of TARGETS) {
    const folder = join(process.env.WARPWEFT_TEST_KERNELS, `${dialect}-${lanes}`);
    mkdirSync(folder, { recursive: true });
    for (const [program, variants] of seen) {
      if (program.warpSize > lanes) continue;
      for (const launch of variants.values()) {
        const { source, entry, options } = kernelFor(launch, dialect, lanes);
        const name = createHash("sha256").update(source).digest("hex").slice(0, 16);
        writeFileSync(join(folder, `${name}.json`), JSON.stringify({ source, entry, options }));
      }
    }
  }
  seen.clear();
}, 300_000);
