// NVRTC and hiprtc, which differ only in their names.
import { DeviceError } from "../../core/errors.ts";
import { type Job, sharedBytes, sharedWord } from "../native/background.ts";
import { type Argument, textIn } from "../native/libraries.ts";

const SHOWN_CHARACTERS = 2000;
/** Code that votes on several bits has them tested at once, for which ptxas 13 may run out of its seven predicates. */
const SPARE_PREDICATES = "-DWW_SPARE_PREDICATES";

/** The prototypes of a run-time compiler whose functions start with `prefix`, for the output that it calls `output`. */
export const compilerPrototypes = (prefix: string, output: string) =>
  ({
    version: `int ${prefix}Version(int *, int *)`,
    errorText: `const char *${prefix}GetErrorString(int)`,
    create: `int ${prefix}CreateProgram(void *, const char *, const char *, int, void *, void *)`,
    compile: `int ${prefix}CompileProgram(uintptr_t, int, const char **)`,
    logSize: `int ${prefix}GetProgramLogSize(uintptr_t, size_t *)`,
    log: `int ${prefix}GetProgramLog(uintptr_t, void *)`,
    outputSize: `int ${prefix}Get${output}Size(uintptr_t, size_t *)`,
    output: `int ${prefix}Get${output}(uintptr_t, void *)`,
    destroy: `int ${prefix}DestroyProgram(void *)`,
  }) as const;

/** A run-time compiler that is set up for one architecture. */
export interface Compiler {
  /** Such as "NVRTC 13.0". */
  readonly title: string;
  readonly path: string;
  readonly prototypes: ReturnType<typeof compilerPrototypes>;
  readonly targetOptions: readonly string[];
  errorText(status: number): string;
}

/** Machine code for `source`. Every failure is a `DeviceError`. */
export function* compile(compiler: Compiler, source: string, options: readonly string[]): Job<Uint8Array> {
  const { title, path, prototypes, targetOptions } = compiler;
  const all = [...targetOptions, ...options];
  const failure = (status: number, log = ""): DeviceError =>
    new DeviceError(
      "compiler-failed",
      `${title} (${path}) failed with ${compiler.errorText(status)}, given ${all.join(" ")}. Check that it is ` +
        `installed whole. If it is, this is a bug in warpweft: please report it.\n${log.slice(0, SHOWN_CHARACTERS)}`,
    );
  function* must(prototype: string, ...values: Argument[]): Job<void> {
    const status = yield [path, prototype, ...values];
    if (status !== 0) throw failure(status);
  }
  const program = sharedWord();
  function* fetch(sizeOf: string, contentsOf: string): Job<Uint8Array> {
    const size = sharedWord();
    yield* must(sizeOf, program[0], size);
    // One more, as a log's size may leave out its last zero.
    const bytes = sharedBytes(Number(size[0]) + 1);
    yield* must(contentsOf, program[0], bytes);
    return bytes.subarray(0, -1);
  }
  yield* must(prototypes.create, program, source, "kernel.cu", 0, null, null);
  try {
    const status = yield [path, prototypes.compile, program[0], all.length, all];
    if (status === 0) return yield* fetch(prototypes.outputSize, prototypes.output);
    const log = textIn(yield* fetch(prototypes.logSize, prototypes.log));
    if (!log.includes("Register allocation failed") || options.includes(SPARE_PREDICATES)) throw failure(status, log);
    return yield* compile(compiler, source, [...options, SPARE_PREDICATES]);
  } finally {
    yield [path, prototypes.destroy, program];
  }
}

export function versionOf(functions: { version(...values: Argument[]): number }): [major: number, minor: number] {
  const [major, minor] = [new Int32Array(1), new Int32Array(1)];
  functions.version(major, minor);
  return [major[0], minor[0]];
}
