import { expect, test } from "vitest";
import { fuzzFrontEnd } from "./fuzz-front-end.ts";

test("any JavaScript compiles to valid IR, or is a CompileError with a caret", async () => {
  const { compiled, refusals, failures } = await fuzzFrontEnd(1, 1000, []);
  expect(failures).toEqual([]);
  expect(compiled).toBeGreaterThan(150);
  expect(refusals.size).toBeGreaterThan(15);
});
