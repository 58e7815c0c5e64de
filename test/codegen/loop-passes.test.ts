// Loops at the limits of what the passes for processors may assume. They run on AVX2, where every such pass applies.
import { afterAll, describe, expect, test } from "vitest";
import { kernel, readonlyView, view } from "warpweft";
import { chosenSetups, openStandalone } from "./standalone.ts";

const range = (length, of = (n) => n) => Array.from({ length }, (_, n) => of(n));
const scattered = (length) => Int32Array.from(range(length, (n) => (n * n * 37 + n) % 1009));
/** A read so far beyond a view would end the process. */
const FAR = 2 ** 30 - 5;
const ONE_WARP = { blocks: 1, threads: 32 };

const avx2 = chosenSetups().find(({ name }) => name === "avx2");

describe.skipIf(!avx2 || avx2.lacking)("on AVX2", async () => {
  const device = avx2 && !avx2.lacking ? await openStandalone(avx2.setup) : undefined;
  afterAll(() => device.close());

  async function run(subject, grid, out, ...others) {
    const queue = device.createQueue();
    queue.launch(subject, grid, out, ...others);
    return [...(await queue.read(out))];
  }

  test("a thread whose guard never holds does not undo the store of another", async () => {
    const total = kernel([view("i32"), readonlyView("i32")], (acc, out, x) => {
      for (const value of x) {
        const sum = (out[0] + value) | 0;
        if (acc.threadIdx.x === 3) out[0] = sum;
      }
    });
    expect(await run(total, ONE_WARP, device.alloc("i32", 1), device.from(Int32Array.of(1, 2, 4)))).toEqual([7]);
  });

  test("an element is not loaded before the check of its sub-view", async () => {
    const search = kernel([view("i32"), readonlyView("i32"), "i32"], (_, out, x, first) => {
      const part = x.subView(1, 50);
      let best = first;
      for (let k = 0; k < 50; k++) if (part[k] > part[best]) best = k;
      out[0] = best;
    });
    const update = kernel([view("i32"), readonlyView("i32"), "i32"], (_, out, lengths, at) => {
      for (const length of lengths) out.subView(0, length)[at] += length;
    });
    for (const subject of [search, update]) {
      const args = [device.alloc("i32", 9), device.from(new Int32Array(60).fill(5)), FAR];
      await expect(run(subject, { blocks: 1, threads: 1 }, ...args)).rejects.toThrow(`index ${FAR} is out of bounds`);
    }
  });

  test("a search whose best place also picks the row", async () => {
    function search(_, out, x) {
      let best = out[0];
      for (let k = 0; k < x[0].length; k++) if (x[best & 3][best] < x[best & 3][k]) best = k;
      out[0] = best;
    }
    const [values, expected] = [scattered(4 * 90), [1]];
    search(
      undefined,
      expected,
      range(4, (row) => values.slice(90 * row, 90 * row + 90)),
    );
    const args = [device.from(Int32Array.of(1)), device.from(values, [4, 90])];
    const subject = kernel([view("i32"), readonlyView("i32", 2)], search);
    expect(await run(subject, { blocks: 1, threads: 1 }, ...args)).toEqual(expected);
  });

  test("a loop up to NaN has no turn, and so no fault", async () => {
    const repeat = kernel([view("f32"), "f32"], (acc, out, end) => {
      for (let t = acc.f32(0); t < end; t++) out[5] += t;
    });
    expect(await run(repeat, { blocks: 1, threads: 1 }, device.alloc("f32", 1), NaN)).toEqual([0]);
  });

  test("a loop counts down from the greatest i32", async () => {
    const sums = kernel([view("i32"), readonlyView("i32", 2), "i32", "i32"], (acc, out, x, low, high) => {
      for (const i of acc.elements(out.length)) {
        let sum = 0;
        for (let k = high; k >= low; k--) sum = (sum + x[i][k - low]) | 0;
        out[i] = sum;
      }
    });
    const x = device.from(new Int32Array(3 * 200).fill(2), [3, 200]);
    const found = await run(sums, { elements: 3 }, device.alloc("i32", 3), x, 2 ** 31 - 200, 2 ** 31 - 1);
    expect(found).toEqual([400, 400, 400]);
  });

  test("the lanes of a warp start their clamped windows together", async () => {
    const count = kernel(
      [view("i32")],
      (acc, out) => {
        const t = acc.threadIdx.x;
        let digits = 0;
        for (let v = Math.max(0, t - 1); v <= Math.min(31, t + 1); v++)
          digits = (Math.imul(digits, 100) + acc.warp.reduce(1, "add")) | 0;
        out[t] = digits;
      },
      { warpSize: 32 },
    );
    expect(await run(count, ONE_WARP, device.alloc("i32", 32))).toEqual([3232, ...range(30, () => 323230), 3232]);
  });

  test("weights from a math function have the same bits in spare rows as in the others", async () => {
    const weigh = kernel([view("f64", 2), readonlyView("f64", 2)], (acc, out, x) => {
      for (const [i, j] of acc.elements(out.shape)) {
        let sum = 0;
        for (let d = 0; d < 11; d++) sum += x[i + d][j] * (Math.tanh(d * 0.137) - 1);
        out[i][j] += sum;
      }
    });
    const x = device.from(new Float64Array(142 * 20).fill(1), [142, 20]);
    const found = await run(weigh, { elements: [131, 20] }, device.alloc("f64", [131, 20]), x);
    expect([...new Set(found)]).toEqual([expect.closeTo(-5.17222176836, 10)]);
  });
});
