import { expect, test } from "vitest";
import { constant, helper, kernel, view } from "warpweft";
import { printProgram } from "../../src/ir/print.ts";
import { describeFunction } from "../../src/language/compile.ts";
import * as namespace from "./support.ts";
import { compile, compileText, thrownBy } from "./support.ts";

const storing = (value, options?) =>
  kernel(
    [view("f64")],
    (acc, x) => {
      x[0] = typeof value === "function" ? value(1) : value[0];
    },
    { uses: () => ({ value }), ...options },
  );

test("kernels with equal text, options and values share one program", () => {
  const programs = [[1], [1], [-0], [0], [1n === 1n], Float32Array.of(1), Float64Array.of(1), (v) => v, (v) => v].map(
    (value) => compile(storing(value)),
  );
  expect(programs.map((program) => programs.indexOf(program))).toEqual([0, 0, 2, 3, 4, 5, 6, 7, 7]);
  expect(compile(storing([1], { checks: false }))).not.toBe(programs[0]);
});

test("each value of a constant has its own program", () => {
  const made = kernel([constant("f32"), view("f32")], (acc, c, x) => {
    x[0] = c;
  });
  expect(compile(made, [0])).toBe(compile(made, [0]));
  expect(compile(made, [0])).not.toBe(compile(made, [-0]));
});

test("functions are the same only if what their helpers use is", () => {
  const scaled = (factor) => helper((v) => v * factor, { uses: () => ({ factor }) });
  const calling = (inner) => describeFunction(helper((v) => inner(v), { uses: () => ({ inner }) })).identity;
  expect(calling(scaled(2))).toBe(calling(scaled(2)));
  expect(calling(scaled(2))).not.toBe(calling(scaled(3)));
  expect(scaled(2)(4)).toBe(8);
});

test("uses is read anew at each use", () => {
  const table = [1];
  const made = storing(table);
  table[0] = 22;
  expect(printProgram(compile(made))).toMatch(/\b22\b/);
  table[0] = 33;
  expect(printProgram(compile(made))).not.toMatch(/\b22\b/);
});

test("checks: false drops the checks of that function and those that it calls", () => {
  const checksIn = (program) => printProgram(program).match(/check/g)?.length ?? 0;
  const plain = (v) => v[1];
  const unchecked = helper(plain, { checks: false });
  const text = "x[0] = plain(x) + unchecked(x);";
  expect(checksIn(compileText(text, { uses: () => ({ plain, unchecked }) }))).toBe(2);
  expect(checksIn(compileText(text, { uses: () => ({ plain, unchecked }), checks: false }))).toBe(0);
});

const cyclic = {};
cyclic.list = [];
cyclic.list.push(cyclic.list);
const even = helper((n) => odd(n), { uses: () => ({ odd }) });
const odd = helper((n) => even(n), { uses: () => ({ even }) });

test.each([
  ["x[0] = v.get(1);", () => ({ v: new Map() }), "bad-uses", /instance of Map/],
  ["x[0] = v.list[0][0];", () => ({ v: cyclic }), "bad-uses", /contains itself/],
  ["x[0] = 1;", () => ({ namespace }), "bad-uses", /namespace/],
  ["x[0] = 1;", () => undefined, "bad-uses", /parentheses/],
  ["x[0] = 1;", () => ({ v: cyclic.a.b }), "bad-uses", /failed/],
  ["x[0] = v(1);", () => ({ v: ((n) => n).bind(null) }), "unreadable-function", /bound/],
  ["x[0] = v();", () => ({ v: Math.random }), "unsupported-function", /random/],
  ["x[0] = v(1);", () => ({ v: even }), "recursion", /recursive/],
  ["v[0] = 2;", () => ({ v: [1] }), "read-only", /read-only/],
  ["v[x[0]] = 1;", () => ({ v: Int32Array.of(1) }), "read-only", /read-only/],
])("%s is refused with %s", (text, uses, code, message) => {
  const error = thrownBy(() => compileText(text, { uses }));
  expect([error.name, error.code]).toEqual(["CompileError", code]);
  expect(error.message).toMatch(message);
});

test("a function that names itself is told of recursion", () => {
  const countDown = (n) => (n > 0 ? countDown(n + 1) : 0);
  expect(thrownBy(() => compile(storing(countDown))).message).toMatch(/recursive/);
});
