// What reduce and scan make of an operator and its start: JavaScript's own fold is the oracle.
import { expect } from "vitest";
import { DeviceError, helper, indices, map, reduce, reduceByKey, reduceInto, scan, struct } from "warpweft";
import { adjustStrategy } from "../../src/algorithms/strategy.ts";
import { conformance, range } from "../support/conformance.ts";
import { refused } from "../support/outcomes.ts";
import { compose, randomIntegers, randomMaps, withEachStrategy } from "../support/strategies.ts";

const add = (a, b) => a + b;
const lastNonzero = (a, b) => (b !== 0 ? b : a);

/** The start, and then each running total as an array of this class holds it. */
function totals(Class, values, op, start) {
  const all = new Class(values.length + 1);
  all[0] = start;
  for (const [n, value] of values.entries()) all[n + 1] = op(all[n], value);
  return [...all];
}

async function expectTotals({ device, queue, read }, Class, data, op, start) {
  const expected = totals(Class, data, op, start);
  const [x, out, one] = [data, new Class(data.length), new Class(1)].map((array) => device.from(array));
  scan(queue, out, x, op, start);
  expect(await read(out), String(op)).toEqual(expected.slice(1));
  scan(queue, out, x, op, start, { exclusive: true });
  expect(await read(out), String(op)).toEqual(expected.slice(0, -1));
  reduceInto(queue, one, x, op, start);
  expect(await read(one), String(op)).toEqual(expected.slice(-1));
}

withEachStrategy("the start counts once, though it is not neutral", async (context) => {
  for (const size of [0, 1, 4321]) await expectTotals(context, Int32Array, randomMaps(size), compose, 0x30005);
  await expectTotals(context, Uint16Array, new Uint16Array(4321).fill(1), add, 100);
});

conformance("the start counts once for any operator and type", async (context) => {
  const { device, queue, read } = context;
  adjustStrategy(queue, { mostSteps: 3 });
  const sparse = Int32Array.from(range(700, (n) => (n % 150 === 70 ? n : 0)));
  await expectTotals(context, Int32Array, sparse, lastNonzero, 5);
  await expectTotals(
    context,
    Uint8ClampedArray,
    Uint8ClampedArray.from(sparse, (v) => v % 9),
    add,
    100,
  );
  await expectTotals(
    context,
    Int8Array,
    Int8Array.from(randomMaps(700), (v) => v | 1),
    (a, b) => a * b,
    3,
  );

  const pair = struct({ sum: "i32", last: "i32" });
  const sums = device.alloc(pair, 7);
  const pairs = map((v) => ({ sum: v, last: v }), device.from(sparse, [100, 7]));
  const join = (a, b) => ({ sum: a.sum + b.sum, last: b.last !== 0 ? b.last : a.last });
  reduceInto(queue, sums, pairs, join, { sum: 1000, last: -1 }, { axis: 0 });
  const column = (x) => range(100, (y) => ({ sum: sparse[7 * y + x], last: sparse[7 * y + x] }));
  expect(await read(sums)).toEqual(range(7, (x) => column(x).reduce(join, { sum: 1000, last: -1 })));
});

conformance("a fold as for an array gives JavaScript's answer", async (context) => {
  adjustStrategy(context.queue, { mostSteps: 3 });
  const data = Float32Array.from(randomIntegers(700, -40, 40), (v) => v / 4);
  await expectTotals(context, Float32Array, data, (total, v) => total + v * v, 3);
  await expectTotals(context, Int16Array, data, (count, v) => (v > 0.5 ? count + 100 : count), -7);
  await expectTotals(context, Float32Array, data, (most, v) => (Math.abs(v) > most ? Math.abs(v) : most), 0);
  await expectTotals(context, Int32Array, randomMaps(700), (product, v) => Math.imul(product, v | 1), 3);
});

conformance("the total of a fold is of its start's kind", async ({ device, queue }) => {
  const data = Float32Array.from(randomIntegers(700, -40, 40));
  const summary = ({ count, range, isAnyLarge }, v) => ({
    count: count + 1,
    range: [Math.min(range[0], v), Math.max(range[1], v)],
    isAnyLarge: isAnyLarge || v > 39,
  });
  for (const [op, start] of [
    [(total, v) => total - v, 0.5],
    [(all, v) => all && v > -40, true],
    [(total, v) => total + BigInt(v) * 2n ** 40n, 1n],
    [summary, { count: 0, range: [Infinity, -Infinity], isAnyLarge: false }],
  ]) {
    expect(await reduce(queue, device.from(data), op, start), String(op)).toEqual(data.reduce(op, start));
  }
  const points = map((x, id) => ({ x, id }), device.from(data), indices(700));
  const sum = data.reduce(add, 1);
  expect(await reduce(queue, points, (total, { x }) => total + x, 1)).toBe(sum);
  const xs = map((x) => ({ x }), device.from(data));
  expect(
    await reduce(queue, xs, (a, b) => ({ sum: a.sum + b.x }), { sum: 1 }, { type: struct({ sum: "f32" }) }),
  ).toEqual({ sum });
  const lessEach = helper((total, v) => total - v, { warpSize: device.warpSize });
  expect(await reduce(queue, device.from(data), lessEach, -1)).toBe(-sum);
});

conformance("a fold counts past what an f32 holds", async ({ device, queue, needs }) => {
  needs(device.features.has("f64"), "f64");
  const x = device.from(Float32Array.of(1, -1, 1, 1));
  expect(await reduce(queue, x, (count, v) => count + (v > 0 ? 1 : 0), 2 ** 24)).toBe(2 ** 24 + 3);
  const samples = new Int16Array(1024).fill(-32768);
  expect(await reduce(queue, device.from(samples), (total, v) => total + v * v * 8, 0)).toBe(2 ** 43);
});

conformance("an operator that passes over NaN does so at the start of a run too", async (context) => {
  const { device, queue } = context;
  adjustStrategy(queue, { mostSteps: 3 });
  const data = Float32Array.from(range(700, (n) => (n % 7 === 5 ? n : Number.NaN)));
  await expectTotals(context, Float32Array, data, (a, b) => (b > a ? b : a), -Infinity);
  const pairs = map((value, index) => ({ value, index }), device.from(data), indices(700));
  const best = await reduce(queue, pairs, (a, b) => (b.value > a.value ? b : a), { value: 0, index: -1 });
  expect(best).toEqual({ value: 698, index: 698 });
});

withEachStrategy("a fold may pick its terms by comparing them with the total", async ({ device, queue, read }) => {
  const picks = ({ low, high, lastLow, farthest, leastAbove }, v) => {
    const size = Math.abs(v);
    if (size >= farthest) farthest = size;
    return {
      low: v < low ? v : low,
      high: high < -v ? -v : high,
      lastLow: v <= lastLow ? v : lastLow,
      farthest,
      leastAbove: v > 3 && v < leastAbove ? v : leastAbove,
    };
  };
  const type = struct({ low: "f32", high: "f32", lastLow: "f32", farthest: "f32", leastAbove: "f32" });
  const start = { low: 9, high: -9, lastLow: 9, farthest: -0, leastAbove: Infinity };
  // The extremes are zeros of both signs, so that a wrong order shows.
  const pool = [0, -0, Number.NaN, 2, 4, 5];
  const data = Float32Array.from(randomIntegers(4321, 0, pool.length - 1), (n) => pool[n]);
  const totals = device.alloc(type, 3);
  for (const size of [0, 1, 1000, 4321]) {
    const part = data.slice(-size || data.length);
    expect(await reduce(queue, part, picks, start, { type })).toEqual(part.reduce(picks, start));
  }
  const keys = Int32Array.from(data.keys(), (n) => n % 3);
  reduceByKey(queue, totals, keys, data, picks, start);
  expect(await read(totals)).toEqual(range(3, (key) => data.filter((_, n) => keys[n] === key).reduce(picks, start)));
});

conformance("a picked term skips NaN, and leaves a start that it does not beat", async (context) => {
  adjustStrategy(context.queue, { mostSteps: 3 });
  const data = Float32Array.from(range(700, (n) => (n % 3 === 0 ? Number.NaN : n < 400 ? 0 : 450 - n)));
  const largest = (most, v) => (v * v > most ? v * v : most);
  for (const start of [-0, Number.NaN, 7]) await expectTotals(context, Float32Array, data, largest, start);
  const words = Int32Array.from(randomIntegers(700, -9999, 9999));
  await expectTotals(context, Int32Array, words, (least, v) => (least < v >> 2 ? least : v >> 2), 5);
  const points = map((x) => ({ x, y: -x }), context.device.from(data));
  expect(await reduce(context.queue, points, (top, { y }) => (y > top ? y : top), -Infinity)).toBe(248);
});

/** Few values, so that ties, zeros of both signs and runs of NaN are common. */
function oddFloats(size, pool = [0, -0, Number.NaN, 2, -4, 5, 1, 3]) {
  return Float32Array.from(randomIntegers(size, 0, pool.length - 1), (n) => pool[n]);
}

withEachStrategy("a total that keeps its place by a comparison starts anew at NaN", async (context) => {
  const ones = new Float32Array(4321).fill(1).with(5, 9).with(3000, Number.NaN);
  const largest = (most, v) => (most > Math.abs(v) ? most : Math.abs(v));
  await expectTotals(context, Float32Array, ones, largest, 0);
  const leastSquare = (least, v) => (v > 1 ? (least <= v * v ? least : v * v) : least);
  await expectTotals(context, Float32Array, oddFloats(4321), leastSquare, Number.NaN);
});

withEachStrategy("each field of a fold starts anew by itself", async ({ device, queue, read }) => {
  const bounds = ({ low, high, top, count }, { x, y }) => ({
    low: low < x ? low : x,
    high: high >= y ? high : y,
    top: y > top ? y : top,
    count: count + 1,
  });
  const type = struct({ low: "f32", high: "f32", top: "f32", count: "i32" });
  const start = { low: Infinity, high: -Infinity, top: -9, count: 3 };
  const out = device.alloc(type, 1);
  for (const pool of [[1, 2, -3], [0, -0], [0, 0, 7], [-Infinity], range(999, (n) => (n ? n : Number.NaN))]) {
    const [xs, ys] = [oddFloats(4321, pool), oddFloats(4322, pool).slice(1)];
    const points = map((x, y) => ({ x, y }), xs, ys);
    reduceInto(queue, out, points, bounds, start);
    expect(await read(out)).toEqual([range(4321, (n) => ({ x: xs[n], y: ys[n] })).reduce(bounds, start)]);
  }
});

conformance("an operator that chooses among objects gives JavaScript's answer at NaN", async (context) => {
  const { device, queue, read } = context;
  adjustStrategy(queue, { mostSteps: 3 });
  const type = struct({ value: "f32", weight: "f32", index: "i32" });
  const [values, weights] = [oddFloats(700), oddFloats(701, [0, 1, 2]).slice(1)];
  const items = range(700, (index) => ({ value: values[index], weight: weights[index], index }));
  const input = map((value, weight, index) => ({ value, weight, index }), values, weights, indices(700));
  const out = device.alloc(type, 700);
  for (const op of [
    (a, b) => (a.value > b.value ? a : b),
    (a, b) => (b.value >= a.value ? b : a),
    (a, b) => (a.value / a.weight <= b.value / b.weight ? a : b),
    (a, b) => ({
      value: a.value < b.value ? a.value : b.value,
      weight: b.weight > a.weight ? b.weight : a.weight,
      index: b.weight > a.weight ? b.index : a.index,
    }),
  ]) {
    let total = { value: 0, weight: 1, index: -1 };
    scan(queue, out, input, op, total);
    expect(await read(out), String(op)).toEqual(items.map((item) => (total = op(total, item))));
  }
});

conformance("operators on integers meet any start as JavaScript's do", async ({ device, queue, needs }) => {
  needs(device.features.has("f64"), "f64");
  const operators = [(a, b) => (a > b ? a : b), (a, b) => (b < a ? b : a), (a, b) => a + b];
  for (const values of [Int8Array.of(-128, 0, -5), Uint16Array.of(0, 65535, 9), new Int8Array(0)]) {
    for (const start of [0, -0, 2.5, -Infinity, Number.NaN]) {
      for (const op of operators) expect(await reduce(queue, values, op, start)).toBe(values.reduce(op, start));
    }
  }
  for (const count of [2 ** 15, 2 ** 15 + 1])
    expect(await reduce(queue, new Uint16Array(count).fill(65535), operators[2], 0)).toBe(65535 * count);
});

conformance("a start that ties with the elements counts once", async ({ queue }) => {
  const masked = map((value, index) => ({ value, index }), new Float32Array(5).fill(-Infinity), indices(5));
  const last = await reduce(queue, masked, (a, b) => (b.value >= a.value ? b : a), { value: -Infinity, index: -1 });
  expect(last.index).toBe(4);
});

conformance("a NaN that no grouping can follow is a fault", async ({ queue }) => {
  const countTies = (a, b) =>
    a.value > b.value ? a : a.value < b.value ? b : { value: a.value, ties: a.ties + b.ties };
  const reduced = (...values) => {
    const items = map((value) => ({ value, ties: 1 }), Float32Array.from(values));
    return reduce(queue, items, countTies, { value: -Infinity, ties: 0 });
  };
  expect(await reduced(1, 3, 2, 3)).toEqual({ value: 3, ties: 2 });
  await expect(reduced(1, 3, Number.NaN, 3)).rejects.toThrow(/An element is NaN/);
});

conformance("a total of another form than the elements needs a fold", ({ device, queue }) => {
  const op = ({ last, rises }, v) => ({ last: v, rises: v > last ? rises + 1 : rises });
  expect(() => reduce(queue, device.alloc("f32", 8), op, { last: 0, rises: 0 })).toThrow(/is no fold/);
});

conformance("integers add up and have their extremes without f64", async ({ device, queue }) => {
  adjustStrategy(queue, { features: new Set() });
  const words = device.from(Uint32Array.of(2 ** 32 - 1, 2 ** 32 - 2, 9));
  expect(await reduce(queue, words, add, 0.5)).toBe(2 ** 33 + 6.5);
  expect(await reduce(queue, words, Math.max, -Infinity)).toBe(2 ** 32 - 1);
  expect(await reduce(queue, device.from(Int8Array.of(3, -4)), Math.min, Infinity)).toBe(-4);
  expect(await reduce(queue, words.subView(0, 0), Math.min, Infinity)).toBe(Infinity);
  expect(
    await reduce(
      queue,
      map((v) => v > 9, words),
      add,
      0,
    ),
  ).toBe(2);
  refused("missing-feature", () => reduce(queue, words, (total, v) => total + (v >>> 1), 0), DeviceError);
});

conformance("an operator that cannot be regrouped, or that wants an index, is refused", ({ device, queue }) => {
  const x = device.alloc("f32", 8);
  for (const op of [(mean, v) => mean / 2 + v, (a, b) => (a + b) / 2, (level, v) => Math.max(level + v, 0)]) {
    refused("not-associative", () => reduce(queue, x, op, 0));
    refused("not-associative", () => scan(queue, x, x, op, 0));
    refused("not-associative", () => reduceInto(queue, device.alloc("f32", 1), x, op, 0));
  }
  refused("argument-count", () => reduce(queue, x, (total, v, i) => total + v * i, 0));
  refused("argument-count", () => scan(queue, x, x, (total, v, i) => total + v * i, 0));
});
