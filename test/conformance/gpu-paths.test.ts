// What GPUs do in ways of their own: packed sweeps, sliced grids, and faults between threads that wait for each other.
import { expect } from "vitest";
import { kernel, readonlyView, view } from "warpweft";
import { conformance, range } from "../support/conformance.ts";

const outOfBounds = (index) => ({ code: "index-out-of-bounds", message: expect.stringContaining(`index ${index} `) });

const mix = kernel(["i32", view("i16"), readonlyView("u8")], (acc, count, y, x) => {
  for (const i of acc.elements(count)) y[i] = 3 * y[i] + x[i] - i;
});

conformance("a sweep writes its own elements alone, at any length and alignment", async ({ device, queue, read }) => {
  const x = device.from(Uint8Array.from(range(2200, (i) => i * 7)));
  for (const start of [0, 1, 16]) {
    for (const count of [1, 7, 8, 9, 2047, 2048, 2049]) {
      const y = device.from(Int16Array.from(range(2200)));
      // The number of elements is a hint, which the loop's own bounds overrule.
      queue.launch(mix, { elements: 5 }, count, y.subView(start, 2100), x.subView(start, 2100));
      const isInside = (i) => i >= start && i < start + count;
      expect(await read(y)).toEqual(range(2200, (i) => (isInside(i) ? 3 * i + ((i * 7) % 256) - (i - start) : i)));
    }
  }
});

conformance("a sweep faults at the first index past a shorter view", async ({ device, queue, read }) => {
  for (const length of [0, 21, 24]) {
    const y = device.alloc("i16", 64);
    queue.launch(mix, { elements: 64 }, length + 1, y.subView(0, length), device.alloc("u8", 64));
    await expect(queue.wait()).rejects.toMatchObject(outOfBounds(length));
    expect((await read(y)).slice(length)).toEqual(range(64 - length, () => 0));
  }
});

conformance("a sweep visits a box of rank 4 that starts anywhere", async ({ device, queue, read }) => {
  const number = kernel(["i32", view("i32", 4)], (acc, from, out) => {
    const [a, b, c, d] = out.shape;
    for (const [w, z, y, x] of acc.elements([from, 1, from, 0], [a + from, b + 1, c + from, d])) {
      out[w - from][z - 1][y - from][x] += 1000 * w + 100 * z + 10 * y + x;
    }
  });
  for (const from of [-2, 3]) {
    const out = device.alloc("i32", [3, 2, 5, 6], { rowAlignment: 16 });
    queue.launch(number, { elements: 1 }, from, out);
    const digits = (n) => [
      Math.floor(n / 60) + from,
      (Math.floor(n / 30) % 2) + 1,
      (Math.floor(n / 6) % 5) + from,
      n % 6,
    ];
    expect(await read(out)).toEqual(range(180, (n) => digits(n).reduce((sum, digit) => 10 * sum + digit)));
  }
});

conformance("a grid may have more than 65,535 blocks along y or z", async ({ device, queue, read }) => {
  const count = 65_540;
  const place = kernel([view("i32"), view("i32")], (acc, byIndex, byShare) => {
    const { blockIdx, gridDim } = acc;
    byIndex[blockIdx.y + blockIdx.z] = gridDim.y - gridDim.z + blockIdx.y + 2 * blockIdx.z;
    for (const i of acc.elements(byShare.length)) byShare[i] += 1;
  });
  for (const [blocks, expected] of [
    [[count, 1], (n) => count - 1 + n],
    [[count, 1, 1], (n) => 1 - count + 2 * n],
  ]) {
    const [byIndex, byShare] = [device.alloc("i32", count), device.alloc("i32", count + 9)];
    queue.launch(place, { blocks, threads: 1 }, byIndex, byShare);
    expect((await read(byIndex)).findIndex((value, n) => value !== expected(n))).toBe(-1);
    expect(new Set(await read(byShare))).toEqual(new Set([1]));
  }
});

conformance("a transposing copy takes any size of element, and ragged edges", async ({ device, queue, read }) => {
  const [rows, layers, columns] = [35, 2, 70];
  for (const Elements of [Uint8Array, Int16Array, Int32Array, BigInt64Array]) {
    const data = Elements.from(range(rows * layers * columns), (i) =>
      Elements === BigInt64Array ? BigInt(i) << 30n : i % 251,
    );
    const source = device.from(data, [rows, layers, columns]);
    const target = device.alloc(source.type, [columns, layers, rows]);
    queue.copy(target, source.transposed());
    const [y, z, x] = [(n) => n % rows, (n) => Math.floor(n / rows) % layers, (n) => Math.floor(n / rows / layers)];
    expect(await read(target)).toEqual(range(data.length, (n) => data[(y(n) * layers + z(n)) * columns + x(n)]));
  }
});

conformance("a block may be 128 threads deep", async ({ device, queue, read, needs }) => {
  needs(device.maxThreadsPerBlock >= 256, "blocks of 256 threads");
  const place = kernel([view("i32", 2)], ({ threadIdx: { x, y, z } }, out) => {
    out[z][y] = 10 * z + y + x;
  });
  const out = device.alloc("i32", [128, 2]);
  queue.launch(place, { blocks: 1, threads: [128, 2, 1] }, out);
  expect(await read(out)).toEqual(range(256, (n) => 10 * (n >> 1) + (n & 1)));
});

conformance("one thread's fault ends loops in which the others wait for it", async ({ device, queue }) => {
  const relay = kernel(["i32", view("i32")], (acc, where, x) => {
    const done = acc.shared("i32", 1);
    const bad = (step) => (where === step && acc.threadIdx.x === 37 ? 100 + step : 0);
    if (acc.threadIdx.x === 0) done[0] = 0;
    let sum = x[bad(0)];
    acc.syncBlock();
    while (done[0] === 0) {
      for (let k = 0; k <= acc.threadIdx.x % 3; k++) sum += acc.warp.shflXor(x[bad(1)], 1) + x[bad(2)];
      acc.syncBlock();
      if (acc.threadIdx.x === 37) done[0] = 1 + x[bad(3)];
      acc.syncBlock();
      sum += x[bad(4)];
    }
    x[1 + acc.threadIdx.x] = acc.warp.reduce(sum + x[bad(5)], "add");
  });
  const x = device.alloc("i32", 51);
  for (const where of range(6)) {
    queue.launch(relay, { blocks: 1, threads: 50 }, where, x);
    await expect(queue.wait()).rejects.toMatchObject(outOfBounds(100 + where));
  }
  queue.launch(relay, { blocks: 1, threads: 50 }, -1, x);
});
