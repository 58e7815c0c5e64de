import { filter, histogram, indices, iota, map, reduce, scan, sort, stencil, transform } from "../../index.ts";
import { type Case, compare, range } from "../selftest.ts";

/** Several blocks' worth, and no round number. */
const scrambled = (): Int32Array => new Int32Array(9001).map((_, i) => Math.imul(i + 1, 0x9e3779b1) >> 20);

export const ALGORITHM_CASES: readonly Case[] = [
  {
    name: "transform: aligned and unaligned views, with a fused source",
    async run(device, queue) {
      const all = device.alloc("f32", 2100);
      iota(queue, all);
      for (const start of [0, 1, 4]) {
        const out = device.alloc("f32", 2100);
        const halves = map((i) => i >> 1, indices(2051));
        transform(queue, out.subView(start, 2051), (x, half, a) => a * x + half, all.subView(start, 2051), halves, 3);
        const expected = range(2100, (i) => (i >= start && i < start + 2051 ? 3 * i + ((i - start) >> 1) : 0));
        compare(`from element ${start}`, await queue.read(out), expected);
      }
    },
  },
  {
    name: "transform: a stencil that wraps around",
    async run(device, queue) {
      const [rows, columns] = [23, 45];
      const data = Int32Array.from(range(rows * columns, (i) => (i * i) % 101));
      const out = device.alloc("i32", [rows, columns], { rowAlignment: 128 });
      const input = device.from(data, [rows, columns]);
      transform(
        queue,
        out,
        stencil((u) => u.at(-1, 0) + 2 * u.at(0, 1) - u.at(1, -1), { border: "wrap" }),
        input,
      );
      const at = (y: number, x: number): number => data[((y + rows) % rows) * columns + ((x + columns) % columns)];
      const expected = range(rows, (y) => range(columns, (x) => at(y - 1, x) + 2 * at(y, x + 1) - at(y + 1, x - 1)));
      compare("results", await queue.read(out), expected.flat());
    },
  },
  {
    name: "algorithms: reduce and scan",
    async run(device, queue) {
      const data = scrambled();
      const [input, out] = [device.from(data), device.alloc("i32", data.length)];
      const sum = await reduce(queue, input, (a, b) => a + b, 0, { type: "i32" });
      const lastNonzero = await reduce(queue, input, (a, b) => (b === 0 ? a : b), 0, { type: "i32" });
      compare("reduce", [sum, lastNonzero], [data.reduce((a, b) => a + b), data.findLast(Boolean)]);
      scan(queue, out, input, (a, b) => a + b, 0);
      const sums = data.slice();
      for (let i = 1; i < sums.length; i++) sums[i] += sums[i - 1];
      compare("scan", await queue.read(out), sums);
    },
  },
  {
    name: "algorithms: sort is stable",
    async run(device, queue) {
      const data = Float32Array.from(scrambled(), (value) => value / 8);
      const order = Int32Array.from(range(data.length));
      const [keys, values] = [device.from(data), device.from(order)];
      sort(queue, keys, { values });
      compare("keys", await queue.read(keys), data.toSorted());
      compare(
        "values",
        await queue.read(values),
        order.toSorted((a, b) => data[a] - data[b]),
      );
    },
  },
  {
    name: "algorithms: filter and histogram",
    async run(device, queue) {
      const data = scrambled();
      const [input, out, counts] = [device.from(data), device.alloc("i32", data.length), device.alloc("u32", 8)];
      const isKept = (value: number): boolean => value % 3 === 0;
      const count = await filter(queue, out, input, isKept);
      compare("filter", await queue.read(out.subView(0, count)), data.filter(isKept));
      histogram(queue, counts, input, { min: -2048, max: 2048 });
      const bins = range(8, (bin) => data.filter((value) => (value + 2048) >> 9 === bin).length);
      compare("histogram", await queue.read(counts), bins);
    },
  },
];
