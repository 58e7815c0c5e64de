import { describe, expect, test } from "vitest";
import { OPERATIONS, type Operation } from "../../src/ir/operations.ts";
import { validateRoutine } from "../../src/ir/validate.ts";
import { preludeRoutine } from "../../src/prelude/index.ts";
import { exactCases, expectWithinBound, FUNCTION_NAMES, operandsFor } from "../support/math-cases.ts";
import { unitInLastPlace } from "../support/math-reference.ts";
import { runRoutine } from "../support/run-routine.ts";

function* operationsIn(tree: unknown): Generator<Operation> {
  if (typeof tree !== "object" || tree === null) return;
  if ("operation" in tree) yield tree.operation as Operation;
  else for (const child of Object.values(tree)) yield* operationsIn(child);
}

describe.each([
  ["f32", true],
  ["f32", false],
  ["f64", true],
  ["f64", false],
] as const)("%s routines, with hasFma %s", (type, hasFma) => {
  const routineOf = (operation: Operation) => preludeRoutine(operation, type, { hasFma, fast: false });
  const names = FUNCTION_NAMES.filter((name) => !(name === "fma" && hasFma));

  test("exist for just the operations that the target lacks, and are built once", () => {
    expect((Object.keys(OPERATIONS) as Operation[]).filter(routineOf).sort()).toEqual(names.toSorted());
    expect(routineOf("exp")).toBe(routineOf("exp"));
  });

  test("are valid, and use only what the target has", () => {
    for (const name of names) {
      validateRoutine(routineOf(name)!);
      expect([...operationsIn(routineOf(name))].filter(routineOf), name).toEqual([]);
    }
  });

  test.each(names)("%s is within its bound, and exact where the result is well known", (name) => {
    const inputs = operandsFor(name, type);
    expectWithinBound(name, type, inputs, runRoutine(routineOf(name)!, type, inputs));
    const exact = exactCases(name, type);
    expect(runRoutine(routineOf(name)!, type, exact.inputs)).toEqual(exact.results);
  });

  test("the fast pow loses no more than 3 ULP for each unit of the result's logarithm", () => {
    const inputs = operandsFor("pow", type);
    const results = runRoutine(preludeRoutine("pow", type, { hasFma, fast: true })!, type, inputs);
    const failures = inputs.filter(([x, y], i) => {
      const expected = type === "f32" ? Math.fround(x ** y) : x ** y;
      if (expected === 0 || !Number.isFinite(expected)) return !Object.is(results[i], expected);
      // The bound does not hold back a result that is next to overflow.
      if (!Number.isFinite(type === "f32" ? Math.fround(expected * 1.001) : expected * 1.001)) return false;
      const bound = 2 + 3 * Math.abs(Math.log(Math.abs(expected)));
      return !(Math.abs(results[i] - expected) <= bound * unitInLastPlace(expected, type));
    });
    expect(failures).toEqual([]);
  });
});

test.each(["fma", "pow", "sin", "cos", "tan"] as const)("%s keeps its bound in f32 alone", (name) => {
  const routine = preludeRoutine(name, "f32", { hasFma: false, fast: false, onlyF32: true })!;
  validateRoutine(routine);
  expect(
    JSON.stringify(routine.body, (key, value) => (key === "site" || key === "value" ? undefined : value)),
  ).not.toContain('"f64"');
  const inputs = operandsFor(name, "f32");
  expectWithinBound(name, "f32", inputs, runRoutine(routine, "f32", inputs));
  const exact = exactCases(name, "f32");
  expect(runRoutine(routine, "f32", exact.inputs)).toEqual(exact.results);
});
