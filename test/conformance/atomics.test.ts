import { expect } from "vitest";
import { kernel, readonlyView, struct, view } from "warpweft";
import { conformance, range } from "../support/conformance.ts";

const least = (a, b) => (typeof a === "bigint" ? (a < b ? a : b) : Math.min(a, b));
const most = (a, b) => (typeof a === "bigint" ? (a > b ? a : b) : Math.max(a, b));
const like = (sample, n) => (typeof sample === "bigint" ? BigInt(n) : n);

/** What each atomic leaves in a cell, in the order of the kernel below. The last five need integers. */
const MODELS = [
  (old, v) => old + v,
  (old, v) => old - v,
  least,
  most,
  (_, v) => v,
  (old, v) => (Object.is(old, v) ? like(v, 42) : old),
  (old) => old,
  (_, v) => v,
  (old, v) => old & v,
  (old, v) => old | v,
  (old, v) => old ^ v,
  (old, v) => (old >= v ? like(v, 0) : old + like(v, 1)),
  (old, v) => (old === like(v, 0) || old > v ? v : old - like(v, 1)),
];

const FLOATS = [0, -0, 1.5, -2.25, 2 ** 24, 0.1, -Infinity, Infinity, NaN];
/** Without `ieee`, only sums of these are settled. */
const isOrdinary = (value) => Number.isFinite(Number(value)) && !Object.is(value, -0);
const TYPES = [
  ["i32", Int32Array, [0, 1, -1, 7, 2 ** 31 - 1, -(2 ** 31)]],
  ["u32", Uint32Array, [0, 1, 7, 2 ** 31, 2 ** 32 - 1]],
  ["i64", BigInt64Array, [0n, 1n, -1n, 2n ** 32n, 2n ** 63n - 1n, -(2n ** 63n)], "atomic64"],
  ["u64", BigUint64Array, [0n, 1n, 2n ** 32n - 1n, 2n ** 63n, 2n ** 64n - 1n], "atomic64"],
  ["f32", Float32Array, FLOATS],
  ["f64", Float64Array, FLOATS, "f64", "atomic64"],
];

for (const [type, array, samples, ...features] of TYPES) {
  const isInteger = type[0] !== "f";
  const models = MODELS.slice(0, isInteger ? 13 : 8);

  conformance(`every atomic on ${type}, in global and shared memory`, async ({ device, queue, read, needs }) => {
    for (const feature of features) needs(device.features.has(feature), feature);
    const other = like(samples[0], 42);
    const count = models.length;
    const apply = kernel(
      [readonlyView(type), view(type, 3), view(type, 3)],
      (acc, values, cells, olds) => {
        const all = (cell, old, v) => {
          old[0] = acc.atomicAdd(cell, 0, v);
          old[1] = acc.atomicSub(cell, 1, v);
          old[2] = acc.atomicMin(cell, 2, v);
          old[3] = acc.atomicMax(cell, 3, v);
          old[4] = acc.atomicExchange(cell, 4, v);
          old[5] = acc.atomicCas(cell, 5, v, other);
          old[6] = acc.atomicLoad(cell, 6);
          old[7] = cell[7];
          acc.atomicStore(cell, 7, v);
          if (!isInteger) return;
          old[8] = acc.atomicAnd(cell, 8, v);
          old[9] = acc.atomicOr(cell, 9, v);
          old[10] = acc.atomicXor(cell, 10, v);
          old[11] = acc.atomicInc(cell, 11, v);
          old[12] = acc.atomicDec(cell, 12, v);
        };
        const i = acc.globalIdx.x;
        const near = acc.shared(type, [acc.blockDim.x, count])[acc.threadIdx.x];
        for (let n = 0; n < count; n++) near[n] = cells[1][i][n];
        all(cells[0][i], olds[0][i], values[i]);
        all(near, olds[1][i], values[i]);
        for (let n = 0; n < count; n++) cells[1][i][n] = near[n];
      },
      { uses: () => ({ type, isInteger, other, count }) },
    );
    const values = [...array.from(samples)].filter((value) => device.features.has("ieee") || isOrdinary(value));
    const pairs = values.flatMap((old) => values.map((v) => [old, v]));
    const table = (cell) =>
      array.from([...pairs, ...pairs].flatMap(([old, v]) => models.map((model) => cell(model, old, v))));
    const before = table((_, old) => old);
    const shape = [2, pairs.length, count];
    const [cells, olds] = [device.from(before, shape), device.alloc(type, shape)];
    const grid = { blocks: values.length, threads: values.length };
    queue.launch(apply, grid, device.from(array.from(pairs, ([, v]) => v)), cells, olds);
    expect(await read(olds)).toEqual([...before]);
    expect(await read(cells)).toEqual([...table((model, old, v) => model(old, v))]);
  });

  conformance(`no update of ${type} is lost under contention`, async ({ device, queue, read, needs }) => {
    for (const feature of features) needs(device.features.has(feature), feature);
    const contend = kernel(
      [view(type), view(type), view(type)],
      (acc, totals, tickets, places) => {
        const i = acc.globalIdx.x;
        const [zero, one, own] = [acc.cast(type, 0), acc.cast(type, 1), acc.cast(type, i)];
        const near = acc.shared(type, [1]);
        if (acc.threadIdx.x === 0) near[0] = zero;
        acc.syncBlock();
        places[i] = acc.atomicAdd(near, 0, one, "block");
        tickets[i] = acc.atomicAdd(totals, 0, one);
        if (i % 5) acc.atomicAdd(totals, 1 + (i % 3), one);
        acc.atomicMax(totals, 4, own);
        for (let seen = zero, old = one; old !== seen; ) {
          old = acc.atomicLoad(totals, 5);
          seen = acc.atomicCas(totals, 5, old, old + one);
        }
      },
      { uses: () => ({ type }) },
    );
    const [totals, tickets, places] = [6, 4200, 4200].map((length) => device.alloc(type, length));
    queue.launch(contend, { blocks: 120, threads: 35 }, totals, tickets, places);
    const sorted = (values) => values.map(Number).sort((a, b) => a - b);
    expect((await read(totals)).map(Number)).toEqual([4200, 1120, 1120, 1120, 4199, 4200]);
    expect(sorted(await read(tickets))).toEqual(range(4200));
    const drawn = await read(places);
    expect(range(120, (block) => sorted(drawn.slice(35 * block, 35 * block + 35)))).toEqual(
      range(120, () => range(35)),
    );
  });
}

conformance(
  "atomics reach columns and fields, and convert their value as a store does",
  async ({ device, queue, read }) => {
    const tally = struct({ tag: "u8", hits: "u32" });
    const count = kernel([view("i32", 2), view(tally)], (acc, m, tallies) => {
      const i = acc.globalIdx.x;
      acc.atomicAdd(m.select(1, 1), i % 2, 2.9);
      acc.atomicSub(m.transposed()[2], 1, -1.9);
      acc.atomicAdd(tallies.field("hits"), i & 1, -1);
    });
    const [m, tallies] = [device.alloc("i32", [2, 3], { rowAlignment: 64 }), device.alloc(tally, 2)];
    queue.launch(count, { blocks: 3, threads: 10 }, m, tallies);
    expect(await read(m)).toEqual([0, 30, 0, 0, 30, 30]);
    expect(await read(tallies)).toEqual(range(2, () => ({ tag: 0, hits: 2 ** 32 - 15 })));
  },
);

conformance("the last block to finish sees what all blocks wrote", async ({ device, queue, read, needs }) => {
  needs(device.features.has("deviceSync"), "deviceSync");
  const finish = kernel([view("i32"), view("u32"), view("i32")], (acc, parts, finished, total) => {
    const isLast = acc.shared("bool", [1]);
    parts[acc.globalIdx.x] = acc.globalIdx.x;
    acc.fence("device");
    acc.syncBlock();
    if (acc.threadIdx.x === 0) isLast[0] = acc.atomicAdd(finished, 0, 1) === acc.gridDim.x - 1;
    acc.syncBlock();
    if (!isLast[0]) return;
    acc.fence("device");
    let own = 0;
    for (const i of acc.tileElements(parts.length)) own += parts[i];
    acc.atomicAdd(total, 0, own);
    if (acc.threadIdx.x === 0) finished[0] = 0;
  });
  const [parts, finished, total] = [device.alloc("i32", 4000), device.alloc("u32", 1), device.alloc("i32", 1)];
  for (const _ of range(3)) queue.launch(finish, { blocks: 200, threads: 20 }, parts, finished, total);
  expect(await read(total)).toEqual([3 * 2000 * 3999]);
});

conformance("a block may wait for one that has started", async ({ device, queue, read, needs }) => {
  needs(device.features.has("deviceSync"), "deviceSync");
  const chain = kernel([view("i32"), view("i32"), view("i32")], (acc, next, ready, sums) => {
    if (acc.threadIdx.x !== 0) return;
    const ticket = acc.atomicAdd(next, 0, 1);
    let sum = ticket;
    if (ticket > 0) {
      while (acc.atomicLoad(ready, ticket - 1) === 0);
      acc.fence("device");
      sum += sums[ticket - 1];
    }
    sums[ticket] = sum;
    acc.fence("device");
    acc.atomicStore(ready, ticket, 1);
  });
  const [next, ready, sums] = [1, 300, 300].map((length) => device.alloc("i32", length));
  queue.launch(chain, { blocks: 300, threads: 4 }, next, ready, sums);
  expect(await read(sums)).toEqual(range(300, (n) => (n * (n + 1)) / 2));
});
