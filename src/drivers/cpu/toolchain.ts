// Finds the C compiler, and the vector instructions that both it and the processor have.

import { accessSync, constants, realpathSync, statSync } from "node:fs";
import { delimiter, resolve } from "node:path";
import type { InstructionSet } from "../../codegen/c/abi.ts";
import { DeviceError, UsageError } from "../../core/errors.ts";
import { show } from "../../core/shapes.ts";
import { type Eventually, madeOnce, perform, type Steps, settled } from "../../core/steps.ts";
import { type DiskCache, digest } from "../native/cache.ts";
import type { Processor } from "../native/processor.ts";
import { INSTALL_ADVICE, type Invocation, runCompiler } from "./run-compiler.ts";

export interface Toolchain {
  /** The compiler's path, and the arguments that `CC` gives it. */
  readonly command: readonly string[];
  /** Changes with the compiler, the processor and the user's flags. */
  readonly identity: string;
  readonly isClang: boolean;
  readonly instructions: InstructionSet;
  /** The flags that select those instructions. */
  readonly targetFlags: readonly string[];
  readonly userFlags: readonly string[];
  /** The user's limit on one run of the compiler. */
  readonly seconds: number | undefined;
}

/** What the compiler says of this processor: the flags that select it, and which macros of `FEATURES` it defines. */
export interface Probe {
  readonly flags: readonly string[];
  readonly features: readonly string[];
}

const PROBE_SECONDS = 20;
const MOST_SECONDS = 1_000_000;
const AVX2 = ["AVX2", "FMA"];
const AVX512 = [...AVX2, "AVX512F", "AVX512DQ", "AVX512BW", "AVX512VL"];
/** They come with AVX2 on every real processor, but a virtual one may hide them. */
const COMPANIONS = ["F16C", "BMI", "BMI2", "LZCNT", "POPCNT"];
const FEATURES = [...AVX512, ...COMPANIONS, "aarch64", "clang"];
/** The best comes first. */
const NEEDS: Readonly<Record<InstructionSet, readonly string[]>> = {
  avx512: AVX512,
  avx2: AVX2,
  neon: ["aarch64"],
  portable: [],
};
const NATIVE_FLAGS = process.arch === "arm64" ? ["-mcpu=native"] : ["-march=native"];

/** Splits at spaces, except between quotes. No shell sees the result. */
export const splitWords = (text: string): string[] =>
  (text.match(/(?:"[^"]*"|'[^']*'|\S)+/g) ?? []).map((word) => word.replace(/"([^"]*)"|'([^']*)'/g, "$1$2"));

function findProgram(name: string, path = "/usr/bin:/bin"): string | undefined {
  const candidates = name.includes("/")
    ? [resolve(name)]
    : path.split(delimiter).map((folder) => resolve(folder, name));
  return candidates.find((candidate) => {
    try {
      if (!statSync(candidate, { throwIfNoEntry: false })?.isFile()) return false;
      accessSync(candidate, constants.X_OK);
      return true;
    } catch {
      return false;
    }
  });
}

function findCommand({ CC, PATH }: NodeJS.ProcessEnv): string[] {
  const named = CC?.trim();
  // As a whole first, since a path may have spaces.
  for (const [name, ...rest] of named ? [[named], splitWords(named)] : [["cc"], ["gcc"], ["clang"]]) {
    const program = findProgram(name, PATH);
    if (program) return [program, ...rest];
  }
  const problem = named ? `CC names ${JSON.stringify(named)}, which is not there` : "there is no cc on the PATH";
  throw new DeviceError("no-compiler", `The cpu device needs a C compiler, but ${problem}. ${INSTALL_ADVICE}`);
}

/** From the files alone, so that a warm start runs nothing. Later words count too, as in `ccache gcc`. */
function commandIdentity(command: readonly string[], path: string | undefined): string[] {
  return command.map((word) => {
    const program = word.startsWith("-") ? undefined : findProgram(word, path);
    if (!program) return word;
    const { size, mtimeMs } = statSync(program);
    return `${word} ${realpathSync(program)} ${size} ${mtimeMs}`;
  });
}

/** Without its developer tools, macOS has stubs for the compilers, which open a dialog when they are run. */
function checkIsNoStub([program]: readonly string[]): void {
  if (process.platform !== "darwin" || !program.startsWith("/usr/bin/")) return;
  if (process.getBuiltinModule("node:child_process").spawnSync("/usr/bin/xcode-select", ["--print-path"]).status === 0)
    return;
  throw new DeviceError(
    "no-compiler",
    `The cpu device needs a C compiler, but ${program} is a stub. ${INSTALL_ADVICE}`,
  );
}

function* probe(invocation: Omit<Invocation, "flags" | "source">, userFlags: readonly string[]): Steps<Probe> {
  function* withFlags(flags: readonly string[]): Steps<Probe> {
    // The header shows whether the C library's development files are there.
    const source = "#include <pthread.h>\n";
    const all = [...flags, ...userFlags, "-dM", "-E", "-x", "c", "-"];
    const macros = yield* runCompiler({ ...invocation, flags: all, source });
    const defines = (name: string): boolean => macros.includes(`#define __${name}__ `);
    if (defines("GNUC")) return { flags, features: FEATURES.filter(defines) };
    const shown = invocation.command.join(" ");
    throw new DeviceError("no-compiler", `\`${shown}\` is neither gcc nor clang. ${INSTALL_ADVICE}`);
  }
  try {
    return yield* withFlags(NATIVE_FLAGS);
  } catch (error) {
    if ((error as DeviceError).code !== "compiler-failed") throw error;
    return yield* withFlags([]);
  }
}

export function chooseInstructions(
  { flags, features }: Probe,
  wanted: string | undefined,
): Pick<Toolchain, "instructions" | "targetFlags"> {
  const sets = Object.keys(NEEDS) as InstructionSet[];
  const usable = sets.filter((set) => NEEDS[set].every((feature) => features.includes(feature)));
  const instructions = wanted ? sets.find((set) => set === wanted) : usable[0];
  if (!instructions) {
    throw new UsageError("bad-option", `WARPWEFT_SIMD is ${show(wanted)}. Use one of ${sets.join(", ")}, or unset it.`);
  }
  if (!usable.includes(instructions)) {
    throw new DeviceError(
      "missing-feature",
      `WARPWEFT_SIMD asks for ${wanted}, which this processor or its compiler lacks. Use one of ${usable.join(", ")}.`,
    );
  }
  const isX86 = instructions === "avx512" || instructions === "avx2";
  const level = isX86 ? [...NEEDS[instructions], ...COMPANIONS.filter((feature) => features.includes(feature))] : [];
  const selection = wanted ? level.map((feature) => `-m${feature.toLowerCase()}`) : flags;
  // Tuned for most Intel processors, clang would split every vector in two.
  return {
    instructions,
    targetFlags: [...selection, ...(instructions === "avx512" ? ["-mprefer-vector-width=512"] : [])],
  };
}

function timeLimit(text: string | undefined): number | undefined {
  if (!text) return undefined;
  if (Number(text) > 0) return Math.min(Number(text), MOST_SECONDS);
  throw new UsageError("bad-option", `WARPWEFT_COMPILE_TIMEOUT is ${show(text)}. Give a number of seconds.`);
}

const probes = new Map<string, Eventually<Probe>>();

export function* findToolchain(processor: Processor, cache: DiskCache, blocking: boolean): Steps<Toolchain> {
  const { env } = process;
  const command = findCommand(env);
  const userFlags = splitWords(env.WARPWEFT_CFLAGS ?? "");
  const seconds = timeLimit(env.WARPWEFT_COMPILE_TIMEOUT);
  const identity = digest(JSON.stringify([commandIdentity(command, env.PATH), userFlags, processor.identity]));
  const key = `${digest(identity, ...FEATURES, ...NATIVE_FLAGS)}.json`;
  function* recall(): Steps<Probe> {
    const kept = cache.read(key);
    if (kept) return JSON.parse(kept.contents.toString());
    checkIsNoStub(command);
    const found = yield* probe({ command, seconds: seconds ?? PROBE_SECONDS, blocking }, userFlags);
    cache.write(key, Buffer.from(JSON.stringify(found)));
    return found;
  }
  const found = yield* settled(madeOnce(probes, key, blocking, () => perform(recall())));
  const isClang = found.features.includes("clang");
  return { command, identity, isClang, userFlags, seconds, ...chooseInstructions(found, env.WARPWEFT_SIMD) };
}
