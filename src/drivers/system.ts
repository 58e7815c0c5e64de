// The way to all that needs Node, Bun or Deno. The `browser` field of package.json has bundlers take no-system.ts
// instead, so that a page gets no Node built-in and no native code.
import { hasNode } from "../core/platform.ts";
import type { BackEndName } from "../runtime/api.ts";
import type { Platform } from "../runtime/open.ts";

/** Gives what static-system.ts exports, and blocks while that loads. scripts/build.mjs defines it for each format. */
declare const WARPWEFT_LOAD_STATIC: (() => { readonly system: Required<Platform> }) | undefined;

export function loadStatic(): Required<Platform> {
  if (typeof WARPWEFT_LOAD_STATIC === "function") return WARPWEFT_LOAD_STATIC().system;
  throw new Error("The package has not been built.");
}

/** Node remembers a failed `import()` for good, even if it only lacked a file descriptor. `require` tries again. */
const orStatic = (name: BackEndName) => (error: NodeJS.ErrnoException) =>
  error.code === "EMFILE" || error.code === "ENFILE" ? loadStatic().backEnds[name]!() : Promise.reject(error);

const NODE: Platform = {
  backEnds: {
    cpu: () => import("./cpu/index.ts").then(({ cpuBackEnd }) => cpuBackEnd, orStatic("cpu")),
    cuda: () => import("./gpus.ts").then(({ cudaBackEnd }) => cudaBackEnd, orStatic("cuda")),
    hip: () => import("./gpus.ts").then(({ hipBackEnd }) => hipBackEnd, orStatic("hip")),
    opencl: async () => (await import("./gpus.ts")).openClBackEnd,
    webgpu: async () => (await import("./gpus.ts")).dawnBackEnd,
    wasm: () => import("./wasm/node.ts").then(({ nodeWasmBackEnd }) => nodeWasmBackEnd(), orStatic("wasm")),
    debug: () => import("./debug/node.ts").then(({ debugBackEnd }) => debugBackEnd, orStatic("debug")),
  },
  loadTracer: async () => (await import("./trace/index.ts")).openTrace,
};

/** A page that uses no bundler loads this very file. */
export const system: Platform | undefined = hasNode ? NODE : undefined;
