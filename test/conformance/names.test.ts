// Whatever a user calls things stays text in every generated language.
import { expect, vi } from "vitest";
import { emit, kernel, struct, view } from "warpweft";
import { conformance, range } from "../support/conformance.ts";

const HOSTILE = `*/ "'\`\\\n#error // %s %n \${1} ??/ \0 \u2028\ud800 größe 😀 /* \\`;

const RESERVED =
  `asm auto bool char double extern float goto inline int long register restrict short signed sizeof struct
  typedef union unsigned volatile template typename namespace operator and or not xor linux unix errno NULL NAN M_PI
  INFINITY _Bool __restrict __global__ __syncthreads global local constant kernel half float4 image2d_t sampler_t uniform
  fn loop alias override enable discard continuing diagnostic requires const_assert self ref ptr array atomic vec4 vec4f
  mat2x2 workgroup storage filter target type mod set get shared common main _ __ _0 $ $1 é 変数 a$b a_b`.split(/\s+/);

const FUNCTIONS = "abs floor ceil trunc round sqrt exp log sin cos tan atan".split(" ");
const MATH = `${FUNCTIONS.map((name) => `Math.${name}($f)`).join(" + ")} + $f % 3 + $f ** 2.5`;

/** All the names are variables, in whose scope stands most of what needs support code. */
function kernelWith(names: string[], math: string) {
  const text = `(acc, $ints, $floats, $records) => {
    let $hash = $ints[0];
    ${names.map((name, n) => `const ${name} = $hash + ${n}; $hash = Math.imul(${name}, 31) ^ (${name} >> 7);`).join(" ")}
    acc.atomicExchange($ints, 1, $hash);
    const $tile = acc.shared("i32", 4), $own = acc.local("i32", 4), $t = acc.threadIdx.x, $f = $floats[$t];
    $own[$t] = $tile[$t] = $table[$t];
    acc.syncBlock();
    const $sum = ${math} + Math.min($f, 1) + Math.max($f, 2);
    const $bits = acc.popcount($t) + acc.clz($t) + acc.ffs($t) + acc.warp.shfl($t, 0) + acc.warp.reduce($t, "max");
    $floats[4 + $t] = $sum + $bits + $own[$t] + $tile[3 - $t] + ((7 / ($t + 1)) | 0) + acc.syncBlockCount($t);
    acc.atomicAdd($floats, 8, 1);
    if ($t > 0) return;
    $records[0][$text] += 1;
    acc.print($text, $records[0]);
    acc.assert($ints[0] === 5, $text);
  }`;
  const uses = () => ({ $text: HOSTILE, $table: Int32Array.of(5, 6, 7, 8) });
  const signature = [view("i32"), view("f32"), view(RECORD)];
  return kernel(signature, new Function(`return ${text}`)(), { name: HOSTILE, uses });
}

const RECORD = struct({ int: "i32", [HOSTILE]: "i32" });

function isVariableName(name: string): boolean {
  try {
    return Boolean(new Function(`let ${name};`)) && name !== "acc" && name !== "Math";
  } catch {
    return false;
  }
}

conformance("names and messages stay text, even the names that generated code has", async ({ device, queue, read }) => {
  const target = { cpu: "c", cuda: "cuda", hip: "hip", opencl: "opencl", webgpu: "wgsl" }[device.backend];
  // The kernels of `debug` are also given to the compilers of CUDA and HIP.
  const targets = target ? [target] : device.backend === "debug" ? ["cuda", "hip"] : [];
  // A processor's math functions are written out, which takes long to compile and adds no name.
  const math = ["cpu", "wasm"].includes(device.backend) ? "0" : MATH;
  const sources = await Promise.all(targets.map((one) => emit(kernelWith([], math), one, { threads: 4 })));
  const generated = (sources.join("\n").match(/\b[A-Za-z_]\w*/g) ?? []).filter((name) => !/(^\w|_)\d{2,}$/.test(name));
  const names = [...new Set([...RESERVED, "i32", "u32", "f32", ...generated])].filter(isVariableName);
  const odd = kernelWith(names, math);
  const ints = device.from(Int32Array.of(5, 0));
  const [floats, records] = [device.alloc("f32", 9), device.alloc(RECORD, 1)];
  const log = vi.spyOn(console, "log").mockImplementation(() => {});
  try {
    queue.launch(odd, { blocks: 1, threads: 4 }, ints, floats, records);
    const hash = range(names.length).reduce((last, n) => Math.imul(last + n, 31) ^ ((last + n) >> 7), 5);
    expect(await read(ints)).toEqual([5, hash]);
    expect(log.mock.calls).toEqual([[`${HOSTILE} { int: 0, ${HOSTILE}: 1 }`]]);
    queue.fill(ints, 1);
    queue.launch(odd, { blocks: 1, threads: 4 }, ints, floats, records);
    const { message } = await queue.wait().catch((error) => error);
    expect(message).toContain(`Kernel ${HOSTILE}`);
    expect(message).toContain(`an assertion failed: ${HOSTILE}`);
  } finally {
    log.mockRestore();
  }
});
