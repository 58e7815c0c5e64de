// Builds the C peers, and gives them memory of their own.
import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import koffi from "koffi";
import type { Peer } from "./workload.ts";

// Not `CC`, which picks warpweft's own compiler: clang has OpenMP only with a further package.
export const COMPILER = process.env.OPENMP_CC ?? "gcc";
export const FLAGS = ["-O3", "-march=native", "-fno-math-errno", "-fopenmp"];
export const OPENMP = "OpenMP C";

// koffi unloads its libraries at exit, which would pull OpenMP's code from under its spinning threads.
const SHARED = ["-shared", "-fPIC", "-Wl,-z,nodelete"];

/** Compiles a file, named relative to this folder, and gives one of its functions by its C prototype. */
export function cFunction(file: string, prototype: string, flags: readonly string[] = []) {
  const folder = mkdtempSync(join(tmpdir(), "warpweft-bench-"));
  try {
    const [source, library] = [fileURLToPath(new URL(file, import.meta.url)), join(folder, "peer.so")];
    execFileSync(COMPILER, [...FLAGS, ...flags, ...SHARED, "-o", library, source, "-lm"]);
    return koffi.load(library).func(prototype);
  } finally {
    rmSync(folder, { recursive: true });
  }
}

const parallelCopy = cFunction("memory.c", "void parallel_copy(void *to, const void *from, size_t bytes)");
const allocate = cFunction("memory.c", "void *allocate(size_t bytes)");

type HostArray = Float32Array | Float64Array | Int32Array | Uint32Array | Uint8ClampedArray;

/** A copy in C's memory, whose pages were first touched by the threads that will use them. */
export function cArray(array: HostArray): bigint {
  const pointer = allocate(array.byteLength);
  if (!pointer) throw new Error(`C could not allocate ${array.byteLength} bytes.`);
  parallelCopy(pointer, array, array.byteLength);
  return pointer;
}

/** `run` gets the address of its output, which starts as a copy of `blank`. */
export function openMpPeer(blank: HostArray, run: (out: bigint) => void, name = OPENMP): Peer {
  const host = blank.slice();
  const out = cArray(host);
  const result = (): HostArray => {
    parallelCopy(host, out, host.byteLength);
    return host;
  };
  return { name, run: () => run(out), result };
}
