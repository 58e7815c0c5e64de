import { expect, test } from "vitest";
import { countStatements } from "../../src/ir/walk.ts";
import { compileText, thrownBy } from "./support.ts";

const repeated = (count, text) => Array.from({ length: count }, (_, n) => text(n)).join("");

const doubling = (levels, leaf, start) =>
  `const f0 = ${leaf}; ${repeated(levels, (n) => `const f${n + 1} = (v) => f${n}(f${n}(v));`)} x[0] = f${levels}(${start});`;

const nested = (depth, opening, inside) => `${repeated(depth, opening)} ${inside} ${"}".repeat(depth)}`;
const loop = (n) => `for (let i${n} = 0; i${n} < x[1]; i${n}++) {`;

test.each(
  Object.entries({
    branches: [nested(201, () => "if (x[1]) {", "x[0] = 1;"), "too-deep"],
    parentheses: [`x[0] = ${"(".repeat(500)}1${")".repeat(500)};`, "too-deep"],
    "calls and nesting together": [
      `const f0 = (v) => v; ${repeated(190, (n) => `const f${n + 1} = (v) => ${"~".repeat(190)}f${n}(v);`)} x[0] = f190(x[1]);`,
      "too-deep",
    ],
    "calls that double": [doubling(40, "(v) => v * 3 + 1", "x[1]"), "too-large"],
    "calls on literals that double": [doubling(40, "(v) => v + 1", "1"), "too-large"],
    "arrays that double": [`let a = [1]; ${"a = [...a, ...a];".repeat(60)}`, "too-large"],
    "bigints that double": [`let n = 3n; ${"n *= n;".repeat(60)}`, "too-large"],
    "a vast shift": ["big[0] = 1n << 900000000n;", "too-large"],
    statements: ["x[0] += 1;".repeat(200_001), "too-large"],
    "one local array": ['acc.local("f32", [16385]);', "local-too-large"],
    "two local arrays": ['acc.local("f32", [16384]); acc.local("u8", 1);', "local-too-large"],
  }),
)("too much of %s is refused", (_, [text, code]) => {
  const error = thrownBy(() => compileText(text));
  expect([error.name, error.code]).toEqual(["CompileError", code]);
});

test.each(
  Object.entries({
    branches: [nested(190, () => "if (x[1]) {", "x[0] = 1;"), 190],
    "loops around a number": [`let s = 0; ${nested(40, loop, "s += 0.5;")} x[0] = s;`, 40],
    "loops around an object": [`const s = { v: 0 }; ${nested(40, loop, "s.v += 0.5;")} x[0] = s.v;`, 40],
    terms: [`x[0] = ${repeated(1000, () => "x[1] + ")} 1;`, 1000],
    cases: [`switch (x[1]) { ${repeated(500, (n) => `case ${n}: x[0] = ${n}; break;`)} }`, 500],
    operations: [doubling(15, "(v) => v * 3 + 1", "x[1]"), 65536],
    "local memory": ['acc.local("f32", [16384])[x[0]] = 1;', 1],
  }),
)("many %s compile", (_, [text, least]) => {
  expect(countStatements(compileText(text).body)).toBeGreaterThan(least);
});
