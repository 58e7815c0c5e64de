// What CUDA and HIP each supply to the code that they share. Addresses and handles are numbers: they stay below 2^53.
import type { Eventually } from "../../core/steps.ts";
import type { DeviceInfo } from "../../runtime/driver.ts";
import type { Call } from "../native/background.ts";
import type { Koffi } from "../native/ffi.ts";
import type { Argument } from "../native/libraries.ts";
import type { Compiler } from "./compiler.ts";

/** The parameters of the functions that differ only in their names. Each returns a status. */
const PARAMETERS = {
  allocate: "void *, size_t",
  free: "uintptr_t",
  allocatePinned: "void *, size_t, unsigned int",
  freePinned: "uintptr_t",
  allocateUnified: "void *, size_t, unsigned int",
  memoryInfo: "size_t *, size_t *",
  setBytes: "uintptr_t, unsigned char, size_t, uintptr_t",
  setWords: "uintptr_t, unsigned int, size_t, uintptr_t",
  createStream: "void *, unsigned int",
  synchronizeStream: "uintptr_t",
  waitForEvent: "uintptr_t, uintptr_t, unsigned int",
  destroyStream: "uintptr_t",
  createEvent: "void *, unsigned int",
  recordEvent: "uintptr_t, uintptr_t",
  queryEvent: "uintptr_t",
  synchronizeEvent: "uintptr_t",
  timeBetween: "float *, uintptr_t, uintptr_t",
  destroyEvent: "uintptr_t",
  loadModule: "void *, void *",
  findFunction: "void *, uintptr_t, const char *",
  unloadModule: "uintptr_t",
  launch: `uintptr_t, ${"unsigned int, ".repeat(7)}uintptr_t, void *, void *`,
} as const;

type SharedRole = keyof typeof PARAMETERS;

export const sharedPrototypes = (symbols: Readonly<Record<SharedRole, string>>): Record<SharedRole, `int ${string}`> =>
  Object.fromEntries(
    Object.entries(symbols).map(([role, symbol]) => [role, `int ${symbol}(${PARAMETERS[role as SharedRole]})`]),
  ) as Record<SharedRole, `int ${string}`>;

/** Flags and statuses that have the same value in both. */
export const SHARED_CONSTANTS = {
  pinnedForAllDevices: 1,
  pinnedForKernels: 2,
  unifiedForAllStreams: 1,
  nonBlockingStream: 1,
  untimedEvent: 2,
  outOfMemory: 2,
  notReady: 600,
} as const;

export interface Rows {
  readonly extent: number;
  readonly targetPitch: number;
  readonly sourcePitch: number;
}

export type Calls = { readonly [Role in SharedRole]: (...values: Argument[]) => number } & {
  /** Either side may be any memory that the device reaches. */
  copy(target: number, source: number, bytes: number, stream: number): number;
  /** One side is pinned and the other is the device's. */
  copyRows?(target: number, source: number, rowBytes: number, rows: Rows, stream: number): number;
  /** Lets a kernel have more dynamic shared memory than kernels get without asking. */
  allowSharedBytes?(kernel: number, bytes: number): number;
};

/** A GPU, as far as is known without opening it. */
export interface Card {
  readonly info: DeviceInfo;
  /** The largest pitch that `copyRows` takes. */
  readonly largestPitch: number;
  /** Whether the host may touch managed memory while a kernel runs. */
  readonly hasConcurrentManagedMemory: boolean;
  /** Whatever else than the compiler's title and options the machine code depends on. */
  readonly codeVersion: string;
  findCompiler(): Compiler;
  connect(blocking: boolean): Eventually<Connection>;
}

/** The use of one GPU. Every call but these needs it to be the calling thread's current one. */
export interface Connection {
  /** Makes it current on the JavaScript thread, and gives a status. */
  enter(): number;
  /** Restores what was current before, which another library on this thread may rely on. */
  leave(): void;
  /** The call that makes it current on another thread. */
  readonly enterInBackground: Call;
  release(): void;
}

export interface Vendor {
  readonly backEnd: "cuda" | "hip";
  readonly koffi: Koffi;
  readonly path: string;
  readonly prototypes: Readonly<Record<SharedRole, string>>;
  readonly calls: Calls;
  readonly cards: readonly Card[];
  /** The statuses after which the device does nothing more for this process. */
  readonly fatalStatuses: readonly number[];
  /** The command that shows the state of its GPUs. */
  readonly statusCommand: string;
  statusName(status: number): string;
}
