// Each pass by its name: what it brings into a small kernel, or takes out of it.
import { expect, test } from "vitest";
import { launchOf, stepsOf, TARGETS } from "./support.ts";

const each = (text: string) => `for (const i of acc.elements(y.length)) { ${text} }`;
const THREAD = "const t = acc.threadIdx.x;";
const STRIDING = "for (let i = acc.globalIdx.x; i < y.length; i += acc.gridDim.x * acc.blockDim.x) y[i] *= 2;";
const ROWS = each("let sum = 0; for (let k = at[i]; k < at[i + 1]; k++) sum = sum * x[k] + x[at[k]]; y[i] = sum;");
const SUM = "let sum = 0; for (const v of x) sum += v; y[0] = sum;";
const PIXELS = "for (const [i, c] of acc.elements(pixels.shape)) pixels[i][c] = 255 - pixels[i][c];";
const TILE = `const { x: u, y: v } = acc.threadIdx; const tile = acc.shared("f32", [16, 16]);
  tile[v][u] = x[u]; acc.syncBlock();
  let sum = 0; for (let k = 0; k < 16; k++) sum += tile[v][k] * tile[k][u];
  acc.syncBlock(); y[16 * v + u] = sum;`;
const CHAIN = `${Array.from({ length: 30 }, (_, k) => `if (n === ${k}) y[${k}] = 1; else`).join(" ")} y[30] = 2;`;

const DOTS = each("let sum = 0; for (let k = 0; k < n; k++) sum += x[i * n + k] * x[k]; y[i] = sum;");
const WIDE_SUMS = each(
  "let sum = 0; for (let k = 0; k < 9 * n; k++) sum += at[(i * n + k) | 0] & 0x7ffff; y[i] = sum;",
);

const CASES = {
  "promote-cells": { text: each("for (let k = 0; k < n; k++) y[i] += x[k];"), takes: /store y.*next/s },
  "normalise-loops": {
    text: "let p = at[0]; for (let k = 0; k < n; k++) y[p++] = x[k];",
    brings: /loop with \(k: i32 = 0\)/,
  },
  "interchange-loops": {
    text: "for (let k = 0; k < n; k++) for (let j = 0; j < y.length; j++) y[j] += x[j * n + k];",
    takes: /loop with \(k.*loop with \(j/s,
  },
  "split-loops": {
    text: each("for (let k = 0; k < n; k++) { y[i] += x[i * n + k]; counts[i] ^= at[k * n + i]; }"),
    counts: true,
    brings: /elements.*elements/s,
  },
  "carry-loads": {
    text: "let best = 0; for (let k = 1; k < n; k++) if (x[k] > x[best]) best = k; y[0] = best;",
    takes: /loop.*load.*load.*next/s,
  },
  "widen-indices": { text: each("y[i] = x[i + 1];"), brings: /mul turn, 16:i64/ },
  "plan-nests": { text: DOTS, brings: /loop in lanes/ },
  "promote-fields": {
    text: each("y[2 * i] += y[2 * i + 1]; if (y[2 * i] < 0) y[2 * i + 1] = 1;"),
    takes: /if \S+ \{\n *store/,
  },
  "hoist-loads": {
    text: each("let sum = 0; for (let k = 0; k < n; k++) if (k !== i) sum += x[3 * i] * x[k]; y[i] = sum;"),
    brings: /load x.*loop/s,
  },
  "hoist-repeated-loads": { text: each("y[i] *= x[n];"), brings: /load x\[n\].*loop.*load x\[n\]/s },
  "hoist-checks": { text: ROWS, brings: /if \S+ (unlikely )?\{\n *check \S+ <= k\S* < x\.shape0\n *check/ },
  "thread-jumps": {
    on: "wasm",
    text: "let least = x[0]; if (n > 0 && x[n] < least) least = x[n]; y[0] = least;",
    takes: /load x\[n\].*load x\[n\]/s,
  },
  "compare-in-words": { text: each("flags[i] = at[i] + at[i + 1] < at[0];"), takes: /f64/ },
  "merge-stores": { text: each("if (x[i] > 0) y[i] = 1; else y[i] = 2;"), takes: /store.*store/s },
  "join-bytes": {
    text: each("y[i] = [0, 1, 2, 3].reduce((sum, c) => sum + pixels[0][4 * (at[i] & 255) + c], 0);"),
    brings: /u32 = load pixels/,
  },
  "clip-ranges": { text: each("if (i === 0 || i >= n) continue; y[i] = x[i - 1];"), brings: /elements\(1\.\./ },
  "sink-exits": { text: WIDE_SUMS, takes: /convert sum\S*\n *exit.*next/s },
  "sum-in-words": { text: WIDE_SUMS, takes: /loop in lanes with \(\S+ f64/ },
  "tile-nests": { text: DOTS, brings: /loop in lanes with \((sum[^,]*, ){4}k/ },
  "spread-loops": { text: DOTS, brings: /warp\.reduce\.add/ },
  "short-lanes": { text: each("flags[i] = flags[i + 1];"), brings: /<byte> = load u8/ },
  "update-in-tables": { text: each("acc.atomicAdd(y, at[i], 1);"), brings: /in table 0/ },
  "update-in-registers": { text: each("acc.atomicAdd(y, n, x[i]);"), brings: /in accumulator 0/ },
  "bind-channels": { text: PIXELS, brings: /elements\(0\.\..*, 0\.\.3\)/ },
  "unroll-channels": { text: PIXELS, brings: /store pixels\[i, 2\]/ },
  "promote-arrays": {
    text: 'const a = acc.local("f32", 3); for (let k = 0; k < 3; k++) if (x[k] > 0) a[k] = x[k]; y[0] = a[1] * a[2];',
    takes: /store a/,
  },
  "whole-doubles": {
    text: "y[0] = at[0] + at[1] < at[2] + at[3] ? 1 : 2;",
    threads: [1, 1, 1],
    brings: /i64 = add/,
  },
  "whole-remainders": { text: each("y[i] = (at[i] + n) % 1000;"), takes: /f64 = rem / },
  "round-by-sum": { text: each("flags[i] = Math.max(0, Math.round(x[i]));"), takes: /= round / },
  "relax-extrema": { text: "flags[0] = Math.max(Math.min(x[0], x[1]), x[2]) < x[3];", takes: /= min / },
  "zero-shared": { text: 'const a = acc.shared("f32", 64); y[0] = a[n];', brings: /store a\[.*\], 0:f32/ },
  "lower-clears": { text: 'const a = acc.local("f32", 40); a[n] = 1; y[0] = a[at[0]];', takes: /clear/ },
  simplify: { text: "y[0] = x[n] + x[n];", takes: /load.*load/s },
  unroll: { text: "for (let k = 0; k < 3; k++) y[k] = [1, 4, 6, 4, 1][k];", brings: /store y\[2\], 6/ },
  "prove-checks": { text: "if (n >= 0 && n < y.length) y[n] = 1;", takes: /check/ },
  fuse: { text: "y[0] = x[0] * x[1] + x[2];", brings: /fma/ },
  "find-sums": { text: SUM, brings: /in blocks of 256/ },
  "block-sums": { text: SUM, brings: /total/ },
  "inline-prelude": { text: "y[0] = Math.exp(x[0]);", takes: /= exp / },
  "simplify-prelude": { text: "y[0] = Math.pow(2.5, x[0]);", takes: /= (abs|bitcast) 2\.5/ },
  "lower-numbers": { text: "flags[0] = n > 0;", brings: /select \S+ 1, 0/ },
  lockstep: { text: STRIDING, brings: /barrier\.all/ },
  prefetch: { text: STRIDING, brings: /load y\[.*\] ahead/ },
  "split-interiors": { text: "const i = acc.globalIdx.x; if (i < y.length) y[i] = x[i];", brings: /block @either/ },
  "lower-threads": { text: each("y[i] = 1;"), takes: /elements/ },
  "simplify-threads": { text: each("y[i] = 1;"), takes: /= mul 1:i64/ },
  "join-checks": { text: "y[0] = x[3 * n] + x[3 * n + 1];", threads: [1, 1, 1], takes: /load.*check.*load/s },
  "reuse-values": {
    text: each("y[i] = x[at[i]] * y[at[i] + n] * at[at[i]];"),
    takes: /<i32> = mul (\S+), 4\n.*<i32> = mul \1, 4\n/s,
  },
  "confine-exits": {
    text: `${THREAD} if (n > 0) { acc.syncBlock(); if (t > 3) return; y[t] = 1; } y[t] += 1;`,
    brings: /store.*store.*store/s,
    changes: { skip: ["split-interiors"] },
  },
  vectorise: { text: each("if (x[i] > 0) y[i] = 1;"), brings: /store 1:f32 to f32\[\S+ step 1\] where/ },
  "merge-channels": { text: PIXELS, brings: /store \S+ to u8\[\S+ step 1\]/ },
  "join-fields": { text: each("y[i] = x[2 * i] + x[2 * i + 1];"), brings: /permute \S+, \S+ by 0 2 4/ },
  "narrow-products": {
    text: each("y[i] = Number(((BigInt(at[i]) & 0xffffffffn) * 12345n) >> 32n);"),
    brings: /mul\.low/,
  },
  "dead-code": { text: "y[0] = 1;", takes: /pixels: i64 = given/ },
  rematerialise: { text: `${THREAD} y[t] = 1; acc.syncBlock(); y[t] += 1;`, brings: /mul warp, 16.*mul warp, 16/s },
  privatise: { text: `${THREAD} const v = y[63 - t]; acc.syncBlock(); y[t] = v;`, brings: /scratch 256/ },
  "interleave-warps": { text: TILE, threads: [16, 16, 1], brings: /for warps of 4 warps/ },
  "select-width": { text: ROWS, brings: /warps 1 x 1 threads/, since: "vectorise" },
  peepholes: {
    on: "wasm",
    text: each("y[i] = (at[i] >>> 8) / 3;"),
    brings: /<i32> = convert \S+\n *\S+ <f32> = convert/,
  },
  "splat-loads": { on: "wasm", text: each("y[i] *= x[0];"), brings: /step 0/ },
  "fold-offsets": { on: "wasm", text: each("y[i] = x[i + 3];"), brings: /load f32\[\S+ \+ 12 step 1\]/ },
  "hoist-invariants": { on: "wasm", text: each("y[i] *= n;"), brings: /^((?!loop \{).)*f32 = convert n/s },
  "anchor-values": { on: "wasm", text: each("y[i] *= Math.sqrt(n);"), brings: /anchored/ },
  "lower-distribute": { on: "cuda", text: each("y[i] = 1;"), takes: /elements/ },
  "lower-warps": {
    on: "wgsl",
    text: "y[acc.threadIdx.x] = acc.warp.shflUp(x[acc.threadIdx.x], 1);",
    takes: /shuffle\.up/,
  },
  "sink-stores": {
    on: "cuda",
    text: `const tile = acc.shared("f32", [2, 1024]);
      tile[0][acc.threadIdx.x] = x[n];
      tile[1][acc.threadIdx.x] = x[n + 7];
      acc.syncBlock();
      y[0] = tile[1][0];`,
    takes: /load x.*store tile.*load x/s,
  },
  "gather-checks": { on: "cuda", text: "y[0] = x[n] + x[n + 7];", takes: /load.*check/s },
  "lower-accesses": { on: "wgsl", text: "y[0] = flags[0] ? 1 : 2;", brings: /i32 = load flags/ },
  "flatten-chains": { on: "wgsl", text: CHAIN, takes: /^ {20}/m },
};

test("every pass has a case", () => {
  const names = Object.values(TARGETS).flatMap(({ passes }) => passes.map(({ name }) => name));
  expect(Object.keys(CASES).sort()).toEqual([...new Set(names)].sort());
});

test.each(Object.entries(CASES))("%s", (name, { on = "c", text, brings, takes, since, changes, ...launch }) => {
  const { steps } = stepsOf(launchOf(text, launch), TARGETS[on], changes);
  const at = steps.findIndex((step) => step.name === name);
  const [before, after] = [since ? steps.find((step) => step.name === since) : steps[at - 1], steps[at]];
  const [without, within] = brings ? [before, after] : [after, before];
  expect(within.text).toMatch(brings ?? takes);
  expect(without.text).not.toMatch(brings ?? takes);
});

test("the loop that reduces a huge angle is not written out with the kernel's own", () => {
  const { steps } = stepsOf(launchOf(each("y[i] = Math.sin(x[i]);")), TARGETS.c);
  const digitsRead = (name) => steps.find((step) => step.name === name).text.match(/= load (?!x\[)/g).length;
  expect(digitsRead("inline-prelude")).toBe(1);
  // Once each for the interior and the edge.
  expect(digitsRead("lower-threads")).toBe(2);
});
