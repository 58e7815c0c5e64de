// The one way to all that needs Node, Bun or Deno. The `browser` field of package.json has bundlers take
// no-system.ts instead, so that a page gets no Node built-in and no native code.
import type { BackEnds } from "../runtime/driver.ts";
import type { OpenTrace } from "../runtime/trace.ts";
import type { Generate } from "./wasm/kernels.ts";
import type { Threads } from "./wasm/threads.ts";

/** Native addresses of host memory. */
export interface Pointers {
  addressOf(buffer: ArrayBufferLike): bigint;
  /** Nothing if it is too large for an `ArrayBuffer`. */
  bufferAt(pointer: bigint, bytes: number): ArrayBuffer | undefined;
}

export interface System {
  readonly backEnds: BackEnds;
  readonly openTrace: OpenTrace;
  threads(): Promise<Threads>;
  /** The same generator of WebAssembly, by way of the compile cache. */
  cached(generate: Generate): Promise<Generate>;
  memoryBytes(): Promise<number>;
  /** Nothing where koffi does not load. */
  pointers(): Promise<Pointers | undefined>;
}

const NODE: System = {
  backEnds: {
    cpu: async () => (await import("./cpu/index.ts")).cpuBackEnd,
    cuda: async () => (await import("./gpus.ts")).cudaBackEnd,
    hip: async () => (await import("./gpus.ts")).hipBackEnd,
    opencl: async () => (await import("./gpus.ts")).openClBackEnd,
    webgpu: async () => (await import("./gpus.ts")).dawnBackEnd,
  },
  openTrace: async (path) => (await import("./trace/index.ts")).openTrace(path),
  threads: async () => (await import("./wasm/node-threads.ts")).nodeThreads(),
  async cached(generate) {
    // Deno would stop to ask for leave to write.
    if (process.versions.deno) return generate;
    return (await import("./wasm/kept-modules.ts")).keptOnDisk(generate);
  },
  memoryBytes: async () => (await import("./native/processor.ts")).hostMemoryBytes(),
  async pointers() {
    const { addressOf, bufferAt, loadKoffi } = await import("./native/ffi.ts");
    const koffi = await loadKoffi().catch(() => undefined);
    return koffi && { addressOf: (buffer) => addressOf(koffi, buffer), bufferAt: (...at) => bufferAt(koffi, ...at) };
  },
};

/** A page that uses no bundler loads this very file. */
export const system: System | undefined = globalThis.process?.versions?.node ? NODE : undefined;
