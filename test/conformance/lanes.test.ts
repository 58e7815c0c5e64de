// Where a back end takes short cuts for neighbouring threads, the edges must still be right.

import { expect } from "vitest";
import { KernelError, kernel, readonlyView, struct, view } from "warpweft";
import { conformance, range } from "../support/conformance.ts";

const INT_MAX = 2 ** 31 - 1;

const indexings = (acc, out, x, width, shift) => {
  const n = x.length;
  for (const i of acc.elements(n)) {
    const j = (i + shift) | 0;
    const [row, column] = [(i / width) | 0, i % width];
    out[0][i] = x[Math.min(Math.max(j, 0), n - 1)];
    out[1][i] = x[((j % n) + n) % n];
    out[2][i] = x[j >= 0 && j < n ? j : Math.abs(j % 7)];
    out[3][i] = x[Math.min(row * width + width - 1 - column, n - 1)];
    out[4][i] = x[(j & 127) % n] + x[i >> 6];
    out[5][i] = x[j === 70 ? 0 : n - 1 - i];
    out[6][i] = j < 0 ? -1 : x[(j >>> 0) % n];
  }
};

conformance("a long move covers each element, at any length and alignment", async ({ device, queue, needs }) => {
  needs(device.backend === "cpu", "the streaming stores of cpu");
  const move = kernel([view("i32"), readonlyView("i32")], (acc, y, x) => {
    for (const i of acc.elements(y.length)) y[i] = x[i] ^ i;
  });
  const values = new Int32Array(2 ** 22 + 200).map((_, i) => 3 * i + 1);
  const [x, y] = [device.from(values), device.alloc("i32", values.length)];
  for (const [from, length] of [
    [0, 2 ** 22],
    [5, 2 ** 22 + 77],
  ]) {
    queue.fill(y, -1);
    queue.launch(move, { elements: length }, y.subView(from, length), x.subView(0, length));
    const wanted = (i: number) => (i >= 0 && i < length ? values[i] ^ i : -1);
    expect((await queue.read(y)).findIndex((value, i) => value !== wanted(i - from))).toBe(-1);
  }
});

conformance("clamped, wrapped and split indices are right across every edge", async ({ device, queue, read }) => {
  const gather = kernel([view("i32", 2), readonlyView("i32"), "i32", "i32"], indexings);
  const values = Int32Array.from(range(203, (i) => i * i));
  const [x, out] = [device.from(values), device.alloc("i32", [7, values.length])];
  for (const [width, shift] of [
    [1, 0],
    [50, -3],
    [64, 5],
    [203, -300],
    [7, INT_MAX - 100],
    [100, -INT_MAX],
  ]) {
    const expected = range(7, () => new Int32Array(values.length));
    indexings({ elements: range }, expected, values, width, shift);
    queue.launch(gather, { elements: values.length }, out, x, width, shift);
    expect(await read(out)).toEqual(expected.flatMap((row) => [...row]));
  }
});

conformance("a run of indices that leaves the view is caught wherever it does", async ({ device, queue, read }) => {
  const poke = kernel([view("i32"), "i32", "i32"], (acc, x, start, direction) => {
    for (const i of acc.elements(64)) {
      if (direction > 0) x[(start + 3 * i) | 0] = 1;
      else x[(start - i) | 0] = 1;
    }
  });
  const all = device.alloc("i32", 600);
  const part = all.subView(200, 190);
  for (const [start, direction, index] of [
    [1, 1, "190"],
    [-1, 1, "-1"],
    [62, -1, "-1"],
    [190, -1, "190"],
    [INT_MAX - 9, 1, "-?21474"],
    [9 - INT_MAX, -1, "-?21474"],
  ]) {
    queue.launch(poke, { elements: 64 }, part, start, direction);
    await expect(queue.wait()).rejects.toSatisfy(
      (error) => error instanceof KernelError && new RegExp(`index ${index}`).test(error.message),
    );
  }
  expect([...(await read(all.subView(0, 200))), ...(await read(all.subView(390, 210)))]).toEqual(Array(410).fill(0));
});

conformance("each channel of a pixel is visited once, for any count of channels", async ({ device, queue, read }) => {
  const count = kernel([view("u8", 3)], (acc, image) => {
    for (const [y, x, c] of acc.elements(image.shape)) image[y][x][c] += 1 + y + 2 * x + 50 * c;
  });
  for (const channels of [1, 3, 5]) {
    const image = device.alloc("u8", [3, 70, channels]);
    queue.launch(count, { elements: image.shape }, image);
    const expected = range(3, (y) => range(70, (x) => range(channels, (c) => (1 + y + 2 * x + 50 * c) & 255)));
    expect(await read(image)).toEqual(expected.flat(2));
  }
});

conformance("a load sees the latest store, through any index, field or argument", async ({ device, queue, read }) => {
  const Pair = struct({ a: "i32", b: "i32" });
  const update = kernel([view(Pair), view("i32"), readonlyView("i32")], (acc, pairs, as, order) => {
    for (const i of acc.elements(pairs.length)) {
      const j = order[i];
      const before = pairs[j].a;
      pairs[i].a = 5;
      pairs[i].b = pairs[j].a + before;
      as[j] += 2;
      pairs[j].b += 10 * pairs[i].a;
    }
  });
  const [pairs, order] = [device.alloc(Pair, 70), device.from(Int32Array.from(range(70)))];
  queue.launch(update, { elements: 70 }, pairs, pairs.field("a"), order);
  expect(await read(pairs)).toEqual(range(70, () => ({ a: 7, b: 75 })));
});

conformance("threads may go their own ways after the last barrier of a turn", async ({ device, queue, read }) => {
  const turns = kernel([view("i32"), "i32"], (acc, out, odd) => {
    const t = acc.threadIdx.x;
    const cells = acc.shared("i32", 100);
    let sum = 0;
    for (let turn = 0; turn < 20; turn++) {
      acc.syncBlock();
      cells[t] = t + turn;
      if (turn % 2 === odd) {
        acc.syncBlock();
        if (turn > 16) break;
        if (t % 3 === 0) continue;
        sum += cells[99 - t];
      }
      sum += 1000;
    }
    if (t >= 90) return;
    out[t] = sum;
  });
  const out = device.alloc("i32", 100);
  queue.launch(turns, { blocks: 1, threads: 100 }, out, 1);
  const taken = range(8, (n) => 2 * n + 1);
  const expected = (t) => 9000 + (t % 3 === 0 ? 0 : taken.reduce((sum, turn) => sum + 1000 + 99 - t + turn, 0));
  expect(await read(out)).toEqual(range(100, (t) => (t >= 90 ? 0 : expected(t))));
});

conformance("ragged rows may be empty, and fault only where they reach outside", async ({ device, queue, read }) => {
  const signature = [view("i32"), readonlyView("i32"), readonlyView("i32"), readonlyView("i32")];
  const sumRows = kernel(signature, (acc, sums, starts, columns, x) => {
    for (const row of acc.elements(sums.length)) {
      let sum = 0;
      for (let k = starts[row]; k < starts[row + 1]; k++) sum += x[columns[k]] * k;
      sums[row] = sum;
    }
  });
  const [columns, x] = [range(6, (k) => 5 - k), range(6, (i) => 10 ** i)].map((list) =>
    device.from(Int32Array.from(list)),
  );
  const run = (...starts) => {
    const sums = device.alloc("i32", starts.length - 1);
    queue.launch(sumRows, { elements: sums.length }, sums, device.from(Int32Array.from(starts)), columns, x);
    return read(sums);
  };
  expect(await run(0, 2, 2, 6, 1, 3)).toEqual([10000, 0, 2345, 0, 12000]);
  expect(await run(2 ** 31 - 1, 99, 99, -5, -(2 ** 31))).toEqual([0, 0, 0, 0]);
  await expect(run(4, 7)).rejects.toThrow("index 6 ");
  await expect(run(-1, 2)).rejects.toThrow("index -1 ");
});
