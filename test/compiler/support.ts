import { kernel, readonlyView, view } from "warpweft";
import { compile, defaultSchedule } from "../../src/compiler/compile.ts";
import { printCode, usualFacts, validateAfter } from "../../src/compiler/inspect.ts";
import { cTarget } from "../../src/compiler/targets/c.ts";
import { gpuCTarget } from "../../src/compiler/targets/gpu-c.ts";
import { wasmTarget } from "../../src/compiler/targets/wasm.ts";
import { wgslTarget } from "../../src/compiler/targets/wgsl.ts";
import { compileKernel } from "../../src/language/compile.ts";
import { traitsOf } from "../../src/runtime/requirements.ts";

export const TARGETS = {
  c: cTarget("avx2"),
  wasm: wasmTarget({ isShared: true, isRelaxed: false }),
  cuda: gpuCTarget({ dialect: "cuda", lanes: 32 }),
  wgsl: wgslTarget({ lanes: undefined, pieceBytes: 2 ** 27, mayCutLoops: false }),
};

const SIGNATURE = [view("f32"), readonlyView("f32"), readonlyView("i32"), view("u8", 2), view("bool"), "i32"];

/** `text` is the body of a kernel with the parameters of `SIGNATURE`, and with a view of `counts` if that is set. */
export function launchOf(text: string, { threads = [64, 1, 1], length = 100, counts = false } = {}) {
  const body = new Function("acc", "y", "x", "at", "pixels", "flags", "n", ...(counts ? ["counts"] : []), text);
  const program = compileKernel(kernel(counts ? [...SIGNATURE, view("i32")] : SIGNATURE, body, { name: "k" }), {
    blockDim: threads,
    warpSize: 16,
    constants: [],
  });
  const shapes = [[length], [length], [length], [length, 3], [length], [length]];
  return { program, facts: usualFacts(program, traitsOf(program).ignoresGridShape, shapes) };
}

/** The code after each pass, as text. Every step is validated. */
export function stepsOf({ program, facts }, target, changes = {}) {
  const steps = [{ name: "", text: printCode(program) }];
  const artifact = compile(
    program,
    facts,
    target,
    { ...defaultSchedule(program, facts, target), ...changes },
    (pass, code) => {
      validateAfter(pass, code);
      steps.push({ name: pass.name, text: printCode(code) });
    },
  );
  return { steps, artifact };
}
