// The small pieces of WebAssembly that the driver needs besides kernels.
import { PARAMETERS } from "./abi.ts";
import type { FunctionWriter } from "./function-writer.ts";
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

/** `(to, from, count, toPitch, fromPitch)`, which copies one element or more of so many bytes. */
function stridedCopy(bytes: number): WasmFunction {
  const [load, store] = bytes < 4 ? [`load${8 * bytes}_u`, `store${8 * bytes}`] : ["load", "store"];
  const type = bytes === 8 ? "i64" : "i32";
  const add = (local: number, step: Code): Code => set(local, op("i32.add", get(local), step));
  const turn = [
    access(`${type}.${store}`, 0, get(0), access(`${type}.${load}`, 0, get(1))),
    [add(0, get(3)), add(1, get(4)), add(2, i32(-1))],
    [op("br_if", get(2)), 0],
  ];
  const instructions = [op("loop"), NO_RESULT, turn, op("end")];
  return { name: `copy${bytes}`, parameters: Array(5).fill("i32"), results: [], locals: [], instructions };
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
  return encodeModule([bulk("copy", [0, 0]), bulk("fill", 0), ...[1, 2, 4, 8].map(stridedCopy)], isShared, "copy");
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
