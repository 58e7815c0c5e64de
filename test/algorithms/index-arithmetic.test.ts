// Plain numbers are exact, so an index whose range the compiler cannot bound would silently take 64 bits.
import { expect, test } from "vitest";
import { filter, histogram, openDevice, reduceByKey, reduceInto, scan, searchSorted, sort, topK } from "warpweft";
import { Recorder } from "../../src/algorithms/executor.ts";
import { printProgram } from "../../src/ir/print.ts";
import { programsOf } from "../../src/language/compile.ts";
import { isView } from "../../src/runtime/view.ts";

const SIZE = 2 ** 24;

const device = await openDevice("debug");
const [x, y] = [device.alloc("f32", SIZE), device.alloc("f32", SIZE)];
const [keys, few] = [device.alloc("i32", SIZE), device.alloc("i32", 100)];
const add = (a, b) => (a + b) | 0;

const CALLS = {
  reduceInto: (queue) => reduceInto(queue, few.subView(0, 1), keys.reshape([4096, 4096]).transposed(), add, 0),
  scan: (queue) => scan(queue, keys, keys, add, 0),
  filter: (queue) => filter(queue, y, x, (v) => v > 0),
  sort: (queue) => sort(queue, x),
  topK: (queue) => topK(queue, y.subView(0, 100), few, x),
  reduceByKey: (queue) => reduceByKey(queue, few, keys, 1, add, 0),
  searchSorted: (queue) => searchSorted(queue, keys, x, y),
};

function wideLinesOf(call, target): string[] {
  const recorder = new Recorder(target);
  call(recorder);
  return recorder.launches.flatMap(({ kernel, grid: { blocks = SIZE / 256, threads = 256 }, args }) => {
    const warpSize = kernel.options.warpSize ?? recorder.strategy.warpSize;
    const machine = { blockDim: [threads, 1, 1], warpSize, constants: [], lacksF64: target === "wgsl" };
    const launch = { scalars: args.filter((one) => !isView(one)), views: args.filter(isView), gridDim: [blocks, 1, 1] };
    return printProgram(programsOf(kernel, machine).narrowings.for(launch)).match(/.*: [fi]64 .*/g) ?? [];
  });
}

test.for(Object.keys(CALLS))("%s computes its indices in 32 bits", (name) => {
  expect([...wideLinesOf(CALLS[name], "c"), ...wideLinesOf(CALLS[name], "wgsl")]).toEqual([]);
});

test("histogram searches its bins in 32 bits, and shows f64 where that is meant", () => {
  const call = (queue) => histogram(queue, few.as("u32"), x, { min: 0, max: 1 });
  expect([wideLinesOf(call, "wgsl").length, wideLinesOf(call, "c").length > 0]).toEqual([0, true]);
});
