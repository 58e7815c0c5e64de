// Most of these run one function as a kernel and as JavaScript, which is what the language promises to agree with.
import { kernel, readonlyView, transform, view } from "../../index.ts";
import { type Case, compare, range } from "../selftest.ts";

const INTEGERS = [0, 1, -1, 2, -7, 31, 32, 33, 255, 65_537, -123_456_789, 2 ** 31 - 1, -(2 ** 31)];
const pairsOf = <T>(values: readonly T[]): [T[], T[]] => [
  values.flatMap((a) => values.map(() => a)),
  values.flatMap(() => values),
];

function integerResults(a: number, b: number): number[] {
  const sums = [(a + b) | 0, (a - b) | 0, Math.imul(a, b), (a / b) | 0, (a % b) | 0, Math.floor(a / b) | 0];
  return [
    ...sums,
    a << b,
    a >> b,
    (a >>> b) | 0,
    a & b,
    a ^ ~b,
    Math.min(a, b),
    Math.clz32(a),
    a >>> 0 < b >>> 0 ? 1 : 0,
  ];
}

function mathResults(x: number): number[] {
  const waves = [Math.sin(x), Math.cos(x), Math.tanh(x), Math.atan2(x, 2), Math.exp(x / 4)];
  const size = Math.abs(x) + 0.5;
  return [...waves, Math.log(size), Math.sqrt(size), Math.cbrt(x), size ** 1.5, Math.round(x), x % 3];
}

function collatz(start: number): number {
  let steps = 0;
  for (let n = start + 1; n !== 1; steps++) {
    if (steps === 100) return -n;
    switch (n & 3) {
      case 0:
        n >>= 2;
        continue;
      case 2:
        n >>= 1;
        break;
      default:
        n = 3 * n + 1;
    }
  }
  return steps;
}

const mathCase = (type: "f32" | "f64", tolerance: number): Case => ({
  name: `numbers: Math in ${type}`,
  needs: type === "f64" ? ["f64"] : [],
  async run(device, queue) {
    const apply = kernel(
      [view(type, 2), readonlyView(type)],
      (acc, out, x) => {
        for (const i of acc.elements(x.length)) {
          const results = mathResults(x[i]);
          for (let n = 0; n < results.length; n++) out[i][n] = results[n];
        }
      },
      { uses: () => ({ mathResults }) },
    );
    const inputs = range(161, (i) => (i - 80) / 8 + 1 / 64);
    const [out, x] = [device.alloc(type, [inputs.length, mathResults(1).length]), device.alloc(type, inputs.length)];
    queue.copy(x, inputs);
    queue.launch(apply, { elements: inputs.length }, out, x);
    compare("results", await queue.read(out), inputs.flatMap(mathResults), tolerance);
  },
});

export const NUMBER_CASES: readonly Case[] = [
  {
    name: "numbers: 32-bit integers wrap, divide and shift as in JavaScript",
    async run(device, queue) {
      const apply = kernel(
        [view("i32", 2), readonlyView("i32"), readonlyView("i32")],
        (acc, out, a, b) => {
          for (const i of acc.elements(a.length)) {
            const results = integerResults(a[i], b[i]);
            for (let n = 0; n < results.length; n++) out[i][n] = results[n];
          }
        },
        { uses: () => ({ integerResults }), float: "f32" },
      );
      const [a, b] = pairsOf(INTEGERS).map((values) => Int32Array.from(values));
      const out = device.alloc("i32", [a.length, integerResults(1, 1).length]);
      queue.launch(apply, { elements: a.length }, out, device.from(a), device.from(b));
      compare("results", await queue.read(out), range(a.length, (i) => integerResults(a[i], b[i])).flat());
    },
  },
  {
    name: "numbers: 64-bit integers",
    async run(device, queue) {
      const mix = (x: bigint, y: bigint): bigint => (x * y + (x >> 7n)) ^ (x / (y | 1n)) ^ (y << 33n);
      const values = [0n, 1n, -5n, 2n ** 32n + 9n, -(2n ** 47n), 0x123456789abcdef1n];
      const [a, b] = pairsOf(values).map((items) => BigInt64Array.from(items));
      const out = device.alloc("i64", a.length);
      transform(queue, out, mix, device.from(a), device.from(b));
      compare(
        "results",
        await queue.read(out),
        a.map((x, i) => mix(x, b[i])),
      );
    },
  },
  {
    name: "numbers: stores convert as typed arrays do",
    async run(device, queue) {
      const store = kernel(
        [readonlyView("f32"), view("u8"), view("u8clamped"), view("i16"), view("i32"), view("f16")],
        (acc, x, bytes, clamped, shorts, words, halves) => {
          for (const i of acc.elements(x.length)) {
            bytes[i] = clamped[i] = shorts[i] = words[i] = x[i];
            halves[i] = 2048 + i;
          }
        },
      );
      const x = Float32Array.of(0.5, 1.5, -1.5, 254.5, 300.7, -40_000, 3e9, -1e20, Number.NaN, 1 / 0);
      const [bytes, clamped] = [device.alloc("u8", x.length), device.alloc("u8clamped", x.length)];
      const [shorts, words] = [device.alloc("i16", x.length), device.alloc("i32", x.length)];
      const halves = device.alloc("f16", x.length);
      queue.launch(store, { elements: x.length }, device.from(x), bytes, clamped, shorts, words, halves);
      compare("u8", await queue.read(bytes), Uint8Array.from(x));
      compare("u8clamped", await queue.read(clamped), Uint8ClampedArray.from(x));
      compare("i16", await queue.read(shorts), Int16Array.from(x));
      compare("i32", await queue.read(words), Int32Array.from(x));
      // From 2048 on, f16 has only even numbers, and a tie goes to the multiple of 4.
      compare(
        "f16",
        await queue.read(halves),
        range(x.length, (i) => 2048 + i + [0, -1, 0, 1][i % 4]),
      );
    },
  },
  {
    name: "numbers: exact f32 arithmetic gives the bits of Math.fround",
    needs: ["ieee"],
    async run(device, queue) {
      const apply = kernel(
        [view("f32"), readonlyView("f32"), readonlyView("f32")],
        (acc, out, a, b) => {
          for (const i of acc.elements(a.length)) out[i] = (a[i] * b[i] + a[i]) / Math.sqrt(Math.abs(b[i]));
        },
        { math: "exact" },
      );
      const values = [0, -0, 1e-42, 1e-20, 0.1, -1 / 3, 7, 16_777_215, 3e38, -1 / 0, Number.NaN];
      const [a, b] = pairsOf(values).map((items) => Float32Array.from(items));
      const out = device.alloc("f32", a.length);
      queue.launch(apply, { elements: a.length }, out, device.from(a), device.from(b));
      const round = Math.fround;
      const expected = a.map((x, i) => round(round(x * b[i]) + x) / round(Math.sqrt(Math.abs(b[i]))));
      compare("results", await queue.read(out), expected);
    },
  },
  mathCase("f32", 2e-6),
  mathCase("f64", 4e-15),
  {
    name: "numbers: neighbouring threads branch and leave loops on their own",
    async run(device, queue) {
      const [starts, out] = [Int32Array.from(range(300)), device.alloc("i32", 300)];
      transform(queue, out, collatz, device.from(starts));
      compare("steps", await queue.read(out), starts.map(collatz));
    },
  },
  {
    name: "numbers: bit counts and local arrays",
    async run(device, queue) {
      const count = kernel([view("i32", 2), readonlyView("i32")], (acc, out, x) => {
        for (const i of acc.elements(x.length)) {
          const digits = acc.local("i32", 16);
          for (let shift = 0; shift < 32; shift += 4) digits[(x[i] >>> shift) & 15]++;
          out[i][0] = acc.popcount(x[i]);
          out[i][1] = acc.ffs(x[i]);
          out[i][2] = acc.clz(BigInt(x[i] >>> 0));
          out[i][3] = digits[x[i] & 15];
        }
      });
      const out = device.alloc("i32", [INTEGERS.length, 4]);
      queue.launch(count, { elements: INTEGERS.length }, out, device.from(Int32Array.from(INTEGERS)));
      const expected = INTEGERS.flatMap((x) => {
        const [bits, digits] = [(x >>> 0).toString(2), (x >>> 0).toString(16).padStart(8, "0")];
        const lowest = [...bits].reverse().indexOf("1") + 1;
        return [bits.split("1").length - 1, lowest, 32 + Math.clz32(x), digits.split(digits[7]).length - 1];
      });
      compare("counts", await queue.read(out), expected);
    },
  },
];
