import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { CompileError, constant, helper, kernel, struct, UsageError, view } from "warpweft";
import { compile, compileText, thrownBy } from "./support.ts";

const REFUSED = [
  ["x[0] = LIMIT;", "free-name", /LIMIT is not defined/],
  ["x[0] = __vi_import_0__.EPS;", "free-name", / EPS is not defined/],
  ["total = 1;", "free-name", /total is not defined/],
  ["x[0] = Math.sqr(2);", "unknown-member", /Did you mean sqrt\?/],
  ["x[0] = acc.threadidx.x;", "unknown-member", /Did you mean threadIdx\?/],
  ["x[0] = x.lenght;", "unknown-member", /Did you mean length\?/],
  ["x[0] = ps[0].X;", "unknown-member", /Did you mean x\?/],
  ["console.log(1);", "free-name", /acc\.print/],
  ["x[0] = this.n;", "free-name", /this/],
  ["x[0] = n; const n = 1;", "before-declaration", /before its declaration/],
  ["const n = 1; n = 2;", "bad-assignment", /constant/],
  ["m[0] = 1;", "bad-assignment", /takes an array/],
  ["x.length = 2;", "bad-assignment", /cannot be assigned/],
  ["const f = (n) => (n > 0 ? f(n - 1) : 0); x[0] = f(x[1]);", "recursion", /loop/],
  ["const f = (n) => (n > 0 ? f(n - 1) : 0); x[0] = f(33);", "recursion", /32 levels/],
  ["function f(n) { return g(n); } function g(n) { return f(n); } f(x[0]);", "recursion", /recursive/],
  ["const f = (g) => f(() => g()); f(() => 1);", "recursion", /recursive/],
  ["if (false) try {} finally {}", "unsupported-syntax", /try/],
  ["const f = async () => 1;", "unsupported-syntax", /async/],
  ["for (const k in ps[0]) {}", "unsupported-syntax", /for\.\.\.of/],
  ["x[0] = Math.random();", "unsupported-function", /random/],
  ["x[0] = `x is ${x[0]}` === `x is 1`;", "run-time-string", /printed or thrown/],
  ['x[0] = "1";', "not-a-number", /string/],
  ["x[0] = m[0];", "not-a-number", /view of f32 with rank 1/],
  ["let v; x[0] = v;", "not-a-number", /every path/],
  ["x[0] = ps[0].z;", "unknown-member", /no field z/],
  ["acc.barrier();", "unknown-member", /acc has no barrier/],
  ["x[x[0] > 0] = 1;", "bad-index", /boolean/],
  ["x[0] = { a: 1 }[x[1]];", "bad-index", /compile time/],
  ["x[0]();", "not-a-function", /cannot be called/],
  ["const [...all] = x;", "not-iterable", /not known at compile time/],
  ["u[0] = 1;", "read-only", /u is a read-only view/],
  ["acc.atomicAdd(u.subView(0, 1), 0, 1);", "read-only", /readonlyView/],
  ["acc.threadIdx.x = 1;", "read-only", /read-only/],
  ["big[0] = big[1] + 1;", "mixed-bigint", /BigInt\(x\) or Number\(x\)/],
  ["big[0] = 1;", "mixed-bigint", /1n/],
  ["x[0] = big[0];", "mixed-bigint", /Number\(x\)/],
  ["big[0] = big[0] >>> 1n;", "mixed-bigint", />>>/],
  ["x[0] = Math.sqrt(big[0]);", "mixed-bigint", /not bigints/],
  ["big[0] = BigInt(0.5);", "bad-literal", /JavaScript would throw/],
  ["x[0] = acc.asLiteral(x[1], 0, 1);", "unknown-member", /asLiteral/],
  ["x[0] = m[0] === m[1];", "object-identity", /indices/],
  ["x.join();", "unknown-member", /subView/],
  ["[1].toSpliced(0, 1);", "unknown-member", /no toSpliced/],
  ['class A {} x[0] = +(new A().constructor.name === "A");', "unknown-member", /whose name/],
  ["x[0] = +!{}.toString;", "unknown-member", /whose toString/],
  ["ps[0] = { x: 1 };", "bad-struct", /field y/],
  ["let a = []; while (x[0]--) a = [a]; x[1] = a.length;", "changing-shape", /push/],
  ["let a = null; while (x[0]--) a = { next: a }; x[1] = !a;", "changing-shape", /push/],
  ["let f = () => 0; for (let i = 0; i < 3; i++) f = () => i; x[0] = f();", "outlives-turn", /earlier turn/],
  ['let a = x; while (x[0]) { a[0] = 1; a = acc.local("i32", 1); }', "outlives-turn", /earlier turn/],
  [
    "let p = null; while (x[0]--) { class A { n() { return 1; } } x[1] = p?.n() ?? 0; p = new A(); }",
    "outlives-turn",
    /class/,
  ],
  ["const s = []; while (x[0]--) s.push(new (class {})());", "changing-shape", /before the loop/],
  ["let p; while (x[0]) x[1] = p.n;", "unknown-member", /undefined, which has no n/],
  ['acc.shared("f32", [x.length]);', "not-constant", /constant\(\)/],
  ['acc.local("f32", [2.5]);', "not-whole", /2\.5/],
  ["const a = new Array(2); a[0] = 1; a.concat([2]);", "bad-argument", /never set/],
  ['acc.local("f32", [-1]);', "bad-shape", /-1/],
  ['acc.local("float", [1]);', "bad-type", /f32/],
  ['acc.bitcast("f64", x[0]);', "bad-type", /size/],
  ["acc.atomicOr(m[0], 0, 1);", "bad-type", /f32/],
  ["acc.atomicAdd(m, 0, 1);", "bad-argument", /rank 1/],
  ['acc.warp.reduce(1, "mul");', "bad-argument", /"add"/],
  ["Math.atan2(1);", "bad-argument", /2 arguments/],
  ["m.subView(0, 1);", "bad-rank", /rank 2/],
  [
    "if (acc.threadIdx.x >= 7) return; acc.syncBlock();",
    "divergent-barrier",
    /acc\.threadIdx\.x >= 7[\s\S]*if \(active\)/,
  ],
  ["for (const i of acc.elements(9)) acc.syncBlock();", "divergent-barrier", /acc\.tiles/],
  ["for (const i of acc.tiles(acc.threadIdx.x)) x[i] = 1;", "varying-range", /same range/],
  ["for (const i of acc.elements(2)) for (const j of acc.elements(2)) m[i][j] = 1;", "nested-distribution", /\[h, w\]/],
  ["x[0] = acc.warp.lane ? acc.warp.shfl(1, 0) : acc.warp.shfl(2, 0);", "mergeable-warp-call", /minifier/],
  ["if (acc.warp.lane) { x[0] = 1; acc.warp.sync(); } else acc.warp.sync();", "mergeable-warp-call", /minifier/],
  ["const f = (v) => acc.warp.any(v); acc.warp.lane ? f(1) : f(0);", "mergeable-warp-call", /minifier/],
  [
    "switch (acc.warp.lane) { case 0: acc.warp.sync(); break; default: acc.warp.sync(); }",
    "mergeable-warp-call",
    /minifier/,
  ],
];

test.each(REFUSED)("%s is refused", (text, code, message) => {
  const error = thrownBy(() => compileText(text));
  expect(error).toBeInstanceOf(CompileError);
  expect(error.code).toBe(code);
  expect(error.message).toMatch(message);
  expect(error.message).toMatch(/^ +\^+$/m);
});

test.each([
  "const a = { v: 1 }; const b = a; b.v = 2; x[0] = b.v;",
  "const a = { v: 1, w: 2 }; const b = a; b.v = 2; x[0] = a.w;",
  "const p = ps[x[0]]; ps[x[1]].x = 0; m[0][0] = p.y;",
  "const p = { ...ps[0] }; p.x = 0; ps[0].y = 1; ps[1] = p;",
  "x[u[0] - 1] = u[1] - 2;",
  "let dead = x[0] ? 1n : 1; dead = u[0] - 1; if (x[1]) dead = 0.5; x[0] = 1;",
  "if (acc.blockDim.x > 64) acc.noSuchThing(); else x[0] = 1;",
  "for (let k = 0; k < x[0]; ) { acc.syncBlock(); k++; if (acc.threadIdx.x) continue; x[1] = k; }",
  "((t) => { if (t > 3) return; x[t] = 1; })(acc.threadIdx.x); acc.syncBlock();",
  "if (acc.warp.lane) x[0] = acc.warp.shfl(1, 0);",
  "x[0] = x[1] ? acc.warp.shfl(1, 0) : acc.warp.shfl(2, 0);",
  "x[0] = acc.warp.lane ? acc.warp.shflUp(1, 1) : acc.warp.shflDown(1, 1);",
  "x[0] = (() => { for (;;) x[1]++; })() + 1;",
])("%s compiles", (text) => {
  expect(compileText(text).body.length).toBeGreaterThan(0);
});

test("an error shows the kernel, its file and line, and the calls that led there", () => {
  const inner = helper((v) => v * SCALE, { name: "inner" });
  const line = Number(/:(\d+):\d+\)?$/.exec(new Error().stack.split("\n")[1])[1]);
  const made = kernel([view("f32")], (acc, x) => (x[0] = inner(1)), {
    name: "outer",
    uses: () => ({ inner }),
  });
  const file = import.meta.filename;
  for (let attempt = 0; attempt < 2; attempt++) {
    expect(thrownBy(() => compile(made)).message.split("\n")).toEqual([
      `Kernel outer (${file}:${line + 1}): SCALE is not defined inside inner, or around it. Declare it before the launch, or pass it as an argument.`,
      `  in inner (${file}:${line - 1})`,
      '    const inner = helper((v) => v * SCALE, { name: "inner" });',
      "                                    ^^^^^",
      `  in outer (${file}:${line + 1})`,
      '    ... made = kernel([view("f32")], (acc, x) => (x[0] = inner(1)), {',
      `${" ".repeat(57)}^^^^^^^^`,
    ]);
  }
});

test("an error finds its lines in the file, wherever the functions stand and however they were rewritten", () => {
  const plain = (v) => {
    return v * UNLISTED;
  };
  const made = kernel(
    [view("f32")],
    (_acc: unknown, x: number[]) => {
      const first: number = 0;

      // Neither this comment nor the empty line reaches the compiler.
      x[first] = plain(first);
    },
    { name: "spread", uses: () => ({ plain }) },
  );
  const lines = readFileSync(import.meta.filename, "utf8").split("\n");
  const places = [...thrownBy(() => compile(made)).message.matchAll(/errors\.test\.ts:(\d+)/g)];
  expect(places.map(([, line]) => lines[line - 1].trim())).toEqual([
    "const made = kernel(",
    "return v * UNLISTED;",
    "x[first] = plain(first);",
  ]);
});

test.each([
  [() => kernel("f32", () => {}), "bad-signature"],
  [() => kernel(["float"], () => {}), "bad-type"],
  [() => kernel([{ kind: "view", type: "f32", rank: 99 }], () => {}), "bad-type"],
  [() => kernel([], "text"), "bad-function"],
  [() => kernel([], () => {}, { use: () => ({}) }), "bad-option"],
  [() => kernel([], () => {}, { uses: {} }), "bad-option"],
  [() => kernel([], () => {}, { warpSize: 3 }), "bad-option"],
  [() => helper(() => {}, { float: "f16" }), "bad-option"],
  [() => view("f32", 9), "bad-rank"],
  [() => constant(struct({ x: "f32" })), "bad-type"],
])("%s is a UsageError", (work, code) => {
  const error = thrownBy(work);
  expect(error).toBeInstanceOf(UsageError);
  expect(error.code).toBe(code);
});
