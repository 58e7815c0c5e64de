// What processors keep in registers or compute by their own instructions, where JavaScript's answer must not change.
import { expect } from "vitest";
import { kernel, readonlyView, view } from "warpweft";
import { conformance, ONE_THREAD } from "../support/conformance.ts";

const plainAcc = {
  elements: (count) => Array(count).keys(),
  local: (_, [rows, columns]) => Array.from({ length: rows }, () => new Float32Array(columns)),
};

function likeJavaScript(name, values, resultsEach, body) {
  conformance(name, async ({ device, queue }) => {
    const x = Float32Array.from(values.flatMap((a) => values.flatMap((b) => values.flatMap((c) => [a, b, c]))));
    const expected = new Float32Array((resultsEach * x.length) / 3);
    body(plainAcc, expected, x);
    const compiled = kernel([view("f32"), readonlyView("f32")], body, { float: "f32" });
    // Blocks of one thread make scalar code.
    for (const grid of [{ elements: x.length / 3 }, { blocks: 3, threads: 1 }]) {
      const out = device.alloc("f32", expected.length);
      queue.launch(compiled, grid, out, device.from(x));
      expect([...(await queue.read(out))]).toEqual([...expected]);
    }
  });
}

likeJavaScript("extremes keep NaN and the sign of zero", [NaN, -Infinity, -1, -0, 0, 2], 8, (acc, out, x) => {
  for (const i of acc.elements(out.length / 8)) {
    const [a, b, c] = [x[3 * i], x[3 * i + 1], x[3 * i + 2]];
    const near = Math.max(Math.min(a, c), Math.min(b, c), -1);
    const results = [
      Math.min(a, b),
      Math.max(a, b),
      a < b ? a : b,
      b >= a ? b : a,
      a > b ? a : b,
      near <= Math.min(Math.max(a, c), 1) ? 1 : near > -5 ? 2 : 3,
      Math.abs(Math.min(1, Math.max(c, 0))),
      1 / (Math.max(b, c) * 2),
    ];
    for (let k = 0; k < 8; k++) out[8 * i + k] = results[k];
  }
});

likeJavaScript("a branch on extremes goes the way of NaN", [NaN, -Infinity, -1, 0, 2], 2, (acc, out, x) => {
  for (const i of acc.elements(out.length / 2)) {
    const [a, b, c] = [x[3 * i], x[3 * i + 1], x[3 * i + 2]];
    if (Math.max(Math.min(a, b), -1) <= Math.min(Math.max(b, c), 1)) out[2 * i] = 1;
    if (!(c < Math.max(a, b))) out[2 * i + 1] = 1;
  }
});

likeJavaScript("a small local array follows its loops and branches", [-1, 0, 2, 3], 2, (acc, out, x) => {
  for (const i of acc.elements(out.length / 2)) {
    const m = acc.local("f32", [3, 3]);
    for (let round = 0; round < x[3 * i]; round++) {
      for (let row = 0; row < 3; row++) {
        if (x[3 * i + row] < 0) continue;
        for (let column = row; column < 3; column++) m[row][column] += m[(row + 2) % 3][2] + x[3 * i + column];
        if (m[row][2] > 12) break;
      }
    }
    out[2 * i] = m[0][0] + m[1][0] + m[1][2];
    out[2 * i + 1] = m[2][2];
  }
});

conformance("a stack of sums that pass 32 bits keeps them, and one is no index", async ({ device, queue }) => {
  const walk = kernel([view("i32"), readonlyView("i32"), "i32"], (acc, out, x, last) => {
    const stack = [x[0] + x[1]];
    for (let k = 1; k < last; k++) stack.push(Math.max(x[k] - x[k + 1], x[k] + 1));
    const top = stack[stack.length - 1];
    out[acc.globalIdx.x] = (stack[0] > top ? x[stack.pop()] : 0) + (stack[0] | 0);
  });
  const [out, x] = [device.alloc("i32", 1), device.from(Int32Array.of(2 ** 31 - 1, 2 ** 31 - 1, -3, 1, 7))];
  queue.launch(walk, ONE_THREAD, out, x, 4);
  expect([...(await queue.read(out))]).toEqual([-3 - 2]);
  // The top is now 2^31 + 2, and its low bits are those of a negative number.
  queue.launch(walk, ONE_THREAD, out, x, 2);
  await expect(queue.wait()).rejects.toMatchObject({ code: "index-out-of-bounds" });
});

conformance("a walk over lists counts past 32 bits, and names the index that fails", async ({ device, queue }) => {
  const walk = kernel([view("f32"), readonlyView("i32"), readonlyView("f32")], (acc, out, lists, x) => {
    const [first, count, base] = [lists[0], lists[1], lists[2]];
    let sum = 0;
    for (let k = first; k < first + count; k++)
      sum += x[3 * (k - base) + 1] - x[3 * (k - base)] * x[3 * (k - base) + 2];
    out[acc.globalIdx.x] = sum;
  });
  const [out, x] = [device.alloc("f32", 1), device.from(Float32Array.of(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11))];
  const last = 2 ** 31 - 1;
  queue.launch(walk, ONE_THREAD, out, device.from(Int32Array.of(last - 1, 3, last - 1)), x);
  expect([...(await queue.read(out))]).toEqual([2 - 3 + (5 - 24) + (8 - 63)]);
  queue.launch(walk, ONE_THREAD, out, device.from(Int32Array.of(last - 1, 4, last - 1)), x);
  await expect(queue.wait()).rejects.toThrow(/index 11 is out of bounds for an extent of 11/);
});
