// matmul on the interpreter, which checks every index and finds races, with the strategies of other devices.
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { complex64, emit, indices, map, matmul, openDevice } from "warpweft";
import { checkProduct, layoutsFor, placeOn, scratchOf } from "../support/dense.ts";
import { refused } from "../support/outcomes.ts";

const device = await openDevice("debug");

/** Small vectors, blocks and chunks, so that small products cross their borders. */
const STRATEGIES = {
  processor: { core: { registerBytes: 16, vectorRegisters: 32 }, multiprocessors: 3, mostSteps: 1 },
  GPU: { isGpu: true, warpSize: 8, maxThreadsPerBlock: 16, mostSteps: 1 },
};

describe.each(Object.entries(STRATEGIES))("as a %s", (_, changes) => {
  const place = placeOn(device, changes);

  test("any shape and layout gives JavaScript's product", async () => {
    const side = fc.constantFrom(1, 2, 4, 5, 8, 9, 11, 12, 13, 15, 16, 17, 33);
    const cases = fc.record({
      m: side,
      n: side,
      k: fc.constantFrom(1, 3, 7, 8, 9, 15, 16, 17, 35),
      layouts: fc.record({ a: layoutsFor(2), b: layoutsFor(2), out: layoutsFor(2) }),
      accumulate: fc.boolean(),
      spoiled: fc.boolean(),
    });
    const property = fc.asyncProperty(cases, ({ m, n, k, ...rest }) =>
      checkProduct(place, { a: [m, k], b: [k, n], ...rest }),
    );
    await fc.assert(property, { seed: 1, numRuns: 60 });
  });

  test("a long k is summed in chunks", async () => {
    await checkProduct(place, { a: [2, 9, 257], b: [257, 13], accumulate: true });
    await checkProduct(place, { a: [5, 513], b: [513] });
    await checkProduct(place, { a: [2, 600], b: [600, 9] });
  });

  test("halves sum in f32, and bytes in i32", async () => {
    await checkProduct(place, { a: [9, 17], b: [17, 13], types: ["f32", "f16", "bf16"] });
    await checkProduct(place, { a: [3, 40], b: [40], types: ["i32", "u8", "i8"] });
  });
});

const place = placeOn(device, {});
const { queue } = place;
const matrix = (shape, type = "f32") => device.alloc(type, shape);

test("a processor's threads share a matrix, and a GPU has larger tiles for a large one", async () => {
  await checkProduct(placeOn(device, { core: { registerBytes: 64, vectorRegisters: 32 }, multiprocessors: 4 }), {
    a: [70, 258],
    b: [258, 64],
  });
  await checkProduct(placeOn(device, { ...STRATEGIES.GPU, multiprocessors: 1 }), { a: [33, 9], b: [9, 65] });
});

test("a processor's task takes several tiles of dot products, of which the last may be short", async () => {
  await checkProduct(place, { a: [259, 17], b: [17] });
  await checkProduct(place, { a: [390, 16], b: [16, 5], accumulate: true });
});

test("batches broadcast, and either factor may be a vector", async () => {
  const order = { order: [1, 0, 2, 3] };
  await checkProduct(place, { a: [2, 1, 3, 4], b: [3, 4, 2], layouts: { out: order } });
  await checkProduct(place, { a: [4], b: [2, 4, 3] });
  await checkProduct(place, { a: [2, 3, 4], b: [4] });
  await checkProduct(place, { a: [5], b: [5] });
  await checkProduct(place, { a: [2, 9, 20], b: [1, 20, 2] });
  await checkProduct(place, { a: [1024, 2, 3], b: [3, 2], accumulate: true });
});

test("an empty k gives zeros, and an empty result is no work", async () => {
  for (const accumulate of [false, true]) await checkProduct(place, { a: [2, 0], b: [0, 3], accumulate });
  await checkProduct(place, { a: [0, 4], b: [4, 3] });
  await checkProduct(place, { a: [0, 2, 4], b: [4, 3] });
});

test("typed arrays stand for vectors, and for the one element of their product", async () => {
  const dot = new Float64Array(1);
  matmul(queue, dot, Float64Array.of(1, 2, 3), Float64Array.of(4, 5, 6));
  await queue.wait();
  expect([...dot]).toEqual([32]);
});

test("sources may be either factor, and integers wrap as in a store", async () => {
  const [floats, words] = [matrix([2, 2]), matrix([1, 1], "i32")];
  matmul(
    queue,
    floats,
    indices([2, 3]),
    map((n) => n / 2, indices([3, 2])),
  );
  expect([...(await queue.read(floats))]).toEqual([5, 6.5, 14, 20]);
  const large = (shape) => map((n) => (n + 100_001) | 0, indices(shape));
  matmul(queue, words, large([1, 2]), large([2, 1]));
  expect([...(await queue.read(words))]).toEqual([(100_001 ** 2 + 100_002 ** 2) | 0]);
});

test("wrong shapes, types, options and overlaps are refused", () => {
  const [out, a, b] = [matrix([2, 4]), matrix([2, 3]), matrix([3, 4])];
  refused("shape-mismatch", () => matmul(queue, out, a, b.transposed()));
  refused("shape-mismatch", () => matmul(queue, out.transposed(), a, b));
  refused("shape-mismatch", () => matmul(queue, matrix([2, 1]), a, matrix([3])));
  refused("shape-mismatch", () => matmul(queue, matrix([2, 2, 4]), matrix([2, 2, 3]), matrix([5, 3, 4])));
  refused("rank-mismatch", () => matmul(queue, out, matrix([]), b));
  refused("bad-input", () => matmul(queue, out, a, 2));
  refused("type-mismatch", () => matmul(queue, out, a, matrix([3, 4], "f64")));
  refused("type-mismatch", () => matmul(queue, matrix([2, 4], "i32"), a, b));
  refused("type-mismatch", () =>
    matmul(
      queue,
      out,
      map((x) => [x], a),
      b,
    ),
  );
  refused("type-mismatch", () =>
    matmul(
      queue,
      matrix([2, 4], "i32"),
      map((x) => x / 2, a),
      matrix([3, 4], "i8"),
    ),
  );
  for (const type of ["f16", "u8", complex64]) refused("bad-type", () => matmul(queue, matrix([2, 4], type), a, b));
  refused("bad-option", () => matmul(queue, out, a, b, { accumulate: 1 }));
  refused("bad-option", () => matmul(queue, out, a, b, { add: true }));
  refused("read-only", () => matmul(queue, out.asReadonly(), a, b));
  const square = matrix([3, 3]);
  refused("overlap", () => matmul(queue, square, square, matrix([3, 3])));
  refused("overlap", () =>
    matmul(
      queue,
      square.select(0, 0),
      matrix([3, 3]),
      map((x) => x, square.select(1, 0)),
    ),
  );
});

test("a GPU computes no index in f64", async () => {
  for (const columns of [1, 100]) {
    const [out, a, b] = [matrix([100, columns]), matrix([100, 100]), matrix([100, columns])];
    const [code] = await emit((one) => matmul(one, out, a, b), "cuda");
    expect(code).not.toContain("double");
  }
});

test("scratch memory is as the manual states", () => {
  const bytesFor = (out, a, b) =>
    scratchOf((queue, alloc) => matmul(queue, ...[out, a, b].map((one) => alloc("f32", one))));
  expect(bytesFor([500, 300], [500, 4000], [4000, 300])).toBe(0);
  expect(bytesFor([9000, 3], [9000, 64], [64, 3])).toBe(64 * 3 * 4);
  expect(bytesFor([64, 64], [64, 2 ** 17], [2 ** 17, 64])).toBe(32 * 64 * 64 * 4);
  const ofSource = (b) =>
    scratchOf((queue, alloc) => matmul(queue, alloc("f32", [20, ...b]), indices([20, 64]), alloc("f32", [64, ...b])));
  expect([ofSource([]), ofSource([30])]).toEqual([0, 20 * 64 * 4]);
});
