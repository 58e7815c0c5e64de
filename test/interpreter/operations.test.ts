// The interpreter has loops of its own for the common operations. They must mean what the table of operations says.
import { expect, test } from "vitest";
import { interpret } from "../../src/interpreter/index.ts";
import { evaluator, OPERATIONS, resultType } from "../../src/ir/operations.ts";
import { coerce, variable } from "../../src/ir/types.ts";
import { site } from "../ir/sample.ts";

const ARRAYS = {
  bool: Uint8Array,
  i32: Int32Array,
  u32: Uint32Array,
  f32: Float32Array,
  f64: Float64Array,
  i64: BigInt64Array,
  u64: BigUint64Array,
};
const TYPES = Object.keys(ARRAYS);
const SAMPLES = [
  0,
  -0,
  1,
  -1,
  2.5,
  33,
  -77,
  16777217,
  2 ** 31 - 1,
  -(2 ** 31),
  2 ** 40 + 1,
  -(2 ** 63),
  1e30,
  Infinity,
  NaN,
];

function run(operation, types, to, rows) {
  const [i, result] = [variable("i32"), variable(to)];
  const operands = types.map((type) => variable(type));
  const views = [...types, to].map((element) => ({
    space: "argument",
    name: "",
    element,
    writable: true,
    extents: [variable("i32")],
  }));
  const place = (n) => ({ memory: views[n], indices: [i], type: views[n].element, offset: 0 });
  const body = [
    { kind: "position", site, result: i, of: "threadIdx", axis: 0 },
    ...operands.map((operand, n) => ({ kind: "load", site, result: operand, place: place(n) })),
    { kind: "compute", site, result, operation, operands },
    { kind: "store", site, place: place(types.length), value: result },
  ];
  const program = {
    name: operation,
    scalars: [],
    views,
    blockDim: [rows.length, 1, 1],
    warpSize: 4,
    math: "exact",
    body,
  };
  const arrays = [...types.map((type, n) => ARRAYS[type].from(rows, (row) => row[n])), new ARRAYS[to](rows.length)];
  const bound = arrays.map((array) => ({
    buffer: array.buffer,
    byteOffset: 0,
    shape: [rows.length],
    pitches: [array.BYTES_PER_ELEMENT],
  }));
  interpret(program, { gridDim: [1, 1, 1], scalars: [], views: bound, print() {} });
  return arrays.at(-1);
}

function targetsOf(operation, from) {
  const isWide = (type) => type.endsWith("64");
  const numbers = TYPES.filter((type) => type !== "bool");
  if (operation === "convert") return numbers.filter((type) => type[0] === "f" || from[0] !== "f");
  if (operation === "bitcast") return numbers.filter((type) => isWide(type) === isWide(from));
  return OPERATIONS[operation].gives === "conversion"
    ? numbers.filter((type) => type[0] !== "f")
    : [resultType(operation, from)];
}

test.each(Object.keys(OPERATIONS))("%s", (operation) => {
  const { arity, accepts } = OPERATIONS[operation];
  for (const type of TYPES.filter(accepts)) {
    const types = Array.from({ length: arity }, (_, n) => (operation === "select" && n === 0 ? "bool" : type));
    const rows = SAMPLES.flatMap((a) => SAMPLES.map((b) => types.map((of, n) => coerce(of, [a, b, a + 1][n]))));
    for (const to of targetsOf(operation, type)) {
      const meaning = evaluator(operation, type, to);
      const expected = ARRAYS[to].from(rows, (row) => meaning(...row));
      expect([...run(operation, types, to, rows)], `${type} to ${to}`).toEqual([...expected]);
    }
  }
});
