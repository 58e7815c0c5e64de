// fft on the interpreter, which checks every index and finds races, with the strategies of other devices.
import fc from "fast-check";
import { describe, expect, test, vi } from "vitest";
import { complex64, complex128, fft, indices, map, openDevice, struct } from "warpweft";
import { viewsOf } from "../../src/algorithms/fft-tables.ts";
import { checkTransform, layoutsFor, placeOn, scratchOf } from "../support/dense.ts";
import { refused } from "../support/outcomes.ts";

const device = await openDevice("debug");

/** A block holds lines of 16 points, so that 17 is a large prime, and 300 takes three passes. */
const STRATEGIES = {
  processor: { core: { registerBytes: 16, vectorRegisters: 16 }, mostSteps: 2 },
  GPU: { isGpu: true, maxThreadsPerBlock: 16, mostSteps: 2 },
};

describe.each(Object.entries(STRATEGIES))("as a %s", (_, changes) => {
  const place = placeOn(device, changes);

  test("every length gives the transform by its definition", async () => {
    for (const length of [...Array(35).keys(), 49, 64, 77, 125, 143, 300, 512]) {
      await checkTransform(place, {
        shape: [length],
        inverse: length % 3 === 0,
        input: length % 2 ? "out" : undefined,
      });
    }
  });

  test("any axes and layouts do", async () => {
    const cases = fc.record({
      shape: fc.tuple(fc.constantFrom(1, 2, 3), fc.constantFrom(1, 4, 7, 9, 18), fc.constantFrom(2, 5, 8, 17)),
      axes: fc.option(fc.shuffledSubarray([0, -2, 2]), { nil: undefined }),
      inverse: fc.boolean(),
      input: fc.constantFrom("out", undefined),
      layouts: fc.record({ input: layoutsFor(3), out: layoutsFor(3) }),
    });
    await fc.assert(
      fc.asyncProperty(cases, (given) => checkTransform(place, given)),
      { seed: 1, numRuns: 20 },
    );
  });

  test("a real input counts as complex", async () => {
    for (const shape of [[3, 12], [40], [19]]) await checkTransform(place, { shape, input: "f32", inverse: true });
  });
});

const place = placeOn(device, STRATEGIES.processor);
const { queue } = place;

test("complex128 is exact to its last bits, and takes inputs of other types", async () => {
  await checkTransform(place, { shape: [360], type: complex128, input: "i16" });
  await checkTransform(place, { shape: [101], type: complex128, input: complex64, inverse: true });
});

test("a view of the highest rank, no two of whose dimensions join, has more than one launch to a pass", async () => {
  const root = device.alloc(complex64, [3, 3, 3, 3, 3, 3, 3, 18]);
  const box = root.subView(Array(8).fill(0), [2, 2, 2, 2, 2, 2, 2, 18]);
  fft(queue, box, 1, { axes: [-1] });
  const sizes = (await queue.read(box)).map(({ re, im }) => Math.round(Math.hypot(re, im)));
  expect(sizes).toEqual(sizes.map((_, n) => (n % 18 === 0 ? 18 : 0)));
});

test("sources and typed arrays are inputs, and a NaN spoils only its own line", async () => {
  const out = device.alloc(complex64, [2, 2]);
  fft(
    queue,
    out,
    map((n) => ({ re: n === 3 ? Number.NaN : n, im: 1 }), indices([2, 2])),
    { axes: [1] },
  );
  expect((await queue.read(out)).map(({ re }) => re)).toEqual([1, -1, Number.NaN, Number.NaN]);
  fft(queue, out.select(0, 1), Float32Array.of(5, 3));
  expect((await queue.read(out)).map(({ re }) => re)).toEqual([1, -1, 8, 2]);
});

test("wrong shapes, types, options and overlaps are refused", () => {
  const [out, square] = [device.alloc(complex64, [2, 3]), device.alloc(complex64, [3, 3])];
  refused("shape-mismatch", () => fft(queue, out, square));
  refused("bad-type", () => fft(queue, new Float32Array(4), new Float32Array(4)));
  for (const type of ["i64", "bool", struct({ x: "f32", y: "f32" })]) {
    refused("type-mismatch", () => fft(queue, out, device.alloc(type, [2, 3])));
  }
  for (const axes of [1, [2], [-3], [0.5], [1, -1], ["0"]]) refused("bad-value", () => fft(queue, out, out, { axes }));
  refused("bad-option", () => fft(queue, out, out, { axis: 0 }));
  refused("bad-option", () => fft(queue, out, out, { inverse: "yes" }));
  refused("overlap", () => fft(queue, square, square.transposed()));
  refused("overlap", () => fft(queue, out, out.field("re")));
});

test("a call that is repeated heeds other options, and tables that have gone", async () => {
  const [input, out] = [device.from(Float32Array.of(1, 2, 3, 4), [2, 2]), device.alloc(complex64, [2, 2])];
  const realParts = async (options?) => (fft(queue, out, input, options), [...(await queue.read(out.field("re")))]);
  const axes = [0];
  expect(await realParts({ axes })).toEqual([4, 6, -2, -2]);
  axes[0] = 1;
  expect(await realParts({ axes })).toEqual([3, -1, 7, -1]);
  expect(await realParts({ axes, inverse: true })).toEqual([1.5, -0.5, 3.5, -0.5]);
  refused("bad-value", () => fft(queue, out, input, { axes: 1 }));
  for (const key of ["large", "next"]) viewsOf([{ key, make: () => new Float64Array(2 ** 23) }], "f64", device);
  expect(await realParts({ axes })).toEqual([3, -1, 7, -1]);
});

test("a device keeps 64 MiB of tables beyond those of its last call", () => {
  const from = vi.fn(({ byteLength }) => ({ span: byteLength, storage: { dispose: vi.fn() } }));
  const fake = { from };
  const use = (key) => viewsOf([{ key, make: () => new Float64Array(2 ** 22) }], "f64", fake)[0];
  const [a, b, c, again, d] = ["a", "b", "c", "a", "d"].map(use);
  expect([again === a, from.mock.calls.length]).toEqual([true, 4]);
  expect([a, b, c, d].map(({ storage }) => storage.dispose.mock.calls.length)).toEqual([0, 1, 0, 0]);
});

test("scratch memory is as the manual states", () => {
  const copiesFor = (shape, isInPlace) =>
    scratchOf((queue, alloc) => {
      const out = alloc(complex64, shape);
      fft(queue, out, isInPlace ? out : alloc(complex64, shape), { axes: [1] });
    }) /
    (8 * shape[0] * shape[1]);
  expect([copiesFor([64, 256], true), copiesFor([1, 2 ** 16], false), copiesFor([1, 2 ** 16], true)]).toEqual([
    0, 0, 1,
  ]);
  expect([copiesFor([64, 251], true), copiesFor([1, 4093], true)]).toEqual([512 / 251, (2 * 8192) / 4093]);
});
