import { expect, test } from "vitest";
import { asSweep } from "../../src/compiler/sweeps.ts";
import { validateProgram } from "../../src/ir/validate.ts";
import { launchOf } from "./support.ts";

const launched = (text, threads = [16, 4, 1], gridDim = [5, 3, 1]) =>
  asSweep({ program: launchOf(text, { threads }).program, gridDim, sweep: undefined, scalars: [7] });

const BY_GLOBAL_INDEX = "const { x: u, y: v } = acc.globalIdx; if (u < n) y[u] = x[v];";

test("a kernel that asks only for globalIdx becomes a sweep over its threads", () => {
  const { program, sweep, scalars } = launched(BY_GLOBAL_INDEX);
  validateProgram(program);
  expect({ sweep, scalars }).toEqual({ sweep: 12 * 80, scalars: [7, 12, 80] });
});

test.each([
  ["its place in the block", "y[acc.globalIdx.x] = acc.threadIdx.x;"],
  ["its block", "y[acc.globalIdx.x] = acc.blockIdx.x;"],
  ["the grid's size", "y[acc.globalIdx.x] = acc.gridDim.x;"],
  ["a barrier", "y[acc.globalIdx.x] = 1; acc.syncBlock(); y[acc.globalIdx.x ^ 1] += 1;"],
  ["its warp", "y[acc.globalIdx.x] = acc.warp.shflUp(x[acc.globalIdx.x], 1);"],
  ["an atomic's result", "y[acc.globalIdx.x + 1] = acc.atomicAdd(y, 0, 1);"],
])("one that knows %s keeps its blocks", (_, text) => {
  expect(launched(text).sweep).toBeUndefined();
});

test("so does one with small blocks, short rows or more than 2^31 threads along an axis", () => {
  expect(launched(BY_GLOBAL_INDEX, [2, 1, 1], [64, 1, 1]).sweep).toBeUndefined();
  expect(launched(BY_GLOBAL_INDEX, [4, 16, 1], [2, 9, 1]).sweep).toBeUndefined();
  expect(launched(BY_GLOBAL_INDEX, [64, 1, 1], [2 ** 25, 1, 1]).sweep).toBeUndefined();
});
