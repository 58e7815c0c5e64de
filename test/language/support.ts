import { kernel, readonlyView, struct, view } from "warpweft";
import { validateProgram } from "../../src/ir/validate.ts";
import { compileKernel } from "../../src/language/compile.ts";

export function compile(made, constants = []) {
  const program = compileKernel(made, { blockDim: [32, 1, 1], warpSize: 16, constants });
  validateProgram(program);
  return program;
}

/** A function with exactly this text, which no tool has rewritten. */
export const fromText = (text: string) => new Function(`return ${text}`)();

const SIGNATURE = [view("i32"), readonlyView("u32"), view("f32", 2), view(struct({ x: "f32", y: "f32" })), view("u64")];

/** Compiles statements that see `acc` and the views `x`, `u`, `m`, `ps` and `big`. */
export const compileText = (statements: string, options?) =>
  compile(kernel(SIGNATURE, fromText(`(acc, x, u, m, ps, big) => { ${statements} }`), options));

export function thrownBy(work: () => unknown) {
  try {
    work();
  } catch (error) {
    return error;
  }
  throw new Error("Nothing was thrown.");
}
