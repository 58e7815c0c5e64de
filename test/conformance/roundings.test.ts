// What `math: "default"` may fuse and regroup, and what it may not.
import { expect } from "vitest";
import { kernel, readonlyView, view } from "warpweft";
import { fromText } from "../language/support.ts";
import { conformance, ONE_THREAD, range } from "../support/conformance.ts";

const { fround } = Math;

/** `text` sees `a`, `b`, `c` and `d`, of which the last two equal the first two, and the rounded `p = a * b`. */
async function onEqualFactors({ device, queue, read }, type, text, options?) {
  const pairs = range(64, (n) => [fround(0.1 + n / 7), fround(1.3 + n / 11)]);
  const rows = device.from(Float32Array.from(pairs.flatMap(([a, b]) => [a, b, a, b, a * b])), [pairs.length, 5]);
  const body = `(acc, out, rows) => {
    for (const i of acc.elements(out.length)) {
      const a = rows[i][0], b = rows[i][1], c = rows[i][2], d = rows[i][3], p = rows[i][4];
      ${text};
    }
  }`;
  const out = device.alloc(type, pairs.length);
  queue.launch(kernel([view(type), readonlyView("f32", 2)], fromText(body), options), { elements: 64 }, out, rows);
  return (await read(out)).map((value) => value + 0);
}

for (const text of [
  "out[i] = a * b - c * d",
  "out[i] = a * a - c * c",
  "out[i] = a * b + -c * d",
  "out[i] = -(a * b) + c * d",
  "out[i] = a * a + b * b - (d * d + c * c)",
  "const q = a * b; out[i] = q; out[i] = q - c * d + (q > 1e9 ? q : 0)",
  "let s = 0; s += a * b; s -= c * d; out[i] = s",
  "out[i] = (i < 99 ? a * b : 1) - c * d",
  "let s = 0; for (let k = 0; k < rows.shape[1]; k++) s += a * b - c * d; out[i] = s",
  "out[i] = Math.floor(a * b - p)",
  "out[i] = Math.ceil(Math.abs(a * b - p) * 3)",
  "out[i] = (a * b - p) % 4",
  "let s = 0; for (let k = 0; k < rows.shape[1]; k++) s = Math.min(s, a * b - p); out[i] = Math.floor(s)",
  "const t = acc.local('f32', 2); t[i & 1] = a * b - p; out[i] = Math.floor(t[rows.length & 1])",
]) {
  conformance(`no product is left unrounded in ${text}`, async (context) => {
    expect(await onEqualFactors(context, "f32", text)).toEqual(range(64, () => 0));
  });
}

for (const text of [
  "out[i] = (a * b - p) * 2 ** 30",
  "out[i] = ((a * b - p) * 2 ** 30) | 0",
  "out[i] = a * b - p === 0 ? 0 : 1",
  "if (a * b - p !== 0) out[i] = 1",
  "let n = 0; while (n < 9 && a * b - p !== 0) n++; out[i] = n",
]) {
  conformance(`no product is left unrounded on the way to the integer in ${text}`, async (context) => {
    expect(await onEqualFactors(context, "i32", text)).toEqual(range(64, () => 0));
  });
}

/** `text` sees the view `x`, which has `count` times `value`, and leaves its result in `sum`. */
async function summed({ device, queue, read }, text, count, value = 0.1, options?) {
  const [out, x] = [device.alloc("f32", 1), device.alloc("f32", count)];
  queue.fill(x, value);
  const body = `(acc, out, x) => { const n = x.length; let sum = 0; ${text}; acc.atomicAdd(out, 0, sum); }`;
  queue.launch(kernel([view("f32"), readonlyView("f32")], fromText(body), options), ONE_THREAD, out, x);
  const [sum] = await read(out);
  x.dispose();
  return sum;
}

/** Software adapters stop a thread after 65,535 turns in all, and the interpreter is slow. In order, 30,000 are 2e-4 off. */
const manyOn = ({ backend }) => (backend === "webgpu" || backend === "debug" ? 30_000 : 2_000_000);

for (const text of [
  "for (const v of x) sum += v",
  "for (let k = n - 1; k >= 0; k--) sum = x[k] + sum",
  "for (const v of x) sum -= v; sum = -sum",
  "for (const v of x) sum += v * x[0]; sum *= 10",
  "for (const v of x) sum = acc.math.fma(v, x[0], sum); sum *= 10",
  "let k = 0; do sum += x[k++]; while (k < n)",
  "for (const v of x) { if (v < 0) continue; if (v > 1) break; sum += v; }",
  "for (const v of x) sum = v > 0 ? sum + v : sum",
  "for (const k of acc.elements(n)) sum += x[k]",
  "for (const [y, k] of acc.tiles([n / 100, 100])) sum += x[100 * y + k]",
  "for (let k = 0; k < n; k += 4) for (let c = 0; c < 4; c++) sum += x[k + c]",
  "for (let k = 0; k < n; k += 200) { acc.syncBlock(); for (let c = 0; c < 200; c++) sum += x[k + c]; }",
  "for (let y = 0; y < 2; y++) for (let k = y; k < n; k += 2) sum += x[k]",
  "for (let y = 0; y < n; y += 1000) { let k = y; do sum += x[k++]; while (k % 1000 !== 0); }",
  "all: for (let y = 0; ; y += 700) for (let k = y; k < y + 700; k++) { if (k === n) break all; sum += x[k]; }",
  "const mean = () => { let s = 0; for (let k = 0; ; k++) { if (k === n) return s / n; s += x[k]; } }; sum = mean() * n",
  "const s = { a: 0, b: 0 }; for (const v of x) { s.a += v; s.b += 2 * v; } sum = (s.a + s.b) / 3",
]) {
  conformance(`a long sum does not drift in ${text}`, async (context) => {
    const count = manyOn(context.device);
    const sum = await summed(context, text, count);
    expect(Math.abs(sum / (count * fround(0.1)) - 1)).toBeLessThan(1e-5);
    expect(await summed(context, text, count)).toBe(sum);
  });
}

conformance("threads with sums of their own lengths each get theirs", async ({ device, queue, read }) => {
  const sums = kernel([view("f32"), "f32"], (acc, out, term) => {
    for (const i of acc.elements(out.length)) {
      let sum = 0;
      for (let k = 0; k < i * 250; k++) sum += term;
      out[i] = sum;
    }
  });
  const out = device.alloc("f32", 37);
  queue.launch(sums, { elements: 37 }, out, 0.1);
  for (const [i, sum] of (await read(out)).entries()) expect(Math.abs(sum - 25 * i)).toBeLessThanOrEqual(25e-5 * i);
});

conformance("a sum that is carried through an elements loop does not drift", async ({ device, queue, read }) => {
  const total = kernel([view("f32"), readonlyView("f32", 2)], (acc, out, x) => {
    let sum = 0;
    for (const [i, j] of acc.elements(x.shape)) sum += x[i][j];
    out[0] = sum;
  });
  for (const shape of [
    [2, 15_000],
    [10_000, 3],
    [100, 300],
  ]) {
    const [out, x] = [device.alloc("f32", 1), device.alloc("f32", shape)];
    queue.fill(x, 0.1);
    queue.launch(total, { elements: 1000 }, out, x);
    expect(Math.abs((await read(out))[0] - 3000)).toBeLessThanOrEqual(0.03);
  }
});

const inOrder = (count) => range(count).reduce((sum) => fround(sum + fround(0.1)), 0);

conformance("a short sum, and one that its loop reads, go in order", async (context) => {
  expect(await summed(context, "for (const v of x) sum += v", 256)).toBe(inOrder(256));
  expect(await summed(context, "for (const v of x) if (sum >= 0) sum += v", 9000)).toBe(inOrder(9000));
  const lagging = "let next = 0; for (const v of x) { sum = next; next += v; }";
  expect(await summed(context, lagging, 9000)).toBe(inOrder(8999));
  const restarted = "for (let k = 0; k < n; k++) sum = k === 999 ? 0 : sum + x[k]";
  expect(await summed(context, restarted, 9000)).toBe(inOrder(8000));
});

conformance("exact math sums in order, and a sum may become infinite", async (context) => {
  context.needs(context.device.features.has("ieee"), "IEEE arithmetic");
  const text = "for (const v of x) sum += v";
  expect(await summed(context, text, 9000, 0.1, { math: "exact" })).toBe(inOrder(9000));
  for (const value of [Infinity, -Infinity, 1e35])
    expect(await summed(context, text, 9000, value)).toBe(value * Infinity);
  expect(await summed(context, text, 9000, Number.NaN)).toBeNaN();
});

for (const [name, text] of Object.entries({
  Kahan: "for (const v of x) { const term = v - lost, next = sum + term; lost = next - sum - term; sum = next; }",
  Neumaier: "for (const v of x) { const next = sum + v; lost += sum - next + v; sum = next; } sum += lost",
  Knuth: "for (const v of x) { const s = sum + v, b = s - sum; lost += sum - (s - b) + (v - b); sum = s; } sum += lost",
})) {
  conformance(`${name}'s compensated sum survives`, async (context) => {
    expect(await summed(context, `let lost = 0; sum = x[0] * 2 ** 24; ${text}`, 1000, 1)).toBe(2 ** 24 + 1000);
  });
}
