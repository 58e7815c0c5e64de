import { expect, test } from "vitest";
import { openDevice, reduce, scan, withAcc } from "warpweft";
import { calleeOf } from "../../src/algorithms/functions.ts";
import { signatureFor } from "../../src/algorithms/signatures.ts";
import { adjustStrategy } from "../../src/algorithms/strategy.ts";
import { compose, IDENTITY, randomWords } from "../support/strategies.ts";

const algebraOf = (op, type, input = type) => signatureFor("reduce", calleeOf(op), type, input, "f32", "it").algebra;
const object = (fields) => ({ isArray: false, parts: Object.entries(fields) });
const add = (a, b) => a + b;

test.each([
  ["f32", add, true, "add"],
  ["i32", (a, b) => (b + a) | 0, true, "add"],
  ["u32", (a, b) => a ^ b, true, "xor"],
  ["u64", (a, b) => a * b, true, "mul"],
  ["f64", Math.max, true, "max"],
  ["u32", (a, b) => Math.min(a | 0, b | 0), true, undefined],
  ["u8", add, true, undefined],
  ["f32", (a, b) => a + b - a * b, true, undefined],
  ["f32", (a, b) => (a > b ? a : b), false, undefined],
  ["i32", (a, b) => (a > b ? a : b), true, undefined],
  ["u32", (a, b) => (b <= a ? b : a), true, undefined],
  ["i64", (a, b) => (a < b ? b : a), true, undefined],
  ["u32", (a, b) => ((a | 0) > b ? a : b), false, undefined],
  ["i32", (a, b) => (a > b || a === 7 ? a : b), false, undefined],
  ["f32", (a, b) => b, false, undefined],
  ["u8", (a, b) => (b > a ? b : a), true, undefined],
  ["i16", (a, b) => (a < b ? a : b), true, undefined],
  ["u8", (a, b) => (b > a ? b : a & 127), false, undefined],
  ["i8", (a, b) => (b << 24 > a ? b : a), false, undefined],
  ["i32", compose, false, undefined],
  ["i32", withAcc((acc, a, b) => (acc.assert(a < b), a + b)), false, undefined],
] as const)("an operator on %s is known by its code: %s", (type, op, commutes, operation) => {
  const algebra = algebraOf(op, type);
  expect([algebra.commutes, algebra.isPlain ? algebra.merges[0] : undefined]).toEqual([commutes, operation]);
});

test.each([
  ["f32", "f32", (t, v) => t + v * v, "add"],
  ["f32", "f32", (t, v) => 1 + t - v, "add"],
  ["f32", "f32", (t, v) => (v > 0 ? t * v : t), "mul"],
  ["f32", "f32", (t, v) => Math.max(Math.abs(v), t, 1), "max"],
  ["i16", "i16", add, "add"],
  ["u8", "f32", (t, v) => t + (v > 0.5 ? 1 : 0), "add"],
  ["bool", "f32", (t, v) => t && v > 0, "and"],
  ["bool", "f32", (t, v) => v > 0 || t, "or"],
  ["bool", "f32", (t, v) => (v > 0 ? false : t), "and"],
  [
    "i32",
    "i32",
    (t, v) => {
      for (; v > 1; v >>= 1) t++;
      return t;
    },
    "add",
  ],
  [object({ n: "i32", low: "f32" }), "f32", (t, v) => ({ n: t.n + 1, low: Math.min(t.low, v) }), "add,min"],
  // None of these is a fold.
  ["f32", "f32", (t, v) => v - t, undefined],
  ["f32", "f32", (t, v) => t + t + v, undefined],
  ["f32", "f32", (t, v) => t * 2 + v, undefined],
  ["f32", "f32", (t, v) => (v > 0 ? t + v : 0), undefined],
  ["f32", "f32", (t, v) => (v > 0 ? t + v : t * v), undefined],
  ["f32", "f32", (t, v) => (t > 1e9 ? t : t + v), undefined],
  ["f32", "f32", (t, v) => Math.min(t + v, 1e9), undefined],
  ["f32", "f32", (t, v) => Math.trunc(t + v), undefined],
  ["f64", "f64", (t, v) => Math.fround(t + v), undefined],
  ["i32", "i32", (t, v) => (t + v) & 255, undefined],
  ["i32", "i32", (t, v) => ((t + v) << 8) >> 8, undefined],
  ["i32", "i32", (t, v) => t + v / 2, undefined],
  ["u8", "u8", (t, v) => Math.max(t, 2 * v), undefined],
  ["u8clamped", "u8clamped", add, undefined],
  [
    "i32",
    "i32",
    (t, v) => {
      for (; v > 1; v >>= 1) t = v > 1e9 ? 2 * t : t + 1;
      return t;
    },
    undefined,
  ],
  [
    "i32",
    "i32",
    (t, v) => {
      for (; t < v; ) t += 3;
      return t;
    },
    undefined,
  ],
  ["bool", "bool", (t, v) => (t ? v : true), undefined],
  [object({ a: "i32", b: "i32" }), undefined, (t, v) => ({ a: t.b + v.a, b: t.a + v.b }), undefined],
  [object({ ok: "bool", n: "i32" }), undefined, (t, v) => ({ ok: t.ok && v.ok, n: t.ok ? t.n + 1 : t.n }), undefined],
])("a fold into %j of %j is proven or not: %s", (type, input, op, merges) => {
  expect(algebraOf(op, type, input).merges?.join()).toBe(merges);
});

const gcd = (a, b) => {
  while (b !== 0) [a, b] = [b, a % b];
  return a;
};
const moments = (a, b) => {
  const [n, gap] = [a.n + b.n, b.mean - a.mean];
  return n > 0 ? { n, mean: a.mean + (gap * b.n) / n, m2: a.m2 + b.m2 + (gap * gap * a.n * b.n) / n } : a;
};

test.each([
  ["i32", compose, true],
  ["i32", gcd, true],
  ["i32", (a, b) => (a + b) % 7, true],
  ["f64", (a, b) => (a * b) % 1009, true],
  ["u8", (a, b) => Math.min(a + b, 10), true],
  ["f32", Math.hypot, true],
  ["f32", (a, b) => a + b - a * b, true],
  ["f32", (a, b) => Math.log(Math.exp(a) + Math.exp(b)), true],
  [object({ n: "f32", mean: "f32", m2: "f32" }), moments, true],
  [object({ key: "i32", sum: "f32" }), (a, b) => (a.key === b.key ? { key: a.key, sum: a.sum + b.sum } : b), true],
  [
    "i32",
    (a, b) => {
      while (a !== b) a > b ? (a -= b) : (b += a);
      return a;
    },
    true,
  ],
  ["i32", (a, b) => [3, 1, 4, 1, 5, 9, 2, 6][(a + 2 * b) & 7], false],
  ["f32", (a, b) => (a + b) / 2, false],
  ["f32", (a, b) => a / 2 + b, false],
  ["f32", (a, b) => Math.max(a + b, 0), false],
  ["f32", (a, b) => Math.round(a + b), false],
  ["i32", (a, b) => (Math.imul(a, 31) + b) | 0, false],
  ["i64", (a, b) => a * 10n + b, false],
  ["bool", (a, b) => !(a && b), false],
])("a trial on %j tells whether %s may be associative", (type, op, isAssociative) => {
  expect(algebraOf(op, type).isAssociative).toBe(isAssociative);
});

test.each([
  ["i32", compose, IDENTITY, true],
  ["i32", compose, 0x30005, false],
  ["f32", (a, b) => (Math.abs(b) > a ? Math.abs(b) : a), 0, true],
  ["f32", Math.hypot, 0, true],
  ["f32", Math.hypot, 1e-9, false],
  ["i32", (a, b) => (b !== 0 ? b : a), 0, true],
  ["i32", (a, b) => (b !== 0 ? b : a), 5, false],
  ["i32", (a, b) => (b > 123456789 ? b : a), 123456799, false],
])("on %s, %s may begin anew from %s: %s", (type, op, start, isNeutral) => {
  expect(algebraOf(op, type).isNeutral([start])).toBe(isNeutral);
});

test.each([
  [(p, q) => (q > p ? q : p), "max", ">"],
  [(p, q) => (q <= p ? q : p), "min", "<="],
  [(p, q) => (p > q ? p : q), "max", "!<"],
  [(p, q) => (p < q || Number.isNaN(p) ? p : q), "min", undefined],
])("%s gives JavaScript's answer for NaN and both zeros", async (op, choice, pick) => {
  expect(algebraOf(op, "f32")).toMatchObject({ choice, merges: pick && [pick] });
  const device = await openDevice("debug");
  const queue = device.createQueue();
  adjustStrategy(queue, { mostSteps: 5 });
  const sign = choice === "max" ? 1 : -1;
  const pools = [
    [-3, -2, 1, 2],
    [0, -1],
    [-0, -1],
    [0, -0, -1, -2],
    [0, -0, -1, -2, -3, -4, -5, -6, Number.NaN],
    [Number.NaN],
  ];
  for (const [n, pool] of pools.entries()) {
    for (const start of [-sign * Infinity, -0, Number.NaN]) {
      const data = Float32Array.from(randomWords(170 + n), (word) => sign * pool[word % pool.length]);
      expect(await reduce(queue, data, op, start)).toBe(data.reduce(op, start));
      const totals = new Float32Array(data.length);
      scan(queue, totals, data, op, start);
      await queue.wait();
      let total = start;
      expect(totals).toEqual(data.map((value) => (total = op(total, value))));
    }
  }
  expect(await reduce(queue, new Float32Array(0), op, Number.NaN)).toBeNaN();
  await device.close();
});
