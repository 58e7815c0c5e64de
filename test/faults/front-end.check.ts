import { expect, test } from "vitest";
import { fuzzFrontEnd } from "./fuzz-front-end.ts";

// For a longer search: WARPWEFT_TEST_TEXTS=100000 WARPWEFT_TEST_SEED=7 .ci/faults.sh front-end
const count = Number(process.env.WARPWEFT_TEST_TEXTS ?? 3000);
const seed = Number(process.env.WARPWEFT_TEST_SEED ?? 2);

test("whatever JavaScript compiles can be printed in every language", { timeout: 60 * count }, async () => {
  const { compiled, failures } = await fuzzFrontEnd(seed, count, ["c", "cuda", "hip", "opencl", "wgsl"]);
  expect(failures).toEqual([]);
  expect(compiled).toBeGreaterThan(count / 6);
});
