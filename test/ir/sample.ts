// A small program, written by hand, that the printer's and the validator's tests share.
import { constant, variable } from "../../src/ir/types.ts";

export const site = { source: { name: "sample", text: "out[0] = sum" }, start: 0, end: 6 };

/** Sums a view into its first element. Each call gives new objects, for a test to break. */
export function sample() {
  const [length, i, next] = [variable("i32", "x.length"), variable("i32", "i"), variable("i32", "i")];
  const [sum, more, item, total] = [
    variable("f32", "sum"),
    variable("f32", "sum"),
    variable("f32"),
    variable("f32", "the sum"),
  ];
  const isDone = variable("bool");
  const memory = { space: "argument", name: "x", element: "f32", writable: true, extents: [length] };
  const at = (index) => ({ memory, indices: [index], type: "f32", offset: 0 });
  const compute = (result, operation, ...operands) => ({ kind: "compute", site, result, operation, operands });
  const label = { name: "sum" };
  const exit = { kind: "exit", site, label, values: [sum] };
  const branch = { kind: "if", site, condition: isDone, whenTrue: [exit], whenFalse: [] };
  const add = compute(more, "add", sum, item);
  const loop = {
    kind: "loop",
    site,
    carried: [
      { variable: i, initial: constant("i32", 0), next },
      { variable: sum, initial: constant("f32", -0), next: more },
    ],
    body: [
      compute(isDone, "le", length, i),
      branch,
      { kind: "load", site, result: item, place: at(i) },
      add,
      compute(next, "add", i, constant("i32", 1)),
    ],
  };
  const block = { kind: "block", site, label, results: [total], body: [loop] };
  const store = { kind: "store", site, place: at(constant("i32", 0)), value: total };
  const body = [block, store];
  const program = {
    name: "total",
    scalars: [],
    views: [memory],
    blockDim: [1, 1, 1],
    warpSize: 4,
    math: "exact",
    body,
  };
  return { program, memory, block, loop, branch, exit, add, store, i, sum, item };
}
