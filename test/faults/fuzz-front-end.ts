import { compileFunction } from "node:vm";
import { CompileError, constant, emit, kernel, readonlyView, struct, view } from "warpweft";
import { compile } from "../language/support.ts";
import { AnyJavaScript } from "./any-javascript.ts";

const POINT = struct({ x: "f32", y: "f32" });
const VIEWS = [view("i32"), readonlyView("u32"), view("f32", 2), view(POINT), view("u64"), view("f16", 0)];
const SIGNATURE = [...VIEWS, "f32", "i32", "i64", "bool", POINT, constant("i32")];
const USES = {
  POINT,
  TABLE: Array.from({ length: 20 }, (_, n) => n * n),
  BYTES: Uint8Array.of(1, 2, 3),
  RECORD: { x: 1, y: [2, { re: 3n }], name: "record" },
  SQUARE: (v) => v * v,
  ODD: [Symbol(), new Map(), Math.max, Date.now],
  NONE: new Float32Array(0),
};

/** Each text must compile to valid IR, which each of `targets` can print, or throw a `CompileError`. */
export async function fuzzFrontEnd(seed: number, count: number, targets: string[]) {
  const texts = new AnyJavaScript(seed);
  const found = { compiled: 0, refusals: new Set<string>(), failures: [] as string[] };
  for (let n = 0; n < count; n++) {
    let text: string;
    let made: ReturnType<typeof kernel>;
    try {
      text = texts.kernel();
      // In a script of its own, so that no error searches this file for its line.
      const define = compileFunction(`return kernel(signature, ${text}, { uses });`, ["kernel", "signature", "uses"]);
      made = define(kernel, SIGNATURE, () => USES);
    } catch (error) {
      if (error instanceof SyntaxError) continue;
      throw error;
    }
    let stage = "the front end";
    try {
      compile(made, [4]);
      texts.accept();
      stage = targets[found.compiled++ % targets.length];
      if (stage) await emit(made, stage, { constants: [4] });
    } catch (error) {
      if (stage === "wgsl" && error.code === "missing-feature") continue;
      if (error instanceof CompileError && /\n +\^+/.test(error.message)) found.refusals.add(error.code);
      else found.failures.push(`seed ${seed}, in ${stage}: ${error?.stack ?? String(error)}\n${text}`);
    }
  }
  return found;
}
