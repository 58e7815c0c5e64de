// Updates that a processor collects in registers and tables. A grid of several blocks makes several calls there.
import { expect } from "vitest";
import { kernel, readonlyView, struct, view } from "warpweft";
import { conformance } from "../support/conformance.ts";

const COUNT = 1500;
const GRIDS = [{ elements: COUNT }, { blocks: 7, threads: 24 }];
const keys = Int32Array.from({ length: COUNT }, (_, i) => (i * i + 3 * i) % 37);
const plainAcc = {
  elements: (count) => Array(count).keys(),
  atomicAdd: (v, k, x) => (v[k] += x),
  atomicMax: (v, k, x) => (v[k] = Math.max(v[k], x)),
};

/** Each element of `starts` is a view that the kernel updates, and `keys` follows them. */
function likeJavaScript(name, starts, body) {
  conformance(name, async ({ device, queue }) => {
    const expected = starts.map((start) => start.slice());
    body(plainAcc, ...expected, keys);
    let compiled;
    for (const grid of GRIDS) {
      const views = starts.map((start) => device.from(start));
      compiled ??= kernel([...views.map(({ type }) => view(type)), readonlyView("i32")], body);
      queue.launch(compiled, grid, ...views, device.from(keys));
      expect(await Promise.all(views.map((one) => queue.read(one)))).toEqual(expected);
    }
  });
}

likeJavaScript(
  "updates by key keep what the elements held, in every kind of table",
  [
    new Float32Array(40).fill(-0),
    new Int8Array(37).fill(-100),
    new Uint16Array(37).fill(65535),
    new Int32Array(37).fill(3),
  ],
  (acc, sums, largest, bits, products, key) => {
    for (const i of acc.elements(key.length)) {
      sums[key[i]] -= i;
      largest[key[i]] = Math.max(largest[key[i]], -1 - (i % 120));
      bits[key[i]] &= ~(1 << (i % 19));
      if (i % 100 === 0) products[key[i]] *= -3;
    }
  },
);

likeJavaScript(
  "tables of many parts, which calls merge at the same time, lose nothing",
  [new Float32Array(9001).fill(2), new Uint8Array(20_003).fill(7)],
  (acc, sums, counts, key) => {
    for (const i of acc.elements(key.length)) {
      for (let k = 0; k < 64; k++) {
        sums[(key[i] * 977 + k * k * 3 + i) % 9001] += k;
        counts[(key[i] * 541 + k * 313) % 20_003]++;
      }
    }
  },
);

likeJavaScript(
  "updates of fixed elements may be of several kinds, and under conditions",
  [Float32Array.of(5, -7, 9), Int16Array.of(-9, 2)],
  (acc, stats, narrow, key) => {
    for (const i of acc.elements(key.length)) {
      if (key[i] > 9) stats[0] += key[i];
      stats[1] = Math.max(stats[1], -key[i] - 2);
      if (key[i] > 99) stats[2]++;
      narrow[0] -= i;
      narrow[1] = Math.min(narrow[1], 5 - key[i]);
    }
  },
);

likeJavaScript(
  "atomics on neighbours, on runs of one element and by key all arrive",
  [new Int32Array(50).fill(1), new Int32Array(15).fill(2), new Float32Array(37).fill(100)],
  (acc, columns, rows, latest, key) => {
    for (const i of acc.elements(key.length)) {
      acc.atomicAdd(columns, i % 50, key[i]);
      acc.atomicAdd(rows, Math.floor(i / 100), key[i]);
      acc.atomicMax(latest, key[i], i);
    }
  },
);

conformance("the rows of a matrix sum into fields of a view with gaps", async ({ device, queue }) => {
  const Total = struct({ id: "i32", sum: "i32", cells: "f32" });
  const sumRows = kernel([view(Total), readonlyView("i32", 2)], (acc, totals, m) => {
    for (const [y, x] of acc.elements(m.shape)) {
      totals[y].sum += m[y][x] * totals[y].id;
      totals[y].cells++;
    }
  });
  const ids = Int32Array.from({ length: 30 }, (_, id) => id);
  const sumOf = (y) => keys.subarray(100 * y, 100 * y + 100).reduce((a, b) => a + b);
  for (const grid of GRIDS) {
    const all = device.alloc(Total, 30);
    queue.copy(all.field("id"), device.from(ids));
    queue.launch(sumRows, grid, all.reshape([15, 2]).select(1, 0), device.from(keys, [15, 100]));
    expect(await queue.read(all.field("id"))).toEqual(ids);
    expect(await queue.read(all.field("sum"))).toEqual(ids.map((id) => (id % 2 ? 0 : id * sumOf(id / 2))));
    expect(await queue.read(all.field("cells"))).toEqual(Float32Array.from(ids, (id) => (id % 2 ? 0 : 100)));
  }
});

conformance(
  "bytes count into a table that is shorter than their range, unless one is beyond it",
  async ({ device, queue }) => {
    const count = kernel([view("i32"), readonlyView("u8")], (acc, bins, x) => {
      for (const i of acc.elements(x.length)) bins[x[i] >> 1]++;
    });
    const bytes = Uint8Array.from({ length: COUNT + 3 }, (_, i) => (i === 700 ? 254 : (7 * i) % 254));
    const expected = new Int32Array(128);
    for (const byte of bytes) expected[byte >> 1]++;
    const [whole, short] = [device.alloc("i32", 128), device.alloc("i32", 127)];
    queue.launch(count, { elements: bytes.length }, whole, device.from(bytes));
    expect(await queue.read(whole)).toEqual(expected);
    const others = device.from(bytes.filter((byte) => byte < 254));
    queue.launch(count, { elements: others.length }, short, others);
    expect(await queue.read(short)).toEqual(expected.slice(0, 127));
    queue.launch(count, { elements: bytes.length }, short, device.from(bytes));
    await expect(queue.wait()).rejects.toThrow(/index 127 is out of bounds for an extent of 127/);
  },
);

likeJavaScript(
  "the fields of neighbouring cells take updates at a place that was floored",
  [new Float32Array(3 * 11 * 11).fill(1)],
  (acc, grid, key) => {
    for (const i of acc.elements(key.length)) {
      const [row, column] = [Math.floor(key[i] / 4), Math.floor(Math.sqrt(key[i]))];
      for (const step of [0, 1]) {
        const cell = 3 * ((row + step) * 11 + column);
        grid[cell] += i % 5;
        grid[cell + 1] -= step + key[i];
        grid[cell + 2]++;
      }
    }
  },
);
