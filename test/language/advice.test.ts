import { expect, test } from "vitest";
import { compileText, thrownBy } from "./support.ts";

const GROWN = "const s = [{ n: 0 }]; while (x[0]--) s.push({ n: x[1] }); s.push(s[0]);";

/** Statements with a gap, what is refused in it, the code and the advice of the error, and what the advice leads to. */
const MISTAKES = [
  ["const p = { x: 1, y: 2 }; ps[0] = …; p.x = 3; ps[1] = p;", "p", "shared-object", "ps[i] = { ...p }", "{ ...p }"],
  ["const r = [1, 2]; m[0] = …; r[0] = 3; m[1] = r;", "r", "shared-object", "m[y] = [...row]", "[...r]"],
  [
    "const p = { x: 1, y: 2 }; ps[0] = p; ps[x[0]].x = 3; x[0] = ….x;",
    "p",
    "shared-object",
    "Read the view again",
    "ps[0]",
  ],
  ["const p = ps[0]; ps[x[0]] = ps[1]; ….x = 3;", "p", "shared-object", "ps[i].x = 0", "ps[0]"],
  ["const p = …; ps[x[0]] = ps[1]; p.x = 3; ps[2] = p;", "ps[0]", "shared-object", "{ ...ps[i] }", "{ ...ps[0] }"],
  ["const t = …; m[0] = m[1]; m[1] = t;", "m[0]", "shared-object", "[...m[y]]", "[...m[0]]"],
  [`${GROWN} const own = …; x[0] = ++own.n;`, "s[0]", "shared-object", "{ ...stack[i] }", "{ ...s[0] }"],
  [
    `${GROWN} …`,
    "s[0].n++;",
    "shared-object",
    "stack[i] = { ...stack[i], depth }",
    "s[0] = { ...s[0], n: s[0].n + 1 };",
  ],
  [
    "const s = []; while (x[0]--) s.push(…); x[1] = s[0].x;",
    "ps[x[1]]",
    "changing-shape",
    "{ ...ps[i] }",
    "{ ...ps[x[1]] }",
  ],
  [
    "const s = []; while (x[0]--) s.push([{ n: x[1] }]); x[0] = s[0][0]… === s[1][0]…;",
    "",
    "object-identity",
    "Compare fields",
    ".n",
  ],
  ["x[0] = …;", "m[x[1]] === m[0]", "object-identity", "Compare their indices", "x[1] === 0"],
  ["let a = []; while (x[0]--) …; x[1] = a.length;", "a = [a]", "changing-shape", "push()", "a.push(1)"],
  ["const a = …; while (x[0]--) a.push(1); x[1] = a[0];", "new Int32Array(1)", "changing-shape", "plain array", "[0]"],
  [
    "((...given) => { const a = …; while (x[0]--) a.pop(); x[1] = a[0]; })(1, 2);",
    "given",
    "changing-shape",
    "[...array]",
    "[...given]",
  ],
  [
    "const o = …; if (x[0]) o.t = 1; x[1] = { ...o }.t ?? 0;",
    "{}",
    "changing-shape",
    "even as undefined",
    "{ t: undefined }",
  ],
  [
    "let now = [1], last = now; …; now = next; } x[0] = now.length + last.length;",
    "while (x[0]--) { const next = []; last = next; for (const n of now) if (x[n]) next.push(n)",
    "outlives-turn",
    "swap two",
    "let spare = []; while (x[0]--) { const next = spare; spare = now; next.length = 0; for (const n of now) if (x[n]) next.push(n)",
  ],
  [
    "…; x[1] = a[0];",
    "const a = new Array(x[0])",
    "not-constant",
    "push() to an empty array",
    "const a = []; while (a.length < x[0]) a.push(0)",
  ],
  [
    "x[0] = ….map((_, k) => k)[x[1]];",
    "Array(4)",
    "bad-argument",
    "Array.from({ length: n })",
    "Array.from({ length: 4 })",
  ],
  ["x[0] = [x[1], 10, 9].sort(…)[0];", "", "bad-argument", "(a, b) => a - b", "(a, b) => a - b"],
  ["const f = (a, b) => a + b; x[0] = …;", "f(...x.subarray(x[0]))", "not-iterable", "reduce()", "x.reduce(f)"],
  [
    "const f = (n, depth) => (… ? n : f(x[n], depth + 1)); x[0] = f(1, 0);",
    "n < 0",
    "recursion",
    "depth === 4",
    "depth === 4 || n < 0",
  ],
  [
    "m[0][0] = …;",
    "+m[0][1].toFixed(2)",
    "unknown-member",
    "Math.round(x * 100) / 100",
    "Math.round(m[0][1] * 100) / 100",
  ],
  ["m[0]…;", " = 1", "bad-assignment", "fill()", ".fill(1)"],
  ["x[0] = [1, 2].…(0, 1)[0];", "subarray", "unknown-member", "slice()", "slice"],
  ["x[0] = [1, 2].…;", "lenght", "unknown-member", "Did you mean length?", "length"],
  [
    "class A { normalise() { return 1; } } x[0] = new A().…();",
    "normalize",
    "not-a-function",
    "Did you mean normalise?",
    "normalise",
  ],
  [
    "x[0] = …;",
    "new Int32Array(Float32Array.of(m[0][0]).buffer)[0]",
    "unknown-member",
    "acc.bitcast()",
    'acc.bitcast("i32", m[0][0])',
  ],
  ["class A { n = 1; } x[0] = …A().n;", "", "not-a-function", "Write new before it", "new "],
  [
    "for (const k … { x[0] += k.length; }",
    "in ps[0])",
    "unsupported-syntax",
    "Object.keys(object)",
    "of Object.keys(ps[0]))",
  ],
  [
    "x[0] = …;",
    "{ get n() { return 1; } }.n",
    "unsupported-syntax",
    "or a class",
    "new (class { get n() { return 1; } })().n",
  ],
  ["class A { #n = 1; } class B extends A { … = 2; } x[0] = +!new B();", "#n", "unsupported-syntax", "Rename", "#m"],
  ["const o = Object.freeze({ n: 1 }); x[0] = ….n++;", "o", "read-only", "{ ...object }", "({ ...o })"],
  ["let v…; while (x[0]) x[1] += v;", "", "not-a-number", "Give it a value", " = 1"],
];

test.each(MISTAKES)("%s with %j leads to what compiles", (text, wrong, code, advice, right) => {
  const error = thrownBy(() => compileText(text.replaceAll("…", wrong)));
  expect([error.code, error.message]).toEqual([code, expect.stringContaining(advice)]);
  expect(compileText(text.replaceAll("…", right)).body.length).toBeGreaterThan(0);
});
