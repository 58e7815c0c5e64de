import { describe, expect, test } from "vitest";
import { interpret } from "../../src/interpreter/index.ts";
import type { ArgumentMemory, Place, Program, Routine, Statement } from "../../src/ir/nodes.ts";
import { OPERATIONS, type Operation } from "../../src/ir/operations.ts";
import { constant, variable } from "../../src/ir/types.ts";
import { validateRoutine } from "../../src/ir/validate.ts";
import { preludeRoutine } from "../../src/prelude/index.ts";
import {
  exactCases,
  expectWithinBound,
  type FloatType,
  FUNCTION_NAMES,
  type Operands,
  operandsFor,
} from "../support/math-cases.ts";
import { unitInLastPlace } from "../support/math-reference.ts";

const site = { source: { text: "", name: "routine" }, start: 0, end: 0 };

/** Interprets the routine once for each row of a table, whose last column takes the result. */
function run(routine: Routine, type: FloatType, inputs: Operands[]): number[] {
  const width = routine.parameters.length + 1;
  const extents = [variable("i32"), variable("i32")];
  const memory: ArgumentMemory = { space: "argument", name: "table", element: type, writable: true, extents };
  const row = variable("i32");
  const place = (column: number): Place => ({ memory, indices: [row, constant("i32", column)], type, offset: 0 });
  const body: Statement[] = [
    ...routine.parameters.map((result, column): Statement => ({ kind: "load", site, result, place: place(column) })),
    ...routine.body,
    { kind: "store", site, place: place(width - 1), value: routine.results[0] },
  ];
  const box = { indices: [row], begin: [constant("i32", 0)], end: [extents[0]] };
  const program: Program = {
    name: "routine",
    scalars: [],
    views: [memory],
    blockDim: [64, 1, 1],
    warpSize: 16,
    math: "exact",
    body: [{ kind: "distribute", site, over: "elements", ...box, carried: [], results: [], body }],
  };

  const table = (type === "f32" ? Float32Array : Float64Array).from(inputs.flatMap((operands) => [...operands, 0]));
  const pitches = [width * table.BYTES_PER_ELEMENT, table.BYTES_PER_ELEMENT];
  const views = [{ buffer: table.buffer, byteOffset: 0, shape: [inputs.length, width], pitches }];
  interpret(program, { gridDim: [1, 1, 1], scalars: [], views, print: () => {} });
  return inputs.map((_, i) => table[(i + 1) * width - 1]);
}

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
    expectWithinBound(name, type, inputs, run(routineOf(name)!, type, inputs));
    const exact = exactCases(name, type);
    expect(run(routineOf(name)!, type, exact.inputs)).toEqual(exact.results);
  });

  test("the fast pow loses no more than 3 ULP for each unit of the result's logarithm", () => {
    const inputs = operandsFor("pow", type);
    const results = run(preludeRoutine("pow", type, { hasFma, fast: true })!, type, inputs);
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
