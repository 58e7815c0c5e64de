// Which types plain numbers end up in. The conformance suite and the fuzzer check their values.
import { expect, test } from "vitest";
import { kernel, view } from "warpweft";
import { printProgram } from "../../src/ir/print.ts";
import { validateProgram } from "../../src/ir/validate.ts";
import { programsOf } from "../../src/language/compile.ts";
import { fromText } from "./support.ts";

const SIGNATURE = [view("i32"), view("u32"), view("u8"), view("f32"), view("i64"), "i32"];

function programs(text, { lacksF64, ...options } = {}) {
  const made = kernel(SIGNATURE, fromText(`(acc, x, u, bytes, f, big, n) => { ${text} }`), options);
  return programsOf(made, { blockDim: [32, 1, 1], warpSize: 16, constants: [], lacksF64 }).narrowings;
}

const launchOf = (n, length) => ({ scalars: [n], views: range(5).map(() => ({ shape: [length] })) });
const range = (length) => [...Array(length).keys()];

/** The types of what the program computes, beyond `bool` and 32-bit integers. */
function typesIn(program) {
  validateProgram(program);
  const computed = printProgram(program).match(/: (f32|f64|i64|u64) = (?!load)/g) ?? [];
  return [...new Set(computed.map((found) => found.slice(2, 5)))].sort().join();
}

test.each([
  ["for (const [y, k] of acc.elements([n, n])) x[y * n + k] = bytes[(y + 1) * n + (k + n - 1) % n]", ""],
  ["const i = acc.globalIdx.x; x[4 * i + 1] = x[x[i] + 1]", ""],
  [
    "let sum = 0; for (let a = -n; a <= n; a++) for (let b = 0; b < 9; b++) sum += bytes[b]; x[0] = Math.min(sum, 999)",
    "",
  ],
  ["let h = 7; for (const b of bytes) h = (h * 31 + b) % 65521; x[h] = 1", ""],
  ["let h = u[0]; h = Math.imul(h ^ (h >>> 15), 0x2c1b3c6d) + n; u[0] = h * 5 + 1", ""],
  ["let steps = 0; while (x[0]-- > 0) steps += 2; x[1] = steps", ""],
  ["for (let k = x[0]; k < x[1]; k++) if (k + 1 > n) x[2]++", ""],
  ["x[0] = Math.floor(x[1] / n) + Math.ceil(x[2] / 3) + ((x[3] / x[4]) | 0) + ((u[0] / 3) | 0)", ""],
  ["x[0] = acc.warp.reduce(bytes[0], 'add') > n ? 1 : 0", ""],
  ["const node = x[0]; x[1] = x[8 * node + 3] + x[(node + 1) * n - 1]", ""],
  ["let node = 0; while (x[n + node] > 0) node = 2 * node + (u[node] & 1) + 1; x[0] = node", ""],
  ["const stack = [1]; while (stack.length > 0) { const k = stack.pop(); if (x[4 * k]) stack.push(2 * k); }", ""],
  ["let count = 0; for (let k = x[0]; k !== 0; k = x[k]) for (let j = k; j > 0; j = x[j]) count++; u[0] = count", ""],
  ["f[0] = f[Math.floor(f[1]) - 1]", "f32"],
  ["f[0] = f[1] - Math.floor(f[1])", "f32"],
  ["f[0] = bytes[0] / 255 * f[1] + Math.min(f[2], n - 1)", "f32"],
  ["f[0] = f[Math.floor(f[1])] * [0.1, 0.2, 0.3, 0.4, 0.7][n]", "f32"],
  ["let best = 1e30; for (const v of f) best = Math.min(best, v); f[0] = best * 0.1", "f32"],
  ["big[0] = big[1] * 3n + (big[2] << 7n)", "i64"],
  ["x[0] = x[1] * x[2]", "f64"],
  ["x[0] = x[1] + x[2] > n ? 1 : 0", "f64"],
  ["f[0] = n * 0.1", "f32,f64"],
  ["for (let d = 2; d * d <= n; d++) if (n % d === 0) x[d] = 1", ""],
])("%s computes in [%s]", (text, types) => {
  expect(typesIn(programs(text).for())).toBe(types);
});

test.each([
  "for (let k = c - 1; k <= c + 1; k++) if (k >= 0 && k < f.length) f[k] = 0",
  "for (let k = Math.max(c - 2, 0); k < Math.min(c + 2, n); k++) f[k] = 0",
  "const end = f[1]; for (let k = Math.max(c, 1); k < Math.min(end, 100); k++) x[0] += k",
])("%s counts in integers", (loop) => {
  const program = programs(`const c = Math.floor(f[0]); ${loop}`).for();
  validateProgram(program);
  expect(printProgram(program).match(/loop with \(.*\)/g)).toEqual([expect.stringMatching(/\(\S+ i32 = \S+\)/)]);
});

test("under float f32 a fraction needs no f64, and on a device without any, nothing does", () => {
  const fractions = "f[0] = n * 0.1 + Math.sqrt(n) + x[0] / 3 + [0.1, 0.2][n]";
  expect(typesIn(programs(fractions, { float: "f32" }).for())).toBe("f32");
  const wholes = `${fractions}; const v = f[1];
    x[v] = (x[0] < v) + (u[0] === v) + (v < 0.1) + (n > 1e10) + (big[0] < v) + acc.i32(5e9) + acc.cast("f16", 0.1);
    x[1] = Math.max(0, u[0] + x[2]) * x[3] + Math.floor(x[1] / x[2]) + Number(big[0]) + (x[1] + 1 < 2.5);
    let total = 0;
    for (const one of x) total += acc.warp.reduce(total + one, "add");
    x[2] = total / 3;
    f[2] = Math.floor(v) * 1000 + (v > 0 ? v : x[0]);`;
  expect(typesIn(programs(wholes, { lacksF64: true }).for())).toBe("f32,i64");
  expect(typesIn(programs("x[0] = acc.f64(n) / 3", { lacksF64: true }).for())).toContain("f64");
});

test.each([
  ["f[0] = 2 ** x[0] - 1", "f32", 0],
  ["f[0] = 1 / 2 ** u[0] + f[1] * 10 ** x[0]", "f32", 0],
  ["x[0] = f[0] < 2 ** x[1]", "f32", 0],
  ["x[0] = Math.floor(x[1] * 2 ** -bytes[0])", "f32", 0],
  ["x[0] = 2 ** (x[1] & 15) - 1", "", 0],
  ["x[0] = 2 ** x[1] - 1", "f32,i64", 1],
  ["let sum = 0; for (const k of x) sum += 3 ** k; f[0] = sum % 7", "f32,i64", 1],
  ["x[0] = 2 ** (2 ** (x[1] & 3))", "", 0],
])("without f64, the power in %s is computed in [%s]", (text, types, signTests) => {
  const program = programs(text, { lacksF64: true }).for();
  const printed = printProgram(program);
  expect(typesIn(program)).toBe(types);
  expect([printed.includes("= pow"), printed.split("the exponent here").length - 1]).toEqual([
    types === "f32",
    signTests,
  ]);
});

test("a power does not make an f64 that the user asked for pass as an f32", () => {
  expect(typesIn(programs("f[0] = acc.f64(f[1]) + 2 ** x[0]", { lacksF64: true }).for())).toContain("f64");
});

test("launches share a program unless their sizes call for other types", () => {
  const square = programs("for (const i of acc.elements(x.length)) x[i] = i * i > n ? 1 : 0");
  const small = square.for(launchOf(5, 100));
  const sizes = [launchOf(0, 1), launchOf(-77, 30_000), launchOf(2 ** 31 - 1, 7), launchOf(5, 0)];
  expect(sizes.map((launch) => square.for(launch) === small)).toEqual([true, true, true, true]);
  expect([small, square.for(launchOf(5, 70_000))].map(typesIn)).toEqual(["", "f64"]);
  expect(square.for(launchOf(5, 100))).toBe(small);
});
