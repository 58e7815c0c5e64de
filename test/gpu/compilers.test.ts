import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { compile } from "../../src/drivers/cuda-like/compiler.ts";
import { inBackground } from "../../src/drivers/native/background.ts";
import { compilerFor, folderIn } from "./toolchains.ts";

/** Starting a compilation costs far more than a small kernel does. */
const BATCH_CHARACTERS = 150_000;

function batchesIn(folder: string, files: string[]) {
  const batches = [];
  for (const file of files) {
    const { source, entry, options } = JSON.parse(readFileSync(join(folder, file), "utf8"));
    let batch = batches.find((one) => `${one.options}` === `${options}` && one.source.length < BATCH_CHARACTERS);
    if (!batch) {
      batch = { options, source: "", entries: [] };
      batches.push(batch);
    }
    const name = `kernel_${file.slice(0, 16)}`;
    batch.entries.push(name);
    batch.source += `namespace of_${name} {\n#line 1 "${file}"\n${source.replace(` ${entry}(`, ` ${name}(`)}}\n`;
  }
  return batches;
}

// Each compiler gets every kernel for one architecture, and a fixed half for its other.
test.for([
  ["sm_75", "cuda-32", 2],
  ["sm_90", "cuda-32", 1],
  ["gfx90a", "hip-64", 1],
  ["gfx1100", "hip-32", 2],
])("the conformance kernels compile for %s", { timeout: 900_000 }, async ([architecture, kind, step], { skip }) => {
  const compiler = await compilerFor(architecture, skip);
  const folder = join(folderIn("WARPWEFT_TEST_KERNELS", skip), kind);
  const all = readdirSync(folder).sort();
  expect(all.length).toBeGreaterThan(300);
  const files = all.filter((_, n) => process.env.WHOLE_SUITE || n % step === 0);
  const batches = batchesIn(folder, files);
  const problems = await Promise.all(
    batches.map(({ source, options, entries }) =>
      inBackground(compile(compiler, source, options)).then(
        (code) => entries.filter((entry) => !Buffer.from(code).includes(entry)),
        (error) => error.message,
      ),
    ),
  );
  expect(problems.flat()).toEqual([]);
  console.log(`${files.length} kernels compiled for ${architecture}.`);
});
