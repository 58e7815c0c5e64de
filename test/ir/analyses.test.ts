import { describe, expect, test } from "vitest";
import { affineForms, distance, wrappingFormsOf } from "../../src/ir/analysis/affine.ts";
import { analyseDivergence } from "../../src/ir/analysis/divergence.ts";
import { ignoresGridShape } from "../../src/ir/analysis/grid-use.ts";
import { resultInterval } from "../../src/ir/analysis/intervals.ts";
import { hoistCopy, invarianceIn } from "../../src/ir/analysis/invariance.ts";
import { counterOf, countTurns } from "../../src/ir/analysis/loops.ts";
import { analyseRanges } from "../../src/ir/analysis/ranges.ts";
import { analyseUniformity } from "../../src/ir/analysis/uniformity.ts";
import { backwardSlice, dependsOn, freeVariablesOf, Liveness } from "../../src/ir/analysis/use-def.ts";
import { Builder } from "../../src/ir/builder.ts";
import { Effect, isPure } from "../../src/ir/effects.ts";
import { simplify } from "../../src/ir/passes/simplify.ts";
import { constant, variable } from "../../src/ir/types.ts";
import { site } from "./sample.ts";
import { programOf } from "./support.ts";

const namesOf = (variables) => variables.map(({ name }) => name);
const plain = ({ terms, offset }) => ({ ...Object.fromEntries([...terms].map(([atom, k]) => [atom.name, k])), offset });

describe("use-def", () => {
  const { definitions, named, all } = programOf(`
    const a = (n + 1) | 0, b = Math.imul(a, a), loaded = x[b], c = (loaded - m) | 0;
    for (let i = b; i < 2 ** 30; i++) { const d = i + c; f[0] = d; }`);

  test("a value depends on its operands and on where its loop starts, but on no index that it was loaded from", () => {
    const fromN = dependsOn(definitions, (operand) => operand === named("n"));
    expect(["a", "b", "loaded", "c", "i", "d", "m"].filter((name) => fromN(named(name)))).toEqual(["a", "b", "i", "d"]);
  });

  test("a slice has each operation once, operands first", () => {
    const slice = backwardSlice([named("c"), named("b"), named("a")], definitions, () => true);
    expect(namesOf(slice.map(({ result }) => result))).toEqual(["c", "a", "b"]);
  });

  test("free variables", () => {
    expect(namesOf(freeVariablesOf(all("loop"))).sort()).toEqual(["b", "c", "f.shape0"]);
  });

  test("a cycle is live only if something kept needs it", () => {
    const liveness = new Liveness();
    for (const [result, ...sources] of ["ab", "bac", "de", "ed", "af"]) liveness.feed(result, sources);
    liveness.keep(["a"]);
    expect([...liveness.solve()].sort().join("")).toBe("abcf");
  });
});

describe("loops", () => {
  const loopOf = (head) => {
    const { all, definitions } = programOf(`for (${head}) x[0] += 1`);
    return { loop: all("loop")[0], counter: counterOf(all("loop")[0], definitions) };
  };
  const shown = (operand) => operand.name ?? operand.value;

  test.each([
    ["let i = 0; i < n; i++", [0, 1, "n", true, false]],
    ["let i = m; n >= i; i += m", ["m", "m", "n", true, true]],
    ["let i = n; i > 2; i += -3", ["n", -3, 2, false, false]],
  ])("the counter of %s", (head, expected) => {
    const { initial, step, limit, rises, reachesLimit } = loopOf(head).counter;
    expect([...[initial, step, limit].map(shown), rises, reachesLimit]).toEqual(expected);
  });

  test.each(["let i = 1; i < n; i *= 2", "let i = 0; i !== n; i++", "let i = 0; x[i] < n; i++"])(
    "%s has none",
    (head) => expect(loopOf(head).counter).toBeUndefined(),
  );

  test("the turn that leaves is counted too", () => {
    const heads = [
      "let i = 0; i < 3; i++",
      "let i = 1; i < 100; i *= 3",
      "let i = 0; i < 10; i++",
      "let i = 0; i < n; i++",
    ];
    expect(heads.map((head) => countTurns(loopOf(head).loop, 10))).toEqual([4, 6, undefined, undefined]);
  });

  test("a value that is unknown at first may yet decide the count", () => {
    const heads = ["let i = n, j = m; i < 3; i = j, j = 5", "let i = n, j = 0; i < 3; i = j, j += m"];
    expect(heads.map((head) => countTurns(loopOf(head).loop, 10))).toEqual([3, undefined]);
  });
});

describe("uniformity", () => {
  const { program, named, all } = programOf(`
    const block = acc.blockIdx.x + n, own = acc.threadIdx.x + n, shared = x[block], gathered = x[own];
    let merged = 0, common = 0;
    if (own > 3) { bytes[0] = 1; merged = 1; }
    if (block > 3) { bytes[1] = 1; common = 1; }
    const votes = acc.syncBlockCount(own > 0);
    f[0] = shared + gathered + merged + common + votes;`);
  const { varies, divergenceAt } = analyseUniformity(program);

  test("what follows from the thread's index varies, through data or through control", () => {
    const names = ["block", "own", "shared", "gathered", "merged", "common", "votes"];
    expect(names.filter((name) => varies(named(name)))).toEqual(["own", "gathered", "merged"]);
  });

  test("only a varying branch parts the threads, and only until its end", () => {
    expect(all("store").map((store) => divergenceAt(store) !== undefined)).toEqual([true, false, false]);
  });
});

test("divergence gives the step from each lane to the next", () => {
  const { body, named } = programOf(`
    const lane = acc.warp.lane, a = 3 * lane + n, b = m - (lane << 2), c = a - lane * 3, d = lane * n, e = x[a], g = x[c];
    f[0] = b + d + e + g;`);
  const stridesIn = (width) => [..."abcdeg"].map((name) => analyseDivergence(body, width).strideOf(named(name)));
  expect(stridesIn(16)).toEqual([3, -4, 0, undefined, undefined, 0]);
  expect(stridesIn(1)).toEqual([0, 0, 0, 0, 0, 0]);
});

test.each([
  ["for (const i of acc.elements(n)) x[i] = i", true],
  ["for (const i of acc.elements(n)) x[i] = acc.threadIdx.x", false],
  ["x[0] = 1; for (const i of acc.elements(n)) x[i] = i", false],
  ["for (const i of acc.elements(n)) { if (x[i] < 0) break; x[i] = i; }", true],
  ["for (const i of acc.elements(n)) { if (x[i] < 0) break; acc.atomicAdd(x, i, 1); }", false],
])("whether %s ignores the grid's shape", (text, expected) => {
  expect(ignoresGridShape(programOf(text).program)).toBe(expected);
});

describe("affine forms", () => {
  const { definitions, named } = programOf(`
    const a = 4 * (n - 2) - (m << 3) + 1, b = -(m * 8) + n * 4, p = n * m, c = 2 * p + n - n, d = (f[0] | 0) + 1;
    x[0] = a ^ b ^ c ^ d;`);
  const forms = wrappingFormsOf(definitions);
  const formOf = (name) => forms(named(name));

  test("sums and constant multiples are opened, and all else is an atom", () => {
    expect(plain(formOf("a"))).toEqual({ n: 4, m: -8, offset: -7 });
    expect(plain(formOf("c"))).toEqual({ p: 2, offset: 0 });
    expect([...formOf("d").terms.keys()].map(({ type }) => type)).toEqual(["i32"]);
  });

  test("two forms have a distance only if their terms are equal", () => {
    expect([distance(formOf("a"), formOf("b")), distance(formOf("a"), formOf("c"))]).toEqual([-7, undefined]);
  });

  test.each([
    ["add", 1, (value) => (value + 1) | 0],
    ["mul", 3, (value) => Math.imul(value, 3)],
  ])("each form in a very long chain of %s has its value, modulo 2^32", (operation, operand, apply) => {
    const build = new Builder(site);
    const values = new Map([[variable("i32"), 5]]);
    for (let [[last, value]] = values; values.size < 50_000; values.set(last, value)) {
      [last, value] = [build.compute(operation, last, operand), apply(value)];
    }
    const computations = new Map(build.statements.map((statement) => [statement.result, statement]));
    const formOf = affineForms((value) => computations.get(value));
    const evaluate = ({ terms, offset }) =>
      [...terms].reduce((sum, [atom, k]) => sum + Math.imul(k, values.get(atom)), offset) | 0;
    expect([...values].reverse().filter(([result, value]) => evaluate(formOf(result)) !== value)).toEqual([]);
  });
});

describe("intervals", () => {
  const MEANINGS = {
    add: (a, b) => a + b,
    sub: (a, b) => a - b,
    mul: (a, b) => a * b,
    div: (a, b) => (b ? Math.trunc(a / b) : 0),
    rem: (a, b) => (b ? a % b : 0),
    min: Math.min,
    max: Math.max,
    and: (a, b) => a & b,
    or: (a, b) => a | b,
    xor: (a, b) => a ^ b,
    shl: (a, b) => a * 2 ** (b & 31),
    shr: (a, b) => a >> b,
    neg: (a) => -a,
    abs: Math.abs,
    clz: Math.clz32,
  };
  const STARTS = [-(2 ** 31), -70_000, -9, -3, 0, 1, 6, 28, 70_000, 2 ** 31 - 6];
  const valuesFrom = (start) => Array.from({ length: 6 }, (_, n) => start + n);

  test.each(Object.entries(MEANINGS))("those of %s hold every exact result", (operation, meaning) => {
    const operands = Array.from({ length: meaning.length }, () => variable("i32"));
    let known = 0;
    for (const starts of STARTS.flatMap((a) => STARTS.map((b) => [a, b]))) {
      const intervalOf = (operand) => [0, 5].map((end) => starts[operands.indexOf(operand)] + end);
      const interval = resultInterval({ operation, operands, result: variable("i32") }, intervalOf);
      if (!interval) continue;
      known++;
      const results = valuesFrom(starts[0]).flatMap((a) => valuesFrom(starts[1]).map((b) => meaning(a, b)));
      expect(results.filter((one) => one < interval[0] || one > interval[1] || one !== (one | 0))).toEqual([]);
    }
    expect(known).toBeGreaterThan(10);
  });
});

describe("ranges", () => {
  /** The answers at each `acc.print`, about what it prints. */
  function ask(text, question) {
    const operandsOf = ({ message }) => message.filter((part) => typeof part !== "string");
    const { program, body } = programOf(text);
    const answers = analyseRanges({ ...program, body: simplify(body, { aliased: false }) }, (one, ranges) =>
      one.kind === "print" ? question(ranges, ...operandsOf(one)) : undefined,
    );
    return [...answers.values()];
  }
  const [MIN, MAX] = [-(2 ** 31), 2 ** 31 - 1];

  test.each([
    ["acc.print(bytes[0] * 2 + acc.threadIdx.x)", [0, 541]],
    ["if (n >= 2 && n < 10) acc.print(n - 1); acc.print(n)", [1, 8], [MIN, MAX]],
    ["if (n > 5) return; acc.print(n)", [MIN, 5]],
    ["for (let i = 3; i < 8; i++) acc.print(i)", [3, 7]],
    ["for (let i = 9; i > 0; i--) acc.print(i)", [1, 9]],
    ["x[n] = 0; acc.print(n)", [0, MAX - 1]],
    // These may wrap.
    ["if (n > 0) acc.print(n + 1)", [MIN, MAX]],
    ["for (let i = 0; i < n; i += 2) acc.print(i)", [MIN, MAX - 1]],
  ])("the intervals in %s", (text, ...expected) => {
    expect(ask(text, (ranges, value) => ranges.intervalOf(value))).toEqual(expected);
  });

  test("a condition bounds every difference with the same terms", () => {
    const text = "const a = n & 1023, b = m & 1023, c = x[0] & 255; if (a + b < c) acc.print(b + 3, c - a)";
    expect(ask(text, (ranges, left, right) => ranges.gap(left, right))).toEqual([2]);
  });

  test("a form opens only what cannot wrap", () => {
    const text = "const a = n + 1; acc.print(a); if (n >= 0 && n < 100) acc.print(3 * n + 1)";
    expect(ask(text, (ranges, value) => plain(ranges.formOf(value)))).toEqual([
      { a: 1, offset: 0 },
      { n: 3, offset: 1 },
    ]);
  });
});

describe("invariance", () => {
  const { definitions, named, all } = programOf(`
    for (let i = 0; i < 9; i++) {
      const a = n * m, b = a + i, c = a + 2, loaded = x[0], d = loaded + 1, own = acc.threadIdx.x + c;
      x[0] = b + d + own;
    }`);
  const [loop] = all("loop");
  const NAMES = ["a", "b", "c", "loaded", "d", "own"];

  test("what follows from invariants alone may leave the loop", () => {
    const invariance = invarianceIn([loop]);
    for (const statement of loop.body) if (isPure(statement)) invariance.takeOut(statement);
    expect(NAMES.filter((name) => invariance.isInvariant(named(name)))).toEqual(["a", "c", "own"]);
  });

  test("a copy is made of what is pure and has no excluded effect", () => {
    const build = new Builder(site);
    const before = (operand) =>
      definitions.has(operand) ? hoistCopy(build, definitions.get(operand), before, Effect.varies)?.[0] : operand;
    const copy = before(named("c"));
    expect(build.statements.map(({ operation, operands }) => [operation, ...operands])).toEqual([
      ["mul", named("n"), named("m")],
      ["add", build.statements[0].result, constant("i32", 2)],
    ]);
    expect(copy).toBe(build.statements[1].result);
    expect(copy).not.toBe(named("c"));
    expect(NAMES.filter((name) => before(named(name)))).toEqual(["a", "c"]);
  });
});
