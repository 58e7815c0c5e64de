// A device that runs generated C in a process of its own, with each buffer in an allocation that just fits it.
// That lets the code run under sanitizers and on an emulated processor. It also validates both IRs after every pass.
import { execFileSync, spawnSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { gccFlagsFor, type InstructionSet, REQUIRED_FLAGS } from "../../src/codegen/c/abi.ts";
import { viewFacts } from "../../src/codegen/facts.ts";
import { compile } from "../../src/compiler/compile.ts";
import { validateAfter } from "../../src/compiler/inspect.ts";
import { cTarget } from "../../src/compiler/targets/c.ts";
import { sizeOf } from "../../src/core/element-types.ts";
import { debugBackEnd } from "../../src/drivers/debug/node.ts";
import { faultError } from "../../src/ir/reports.ts";
import { valuesIn } from "../../src/ir/walk.ts";
import { deviceOn } from "../../src/runtime/device.ts";

export interface Setup {
  readonly compiler: readonly string[];
  readonly instructions: InstructionSet;
  /** The program that the runner is started through. */
  readonly emulator?: readonly string[];
}

const SANITIZE = ["-fsanitize=address,undefined,float-cast-overflow", "-fno-sanitize-recover=all"];
const AVX2 = ["-mavx2", "-mfma"];
const AVX512 = [...AVX2, "-mavx512f", "-mavx512dq", "-mavx512bw", "-mavx512vl"];
const QEMU = ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"];

export const SETUPS: Record<string, Setup> = {
  sanitized: { compiler: ["gcc", ...SANITIZE], instructions: "portable" },
  "portable-clang": { compiler: ["clang-19"], instructions: "portable" },
  avx2: { compiler: ["gcc", ...AVX2], instructions: "avx2" },
  "avx2-clang": { compiler: ["clang-19", ...AVX2], instructions: "avx2" },
  avx512: { compiler: ["gcc", ...AVX512], instructions: "avx512" },
  "avx512-clang": { compiler: ["clang-19", ...AVX512], instructions: "avx512" },
  arm: { compiler: ["aarch64-linux-gnu-gcc"], instructions: "neon", emulator: QEMU },
  "arm-clang": { compiler: ["clang-19", "--target=aarch64-linux-gnu"], instructions: "neon", emulator: QEMU },
};

/** What this machine lacks to run a setup. A missing program is an error where the setup was asked for by name. */
function lackFor({ compiler, instructions, emulator }: Setup, isRequired: boolean): string | undefined {
  const ask = (program: string, ...args: string[]) => spawnSync(program, args, { input: "", encoding: "utf8" });
  const missing = [compiler[0], ...(emulator?.slice(0, 1) ?? [])].find((program) => ask(program, "--version").error);
  if (missing && isRequired) throw new Error(`${missing} is not installed.`);
  if (missing) return missing;
  const macro = { avx2: "__AVX2__", avx512: "__AVX512VL__" }[instructions];
  const isAbsent = macro && !ask(compiler[0], "-march=native", "-dM", "-E", "-").stdout.includes(macro);
  return isAbsent ? `a processor with ${instructions}` : undefined;
}

/** The setups that `WARPWEFT_SETUPS` names (or `all`), else one that most machines can run. */
export function chosenSetups() {
  const asked = process.env.WARPWEFT_SETUPS;
  const names = asked === "all" ? Object.keys(SETUPS) : (asked ?? "avx2").split(",");
  return names.map((name) => ({ name, setup: SETUPS[name], lacking: lackFor(SETUPS[name], asked !== undefined) }));
}

const SWEEP_SHARES = 3;
const ARRAYS = {
  i32: Int32Array,
  bool: Int32Array,
  u32: Uint32Array,
  f32: Float32Array,
  f64: Float64Array,
  i64: BigInt64Array,
  u64: BigUint64Array,
};

const words = (...values: number[]) => Buffer.from(BigInt64Array.from(values, BigInt).buffer);

function slot(type: string, value) {
  const bytes = new ArrayBuffer(8);
  new ARRAYS[type](bytes)[0] = value;
  return Buffer.from(bytes);
}

/** The bytes that the views cover in each buffer, and the slots that hold their addresses. */
function regionsOf({ program, views, scalars }) {
  const regions = new Map();
  let next = 3 + scalars.length;
  const starts = views.map(({ memory: { host }, byteOffset, shape, pitches }, n) => {
    const start = host.byteOffset + byteOffset;
    const end = shape.reduce(
      (sum, extent, axis) => sum + (extent - 1) * pitches[axis],
      start + sizeOf(program.views[n].element),
    );
    const region = regions.get(host.buffer) ?? { buffer: host.buffer, start: Infinity, end: 0, slots: [] };
    if (!shape.includes(0)) {
      Object.assign(region, { start: Math.min(region.start, start - (start % 8)), end: Math.max(region.end, end) });
      regions.set(host.buffer, region).get(host.buffer).slots.push(next);
    }
    next += 1 + 2 * shape.length;
    return () => (shape.includes(0) ? 0 : start - region.start);
  });
  return { regions: [...regions.values()], offsets: starts.map((offset) => offset()) };
}

export function openRunner({ compiler: [compiler, ...flags], instructions, emulator = [] }: Setup) {
  const folder = mkdtempSync(join(tmpdir(), "warpweft-standalone-"));
  const [runner, library] = [join(folder, "runner"), join(folder, "kernel.so")];
  const run = (program: string, args: string[], input?) =>
    execFileSync(program, args, { input, stdio: "pipe", maxBuffer: 2 ** 28, timeout: 200_000 });
  run(compiler, [...flags, "-O1", fileURLToPath(new URL("runner.c", import.meta.url)), "-o", runner, "-ldl"]);

  function launch(request) {
    const { program, views, scalars, aliased, sweep } = request;
    const known = views.map(({ shape, pitches }, n) => viewFacts(sizeOf(program.views[n].element), shape, pitches));
    const facts = { views: known, aliased, sweep: sweep !== undefined };
    const { source, scratchBytes, reports } = compile(program, facts, cTarget(instructions), undefined, validateAfter);
    run(
      compiler,
      [
        ...flags,
        ...REQUIRED_FLAGS,
        ...(compiler.endsWith("gcc") ? gccFlagsFor(source) : []),
        "-x",
        "c",
        "-",
        "-o",
        library,
        "-lm",
      ],
      source,
    );

    const grid = facts.sweep ? [SWEEP_SHARES, 1, 1] : request.gridDim;
    const { regions, offsets } = regionsOf(request);
    const slots = Buffer.concat([
      words(...grid),
      ...scalars.map((value, n) => slot(program.scalars[n].type, value)),
      ...views.map(({ shape, pitches }, n) => words(offsets[n], ...shape, ...pitches)),
    ]);
    const memories = regions.map(({ buffer, start, end }) => Buffer.from(buffer, start, end - start));
    const input = Buffer.concat([
      words(scratchBytes, grid[0] * grid[1] * grid[2], slots.length / 8),
      slots,
      words(regions.length),
      ...regions.flatMap(({ slots }, n) => [words(memories[n].length, slots.length, ...slots), memories[n]]),
    ]);
    const [command, ...args] = [...emulator, runner, library];
    const output = run(command, args, input);

    const failed = reports[Number(output.readBigInt64LE(0))];
    if (failed && failed.kind !== "print") {
      const operands = failed.kind === "checkIndex" ? [failed.index, failed.extent] : valuesIn(failed.message);
      const values = operands.map(
        ({ type }, n) => new ARRAYS[type](Uint8Array.from(output.subarray(16 + 8 * n, 24 + 8 * n)).buffer)[0],
      );
      throw faultError(program.name, failed, values);
    }
    let at = 8;
    for (const memory of memories) at += output.copy(memory, 0, at, at + memory.length);
  }
  return { launch, close: () => rmSync(folder, { recursive: true }) };
}

export async function openStandalone(setup: Setup) {
  const { launch, close } = openRunner(setup);
  const driver = await debugBackEnd.open(0, {});
  async function openStream() {
    const stream = await driver.openStream();
    const mark = stream.mark.bind(stream);
    let error: unknown;
    stream.launch = (_, request) => {
      try {
        if (!error) launch(request);
      } catch (thrown) {
        error = thrown;
      }
    };
    stream.mark = (reached) => {
      const failure = error as Error;
      error = undefined;
      mark((outcome) => reached({ ...outcome, error: failure }));
    };
    return stream;
  }
  return deviceOn("cpu", { ...driver, openStream, close }, driver.info.warpSize);
}
