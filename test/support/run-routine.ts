import { interpret } from "../../src/interpreter/index.ts";
import type { ArgumentMemory, FloatType, Place, Program, Routine, Statement } from "../../src/ir/nodes.ts";
import { constant, variable } from "../../src/ir/types.ts";
import type { Operands } from "./math-cases.ts";

const site = { source: { text: "", name: "routine" }, start: 0, end: 0 };

/** Interprets the routine once for each row of a table, whose last column takes the result. */
export function runRoutine(routine: Routine, type: FloatType, inputs: Operands[]): number[] {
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
