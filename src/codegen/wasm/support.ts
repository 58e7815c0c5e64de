// The small pieces of WebAssembly that the driver needs besides kernels.
import { PARAMETERS, TURNED_ROWS } from "./abi.ts";
import { count, type FunctionWriter } from "./function-writer.ts";
import { encodeModule, NO_RESULT, type WasmFunction } from "./module.ts";
import { access, type Code, get, i32, op, set } from "./opcodes.ts";
import { laneOf, literal, scalarOperation, shapeOf, splat } from "./scalar-math.ts";

/** V8 counts the machine code that has run, and these are long and quick. */
const DEAD_NEGATIONS = 200;

/**
 * With a negative `first`, `run` only takes `slots` turns of a loop whose results nothing uses. That makes the engine
 * optimise the function, and the time that it takes tells when it has: only an optimising compiler drops dead code.
 */
export function writeWarmUp(writer: FunctionWriter): void {
  const turns = get(PARAMETERS.slots);
  const negations = Array.from({ length: DEAD_NEGATIONS }, () => op("f64.neg"));
  function spin(): void {
    writer.repeat(() => {
      writer.write(op("drop", op("f64.convert_i32_s", turns), negations));
      writer.write(set(PARAMETERS.slots, op("i32.sub", turns, i32(1))));
      return turns;
    });
    writer.write(op("return"));
  }
  writer.if(op("f64.lt", get(PARAMETERS.first), literal({ type: "f64", value: 0 })), spin, undefined, false);
}

/** The `StridedCopy` for elements of so many bytes, and so many rows. */
function stridedCopy(bytes: number, rows: number): WasmFunction {
  const [load, store] = bytes < 4 ? [`load${8 * bytes}_u`, `store${8 * bytes}`] : ["load", "store"];
  const type = bytes === 8 ? "i64" : "i32";
  const [to, from, left, toPitch, fromPitch, rowPitch] = count(6);
  const add = (local: number, step: Code): Code => set(local, op("i32.add", get(local), step));
  const move = (row: number): Code => {
    const target = op("i32.add", get(to), op("i32.mul", get(rowPitch), i32(row)));
    return access(`${type}.${store}`, 0, target, access(`${type}.${load}`, row * bytes, get(from)));
  };
  const steps = [add(to, get(toPitch)), add(from, get(fromPitch)), add(left, i32(-1))];
  const instructions = [op("loop"), NO_RESULT, count(rows).map(move), steps, op("br_if", get(left)), 0, op("end")];
  return { name: `copy${bytes}x${rows}`, parameters: Array(6).fill("i32"), results: [], locals: [], instructions };
}

/** The functions of `Bulk`. On shared memory, typed arrays take several times as long. */
export function bulkModule(isShared: boolean): Uint8Array {
  const bulk = (name: string, memories: Code): WasmFunction => ({
    name,
    parameters: ["i32", "i32", "i32"],
    results: [],
    locals: [],
    instructions: [op(`memory.${name}`, get(0), get(1), get(2)), memories],
  });
  const strided = [1, 2, 4, 8].flatMap((bytes) => [stridedCopy(bytes, 1), stridedCopy(bytes, TURNED_ROWS)]);
  return encodeModule([bulk("copy", [0, 0]), bulk("fill", 0), ...strided], isShared, "copy");
}

/** `f32(a, b, c)` and `f64(a, b, c)`, each a relaxed multiply-add. It is valid only where there is relaxed SIMD. */
export function multiplyAddModule(): Uint8Array {
  const multiplyAdd = (type: "f32" | "f64"): WasmFunction => ({
    name: type,
    parameters: [type, type, type],
    results: [type],
    locals: [],
    instructions: scalarOperation("fma", type, type, [get(0), get(1), get(2)]),
  });
  return encodeModule([multiplyAdd("f32"), multiplyAdd("f64")], false);
}

/** It is valid only where there is SIMD. */
export function simdModule(): Uint8Array {
  const instructions = laneOf("i32", op(`${shapeOf("i32")}.abs`, splat("i32", i32(1))), 0);
  return encodeModule([{ name: "one", parameters: [], results: ["i32"], locals: [], instructions }], false);
}
