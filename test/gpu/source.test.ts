import { expect, test } from "vitest";
import { emit, kernel, readonlyView, view } from "warpweft";
import { denseFacts } from "../../src/codegen/facts.ts";
import { MOST_BLOCKS } from "../../src/codegen/gpu-c/abi.ts";
import { compile } from "../../src/compiler/compile.ts";
import { gpuCTarget } from "../../src/compiler/targets/gpu-c.ts";
import { gridFacts, slicesOf, wholeGrid } from "../../src/drivers/gpu/grids.ts";
import { compileKernel } from "../../src/language/compile.ts";

const saxpy = kernel(
  ["f32", readonlyView("f32"), view("f32")],
  (acc, a, x, y) => {
    for (const i of acc.elements(y.length)) y[i] = a * x[i] + y[i];
  },
  { name: "saxpy" },
);

const search = kernel(
  [view("f32"), readonlyView("f32", 2), "f32"],
  (acc, totals, table, limit) => {
    const [rows, columns] = table.shape;
    const column = acc.globalIdx.x;
    let total = 0;
    for (let row = 0; row < rows && column < columns; row++) {
      const entry = table[row][column];
      if (entry > limit) break;
      total += acc.warp.shflXor(entry, 1);
    }
    totals[column] = total;
  },
  { name: "search" },
);

test.each(["cuda", "hip", "opencl"] as const)("the %s source of two kernels", async (target) => {
  const sources = await Promise.all([saxpy, search].map((one) => emit(one, target)));
  await expect(sources.join("\n")).toMatchFileSnapshot(`snapshots/${target}.txt`);
});

test("loops and branches stay structured, with the user's names", async () => {
  const collatz = kernel([view("i32"), "i32"], (acc, steps, rounds) => {
    for (let round = 0; round < rounds; round++) {
      let value = acc.globalIdx.x + round;
      let count = 0;
      while (value > 1) {
        if (count > 1000) break;
        value = value % 2 === 0 ? value >> 1 : 3 * value + 1;
        count++;
      }
      if (count === 0) continue;
      steps[round] = count;
    }
  });
  const source = await emit(collatz, "cuda");
  expect(source).toMatch(/for \(i32 (my_)?round_? = 0; \w+ < rounds; \w+\+\+\)/);
  expect(source).toContain("if (count > 1000) break;");
  expect(source).not.toContain("goto");
});

test('math: "exact" fuses nothing, whatever the compiler is told', async () => {
  const exact = kernel([view("f32")], (_, x) => void (x[0] = x[1] * x[2] + x[3]), { math: "exact" });
  expect(await emit(exact, "cuda")).toContain("__fmul_rn(x[1], x[2]) + x[3]");
  expect(await emit(exact, "hip")).toContain("#pragma clang fp contract(off)");
  expect(await emit(exact, "opencl")).toContain("#pragma OPENCL FP_CONTRACT OFF");
});

test("emit uses the warp size of the target's hardware, and CUDA has no larger one", async () => {
  const size = (options) => kernel([view("i32")], (acc, x) => void (x[0] = acc.warp.size), options);
  expect(await emit(size({}), "cuda")).toContain("x[0] = 32;");
  expect(await emit(size({}), "hip")).toContain("x[0] = 64;");
  await expect(emit(size({ warpSize: 64 }), "cuda")).rejects.toMatchObject({ code: "warp-size" });
});

test("the slices of a grid fit the hardware, and add up to it", () => {
  const blocks = [2 ** 22 + 5, 70_000, 131_071] as const;
  const slices = slicesOf({ blocks, threads: [1, 1, 1] });
  const volume = (sides) => sides.reduce((product, side) => product * BigInt(side), 1n);
  expect(slices.reduce((sum, slice) => sum + volume(slice.blocks), 0n)).toBe(volume(blocks));
  expect(new Set(slices.map(({ firstBlock }) => `${firstBlock}`)).size).toBe(2 * 2 * 3);
  expect(slices.every((slice) => slice.blocks.every((count, axis) => count <= MOST_BLOCKS[axis]))).toBe(true);
});

test("a sweep too long for its threads' indices falls back to a loop", () => {
  const program = compileKernel(saxpy, { blockDim: [256, 1, 1], warpSize: 32, constants: [] });
  const factsAt = (length) =>
    gridFacts({ program, gridDim: [1, 1, 1], sweep: 1, scalars: [1], views: [{ shape: [1] }, { shape: [length] }] });
  expect(factsAt(2 ** 28)).toEqual({ covers: true, large: false });
  expect(factsAt(2 ** 30 + 1)).toEqual({ covers: true, large: true });
  expect(factsAt(2 ** 31 - 1)).toEqual({ covers: false, large: false });
});

test("atomics that the hardware would get wrong are loops of compare-and-swap", () => {
  function loopsIn(dialect, { onHost = false, math = "default" } = {}) {
    const update = (acc, words, floats) => {
      acc.atomicAdd(words, 0, 1);
      acc.atomicXor(words, 1, 1);
      acc.atomicMax(words, 2, 1);
      acc.atomicAdd(floats, 0, 1);
    };
    const made = kernel([view("u32"), view("f32")], update, { math });
    const program = compileKernel(made, { blockDim: [64, 1, 1], warpSize: 32, constants: [] });
    const dense = denseFacts(program.views, false);
    const facts = { ...dense, views: dense.views.map((one) => ({ ...one, onHost })) };
    const { source } = compile(program, facts, gpuCTarget({ dialect, lanes: 32 }));
    return [...new Set(source.match(/(?<=ww_atomic_)\w+/g))].sort();
  }
  expect([loopsIn("cuda"), loopsIn("hip")]).toEqual([[], []]);
  expect(loopsIn("cuda", { math: "exact" })).toEqual(["add_f32"]);
  expect(loopsIn("hip", { onHost: true })).toEqual(["add_f32", "max_u32", "xor_u32"]);
});

test("a sweep's blocks shrink to what the driver gives its kernel, and a named block stays", () => {
  const program = compileKernel(saxpy, { blockDim: [256, 1, 1], warpSize: 1, constants: [] });
  const views = [1, 2].map(() => ({ shape: [1000], pitches: [4] }));
  const launch = { program, gridDim: [4, 1, 1], sweep: 1000, scalars: [1], views };
  const code = { blockDim: [256, 1, 1], elementsPerThread: 1 };
  expect(wholeGrid(code, launch, 64)).toEqual({ blocks: [16, 1, 1], threads: [64, 1, 1] });
  expect(wholeGrid(code, { ...launch, sweep: undefined }, 64)).toEqual({ blocks: [4, 1, 1], threads: [256, 1, 1] });
});
