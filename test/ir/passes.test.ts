import { describe, expect, test } from "vitest";
import { analyseUniformity, involvesWholeBlock } from "../../src/ir/analysis/uniformity.ts";
import { Builder } from "../../src/ir/builder.ts";
import { evaluator } from "../../src/ir/operations.ts";
import { confineDivergentExits } from "../../src/ir/passes/confine-exits.ts";
import { removeDeadCode } from "../../src/ir/passes/dead-code.ts";
import { fuseMultiplyAdds } from "../../src/ir/passes/fuse.ts";
import { findInterior } from "../../src/ir/passes/interior.ts";
import { removeProvenChecks } from "../../src/ir/passes/prove-checks.ts";
import { simplify } from "../../src/ir/passes/simplify.ts";
import { unrollShortLoops } from "../../src/ir/passes/unroll.ts";
import { constant, variable } from "../../src/ir/types.ts";
import { validateProgram } from "../../src/ir/validate.ts";
import { escapesOf } from "../../src/ir/walk.ts";
import { sample, site } from "./sample.ts";
import { programOf, statementsIn } from "./support.ts";

function after(pass, text) {
  const { program } = programOf(text);
  const body = pass(program.body, program);
  validateProgram({ ...program, body });
  return body;
}
const count = (body, kind) => statementsIn(body, kind).length;
const operationsIn = (body) => statementsIn(body, "compute").map(({ operation }) => operation);
const simplified = (body) => simplify(body, { aliased: false });

describe("simplify", () => {
  test.each([
    ["x[0] = n < m ? n : m", "min"],
    ["x[0] = n >= m ? n : m", "max"],
    ["x[0] = n < m ? n : 7", "select"],
    ["f[0] = f[1] < f[2] ? f[1] : f[2]", undefined],
  ])("%s chooses by %s", (text, operation) => {
    const choices = operationsIn(after((body) => simplified(simplified(body)), text));
    const wanted = operation ? ["min", "max", "select"] : ["min", "max"];
    expect(choices.find((one) => wanted.includes(one))).toBe(operation);
  });

  test.each([
    ["f[0] = x[n] + x[n]", 1, 1],
    ["const a = x[n]; bytes[0] = 1; f[0] = a + x[n]", 1, 2],
    ["const a = x[n]; x[m] = 1; f[0] = a + x[n]", 2, 2],
    ["const a = x[n]; acc.syncBlock(); f[0] = a + x[n]", 2, 2],
    ["const a = x[n]; acc.atomicAdd(x, m, 1); f[0] = a + x[n]", 2, 2],
    ["x[n] = m; f[0] = x[n]", 0, 0],
  ])("%s keeps %i loads, and %i if views may overlap", (text, ...loads) => {
    const bodies = [false, true].map((aliased) => after((body) => simplify(body, { aliased }), text));
    expect(bodies.map((body) => count(body, "load"))).toEqual(loads);
  });

  test.each([
    ["x[0] = (n + 2) - 3 + 1", []],
    ["x[0] = n * m + n * m", ["mul", "add"]],
    ["f[0] = f[1] / 4", ["mul"]],
    ["f[0] = f[1] / 3 + 0", ["div", "add"]],
  ])("%s needs %j", (text, operations) => expect(operationsIn(after(simplified, text))).toEqual(operations));

  test("a branch becomes a select, unless an arm loads", () => {
    const texts = ["x[0] = n < m ? n + 1 : m * 2", "x[0] = n < m ? x[1] : m"];
    expect(texts.map((text) => count(after(simplified, text), "if"))).toEqual([0, 1]);
  });
});

test("dead code: a sum that nothing reads leaves its loop, with its load", () => {
  const { block, loop, i } = sample();
  const carriedIn = (body) => statementsIn(body, "loop")[0].carried.map((one) => one.variable);
  const pruned = removeDeadCode([block]);
  expect([carriedIn(pruned), pruned[0].results, count(pruned, "load")]).toEqual([[i], [], 0]);
  expect(removeDeadCode([block], block.results)[0].body[0].carried).toEqual(loop.carried);
});

test("a loop is unrolled if it is short and its length is known", () => {
  const limits = { mostUnrolledTurns: 16, mostUnrolledStatements: 256, mostUnrolledLoads: 16 };
  const storedBy = (limit) => {
    const body = after(
      (list) => simplified(unrollShortLoops(list, limits)),
      `for (let k = 0; k < ${limit}; k++) x[k] = k * k`,
    );
    return statementsIn(body, "store").map(({ value }) => value.value ?? "unknown");
  };
  expect([4, 1000, "n"].map(storedBy)).toEqual([[0, 1, 4, 9], ["unknown"], ["unknown"]]);
});

test.each([
  ["f[0] = f[1] * f[2] + f[3]", ["fma"]],
  ["f[0] = f[3] - f[1] * f[2]", ["neg", "fma"]],
  ["const p = f[1] * f[2]; f[0] = p + f[3]; f[1] = p", ["mul", "add"]],
  ["x[0] = n * m + 1", ["mul", "add"]],
  ["f[0] = f[1] * f[2] - f[3] * f[4]", ["mul", "mul", "sub"]],
  ["f[0] = f[1] * f[1] + f[2] * f[2]", ["mul", "fma"]],
  ["f[0] = f[1] * f[1] - f[2] * f[2]", ["mul", "mul", "sub"]],
])("contraction makes of %s %j", (text, operations) => {
  expect(
    operationsIn(after((body, program) => simplified(fuseMultiplyAdds({ ...program, body: simplified(body) })), text)),
  ).toEqual(operations);
});

test.each([
  ["for (const i of acc.elements(x.length)) x[i] = 0", 0],
  ["for (let i = 1; i < x.length; i++) x[i - 1] = x[i]", 0],
  ["for (let i = 0; i < x.length; i++) x[i + 1] = 0", 1],
  ["for (let i = 0; i <= x.length; i++) x[i] = 0", 1],
  ["if (n < x.length) x[n] = 0", 1],
  ["x[n] = 0; x[n] = 1; bytes[n] = 0", 2],
  ["if (x.length > 0) x[(n >>> 0) % x.length] = 0", 0],
  ["x[(n >>> 0) % x.length] = 0", 1],
  ["if (n >= 0 && n + 1 < x.length) x[n] = 0", 1],
])("%s keeps %i checks", (text, checks) => {
  const prove = (body, program) => removeProvenChecks({ ...program, body: simplified(body) });
  expect(count(after(prove, text), "checkIndex")).toBe(checks);
});

test("once exits are confined, no thread leaves code that it runs alone", () => {
  const text = "for (let k = 0; k < n; k++) { acc.syncBlock(); if (x[acc.threadIdx.x] < 0) continue; bytes[k] = 1; }";
  const wide =
    "acc.syncBlock(); if (n > 0) { acc.syncBlock(); if (x[acc.threadIdx.x] < 0) return; f[0] = 1; } f[1] = 2";
  function loneExitsIn(body) {
    const uniformity = analyseUniformity({ body });
    const isJoint = (statement) => involvesWholeBlock(statement, uniformity);
    const listed = statementsIn(body)
      .filter(isJoint)
      .flatMap((one) => one.body ?? [...(one.whenTrue ?? []), ...(one.whenFalse ?? [])]);
    return listed.filter((one) => !isJoint(one) && escapesOf([one]).size > 0).length;
  }
  expect(loneExitsIn(programOf(wide).body)).toBe(1);
  for (const one of [text, wide]) expect(loneExitsIn(after(confineDivergentExits, one))).toBe(0);
});

describe("the interior of an elements loop", () => {
  /** The interior's code, and for how many steps from `start` it may run when `x` has 100 elements. */
  function interiorOf(statement, start) {
    const { program, definitions, all } = programOf(`for (const i of acc.elements(n)) { ${statement} }`);
    const [{ body, indices }] = all("distribute");
    const build = new Builder(site);
    const first = variable("i64");
    const interior = findInterior(build, {
      ...{ program, body, width: 4, definitions, moving: [indices[0], first] },
      given: (operand) => (definitions.has(operand) ? undefined : operand),
      isFarSource: (operand) => operand === indices[0],
    });
    const reach = interior.reach(constant("i64", 1000));
    const values = new Map([
      [first, BigInt(start)],
      [program.views[0].extents[0], 100],
    ]);
    for (const { operation, operands, result } of build.statements) {
      const apply = evaluator(operation, operands.at(-1).type, result.type);
      values.set(result, apply(...operands.map((operand) => operand.value ?? values.get(operand))));
    }
    return { body: simplified(interior.simplified(body)), steps: Math.max(0, Number(values.get(reach))) };
  }

  test.each([
    ["x[i] = 0", (i) => i < 100],
    ["x[2 * i + 3] = 0", (i) => 2 * i + 3 < 100],
    ["x[90 - i] = 0", (i) => i <= 90],
    ["x[i] = x[Math.max(i - 2, 0)] + x[Math.min(i + 5, x.length - 1)]", (i) => i >= 2 && i + 5 <= 99],
    ["x[(i + 30) % x.length] = 0", (i, start) => Math.floor((i + 30) / 100) === Math.floor((start + 30) / 100)],
    ["if (Math.min(i + 5, x.length - 1) === i + 5) x[i] = 0", (i) => i + 5 <= 99],
    ["for (let k = 0; k < 7; k++) x[i + k] = 0", (i) => i + 6 < 100],
  ])("%s runs without checks, clamps and wraps exactly as far as it may", (statement, isInside) => {
    for (const start of [0, 1, 2, 40, 75, 99, 100]) {
      let steps = 0;
      while (isInside(start + steps, start)) steps++;
      const interior = interiorOf(statement, start);
      expect([start, interior.steps, count(interior.body, "checkIndex")]).toEqual([start, steps, 0]);
      expect(operationsIn(interior.body).filter((name) => ["min", "max", "rem"].includes(name))).toEqual([]);
    }
  });

  test("an index that is loaded keeps its check", () => {
    expect(count(interiorOf("x[x[i]] = 0", 0).body, "checkIndex")).toBe(1);
  });
});
