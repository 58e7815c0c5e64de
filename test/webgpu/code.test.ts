// Kernels that WGSL cannot express as they stand.
import { expect } from "vitest";
import { DeviceError, KernelError, kernel, readonlyView, view } from "warpweft";
import { kernelFromText } from "../../src/language/compile.ts";
import { conformance, ONE_THREAD, range } from "../support/conformance.ts";

conformance("f64 is refused at its expression, with the fix", ({ device, queue }) => {
  const x = device.alloc("i32", 1);
  const scale = kernel([view("i32")], (_, out) => void (out[0] = out[0] * 0.3));
  expect(() => queue.launch(scale, ONE_THREAD, x)).toThrow(/out\[0\] \* 0?\.3[\s\S]*float: "f32"/);
  const narrow = kernel(["f64", view("i32")], (acc, a, out) => void (out[0] = acc.i32(a)));
  expect(() => queue.launch(narrow, ONE_THREAD, 1, x)).toThrow(expect.objectContaining({ code: "missing-feature" }));
});

conformance("NaN, infinities and zeros stay exact outside arithmetic", async ({ device, queue, read }) => {
  const facts = (a, b) => [
    ...[Math.min(a, b), Math.max(a, b), Math.min(a, Infinity), Math.max(-0, a), a % b, a > 0 ? NaN : -Infinity],
    ...[Number.isNaN(a), Number.isFinite(a), a < Infinity, a <= -Infinity, a === Infinity, a !== -Infinity, a >= 0 / 0],
    ...[a | 0, a >>> 0],
  ];
  const values = [NaN, Infinity, -Infinity, 0, -0, 1.5, -7, 3e9, -3e38, 2 ** -149 * 5, 2 ** -149 * -3].map(Math.fround);
  const run = kernel(
    [readonlyView("f32"), view("f32", 3)],
    (acc, x, out) => {
      for (const [i, j] of acc.elements([x.length, x.length])) {
        const results = facts(x[i], x[j]);
        for (const k of [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14]) out[i][j][k] = results[k];
      }
    },
    { uses: () => ({ facts }) },
  );
  const out = device.alloc("f32", [values.length, values.length, 15]);
  queue.launch(run, { elements: out.size }, device.from(Float32Array.from(values)), out);
  const got = await read(out);
  const expected = [...Float32Array.from(values.flatMap((a) => values.flatMap((b) => facts(a, b))))];
  // A subnormal may count as zero in a comparison with a finite number.
  const isSettled = (_, n) => n % 15 !== 5 || values[Math.floor(n / 15 / values.length)] !== 2 ** -149 * 5;
  expect(got.filter(isSettled)).toEqual(expected.filter(isSettled));
});

conformance("barriers stand under loaded conditions, and a fault takes the block out of its loop", async (context) => {
  const { device, queue, read } = context;
  const walk = kernel([view("i32"), view("i32")], (acc, next, out) => {
    const [cells, t] = [acc.shared("i32", [6]), acc.threadIdx.x];
    for (let at = 0; next[at] >= 0; at = cells[0]) {
      acc.syncBlock();
      cells[t] = next[at];
      out[at + t] += 1;
      acc.syncBlock();
    }
  });
  const root = device.alloc("i32", 12);
  const grid = { blocks: 1, threads: 6 };
  queue.launch(walk, grid, device.from(Int32Array.of(6, 0, 0, 0, 0, 0, -1)), root.subView(0, 6));
  expect(await read(root)).toEqual(range(12, (i) => +(i < 6)));
  // Only the last thread faults, and the others would go round for ever.
  queue.launch(walk, grid, device.from(Int32Array.of(0)), root.subView(0, 5));
  await expect(queue.wait()).rejects.toMatchObject({
    constructor: KernelError,
    message: expect.stringMatching(/index 5 .* of 5/),
  });
  expect(await read(root.subView(5, 7))).toEqual([1, 0, 0, 0, 0, 0, 0]);
});

conformance(
  "tables, shared memory and local arrays may be as large as is promised",
  async ({ device, queue, read }) => {
    const SQUARES = Uint32Array.from(range(70000, (n) => Math.imul(n, n)));
    const BYTES = device.sharedMemoryBytes;
    const run = kernel(
      [view("u32")],
      (acc, out) => {
        const [bytes, words, t] = [acc.shared("u8", [BYTES]), acc.local("u32", [2 ** 14]), acc.threadIdx.x];
        bytes[BYTES - 1 - t] = t + 1;
        words[2 ** 14 - 1 - t] = SQUARES[69999 - t];
        out[t] = acc.syncBlockCount(t) + bytes[BYTES - 4 + t] + words[2 ** 14 - 1 - out[t]];
      },
      { uses: () => ({ SQUARES, BYTES }) },
    );
    const out = device.from(Uint32Array.of(0, 1, 2, 0));
    queue.launch(run, { blocks: 1, threads: 4 }, out);
    expect(await read(out)).toEqual(range(4, (t) => 3 + (4 - t) + (t < 3 ? SQUARES[69999 - t] : 0)));
  },
);

conformance("a loop of a million turns is whole, or says that the driver cut it", async ({ device, queue }) => {
  const churn = kernel([view("i32")], (acc, x) => {
    const t = acc.threadIdx.x;
    let state = 1;
    for (let turn = x[t]; turn > 0; turn--) state = (Math.imul(state, 3) + 1) | 0;
    x[t] = state;
  });
  const turns = [1e6, 1e6 + 1];
  const x = device.from(Int32Array.from(turns));
  queue.launch(churn, { blocks: 1, threads: 2 }, x);
  const expected = turns.map((count) => range(count).reduce((state) => (Math.imul(state, 3) + 1) | 0, 1));
  expect([expected, "unsound-device"]).toContainEqual(await queue.read(x).then(Array.from, ({ code }) => code));
});

conformance("long chains of conditions compile, and nesting past WGSL's limit is refused", async (context) => {
  const { device, queue, read } = context;
  const compiled = (body: string) =>
    kernelFromText([view("i32")], `(acc, x) => { const t = acc.threadIdx.x, v = x[t]; ${body} }`, {});
  const x = device.from(Int32Array.of(0, 45, 89, 90));
  const grid = { blocks: 1, threads: 4 };
  queue.launch(compiled(`${range(90, (n) => `if (v === ${n}) x[t] = ${n + 1}; else `).join("")} x[t] = -1;`), grid, x);
  queue.launch(compiled(`x[t] = ${range(90, (n) => `v === ${n} ? ${2 * n} : `).join("")} -5;`), grid, x);
  expect(await read(x)).toEqual([2, 92, -5, -5]);
  queue.launch(compiled(`${range(90, (n) => `if (v === ${n + 3}) { x[t] = 1; return; }`).join("")} x[t]++;`), grid, x);
  expect(await read(x)).toEqual([3, 1, -4, -4]);
  const deep = compiled(`${range(70, (n) => `if (x[t] > ${n}) { x[t]++; `).join("")}${"x[t]--; }".repeat(70)}`);
  expect(() => queue.launch(deep, grid, x)).toThrow(
    expect.objectContaining({ constructor: DeviceError, code: "too-large" }),
  );
});

conformance("fast math is within WGSL's own bounds", async ({ device, queue, read }) => {
  const mix = (v) => Math.sin(v) + Math.cos(v) * Math.exp(-v) + Math.log2(v) + v ** 1.5 + Math.atan(v);
  const run = kernel([view("f32")], (acc, x) => void (x[acc.threadIdx.x] = mix(x[acc.threadIdx.x])), {
    math: "fast",
    uses: () => ({ mix }),
  });
  const inputs = range(24, (n) => (n + 1) / 8);
  const x = device.from(Float32Array.from(inputs));
  queue.launch(run, { blocks: 1, threads: 24 }, x);
  expect(await read(x)).toEqual(inputs.map((v) => expect.closeTo(mix(v), 2)));
});

conformance("a fault ends the loop of lanes that wait to hear from it", async ({ device, queue, needs }) => {
  needs(device.warpSize > 1, "warps");
  for (const meets of [false, true]) {
    const search = kernel(
      [readonlyView("i32"), view("i32")],
      (acc, x, out) => {
        let [at, found] = [0, 0];
        while (acc.warp.shfl(found, 0) === 0) if (acc.warp.lane === 0) found = x[at++];
        out[at - 9] = 1;
        if (meets) acc.syncBlock();
      },
      { uses: () => ({ meets }) },
    );
    queue.launch(search, { blocks: 1, threads: device.warpSize }, device.alloc("i32", 5), device.alloc("i32", 1));
    await expect(queue.wait()).rejects.toThrow(/index 5 .* of 5/);
  }
});
