import { transformSync } from "esbuild";
import { minify_sync } from "terser";
import ts from "typescript";
import { afterAll, describe, expect, test } from "vitest";
import * as warpweft from "warpweft";
import { bothWays } from "../support/language-cases.ts";
import { NUMBER_CASES } from "../support/number-cases.ts";
import { STATEMENT_CASES } from "../support/statement-cases.ts";
import { compile, fromText } from "./support.ts";

const device = await warpweft.openDevice("debug");
afterAll(() => device.close());

const esbuild = (options) => (code) => transformSync(code, options).code;
const terser = (code) => minify_sync(code, { toplevel: true, ecma: 2020, compress: { passes: 3 } }).code;

const MINIFIERS = {
  esbuild: esbuild({ minify: true }),
  "esbuild with keepNames": esbuild({ minify: true, keepNames: true, format: "cjs" }),
  terser,
};

function run(code, modules = {}) {
  const module = { exports: {} };
  new Function("module", "exports", "require", code)(module, module.exports, (name) => modules[name]);
  return module.exports;
}

describe.each(Object.entries(MINIFIERS))("after %s", (_, minify) => {
  test.each(Object.entries({ ...STATEMENT_CASES, ...NUMBER_CASES }))("%s", async (_, one) => {
    const { fn } = run(minify(`exports.fn = ${one.fn};`));
    const { actual, expected } = await bothWays(device.createQueue(), one, fn);
    expect(actual).toEqual(expected);
  });
});

async function resultOf(made) {
  compile(made);
  const [queue, out] = [device.createQueue(), device.alloc("f64", 1)];
  queue.launch(made, { blocks: 1, threads: 1 }, out);
  return (await queue.read(out))[0];
}

const MODULE = `
  import { helper, kernel, view } from "warpweft";
  import { CONFIG, EPS, square } from "library";
  export const OWN = 100;
  const TILE = 4;
  const shifted = helper((v) => v + EPS, { uses: () => ({ EPS }) });
  export const made = kernel([view("f64")], (acc, out) => {
    const half = (v) => v / 2;
    function twice(v) { return v * 2; }
    out[0] = half(square(TILE)) + twice(CONFIG.scale) + shifted(out[0]) + OWN;
  }, { uses: () => ({ square, TILE, CONFIG, shifted, OWN }) });`;

const tsc = (code) =>
  ts.transpileModule(code, { compilerOptions: { module: "commonjs", target: "es2022" } }).outputText;

test.each(
  Object.entries({
    tsc,
    "tsc and terser": (code) => terser(tsc(code)),
    tsx: esbuild({ format: "cjs", keepNames: true, minifyWhitespace: true }),
    "esbuild, minified": esbuild({ format: "cjs", keepNames: true, minify: true }),
  }),
)("imports are matched with uses after %s", async (_, build) => {
  const library = { EPS: 0.25, CONFIG: { scale: 5 }, square: (v) => v * v };
  expect(await resultOf(run(build(MODULE), { warpweft, library }).made)).toBe(8 + 10 + 0.25 + 100);
});

test.each([
  ["a function expression", "function named(acc, out) { out[0] = 7; }"],
  ["a method", "({ run(acc, out) { const { v } = { v: 7 }; out[0] = v; } }).run"],
  ["a destructured acc", "({ i32, math: { clamp } }, out) => { out[0] = i32(clamp(9.5, 0, 7.5)); }"],
  [
    "istanbul's counters",
    `(acc, out) => { cov_1x().f[0]++; cov_1x().s[1]++; const f = (cov_1x().s[2]++, (v = (cov_1x().b[0][0]++, 7)) => v);
      if ((cov_1x().b[1][0]++, !out[0]) && (cov_1x().b[1][1]++, true)) { out[0] = f(); } else { cov_1x().b[2][1]++; } }`,
  ],
])("%s compiles", async (_, text) => {
  expect(await resultOf(warpweft.kernel([warpweft.view("f64")], fromText(text)))).toBe(7);
});

test("what uses lists is matched by expression before it is by name", async () => {
  const made = new Function(
    "{ kernel, view }, a, b, cov, lib",
    `return kernel([view("f64")], (acc, out) => { out[0] = a * 100 + b * 10 + lib()["n"] + (0, lib().f)(fixed); },
      { uses: () => { cov().f[0]++; return { b: a, a: b, n: lib().n, f: lib().f, fixed: 0.5 }; } });`,
  )(
    warpweft,
    1,
    2,
    () => ({ f: [0] }),
    () => ({ n: 3, f: (v) => v }),
  );
  expect(await resultOf(made)).toBe(123.5);
});
