/**
 * What a back end provides. Everything that reaches a driver has been checked, and is not empty. The runtime keeps
 * memory and code alive while work that names them is in flight, and owns host functions and the rules of failure.
 */
import type { Eventually } from "../core/steps.ts";
import type { Dim3, Program, Scalar } from "../ir/nodes.ts";
import type { BackEndName, Feature, MemoryKind } from "./api.ts";

export const BUFFER_ALIGNMENT = 256;

/** What one core of a processor offers to the tiles of the numeric library. */
export interface Core {
  readonly registerBytes: number;
  readonly vectorRegisters: number;
  /** Of the second-level cache, if the system tells. */
  readonly cacheBytes?: number;
}

export interface DeviceInfo {
  readonly name: string;
  /** A real GPU, which `openDevice()` prefers to the processor. */
  readonly isGpu: boolean;
  readonly warpSize: number;
  /** Every warp size that a kernel may ask for. */
  readonly warpSizes: readonly number[];
  readonly maxThreadsPerBlock: number;
  readonly sharedMemoryBytes: number;
  /**
   * Where the library itself runs a block on a core, shared memory is ordinary memory. Its own kernels may then take so
   * much, as they need not fit other devices.
   */
  readonly workBytes?: number;
  readonly memoryBytes: number;
  /** Multiprocessors or compute units; on a processor, the threads that a kernel uses. 1 where nothing tells. */
  readonly multiprocessors?: number;
  /** On `cpu`, `wasm` and `debug`. */
  readonly core?: Core;
  readonly features: readonly Feature[];
}

/** A place in memory that JavaScript can reach. */
export interface HostBytes {
  readonly buffer: ArrayBufferLike;
  readonly byteOffset: number;
}

/** A driver's handle on a stretch of memory. It adds what it needs. */
export interface Memory {
  /** Where JavaScript finds the same bytes, if it can. It never changes. */
  readonly host?: HostBytes;
  /** The garbage collector frees it along with this object, so `free` is called only to have it back sooner. */
  readonly collected?: boolean;
  /** On `webgpu`, the `GPUBuffer` that holds it, unless the host does. */
  readonly gpuBuffer?: object;
}

export interface Axis {
  readonly extent: number;
  readonly targetPitch: number;
  readonly sourcePitch: number;
}

/** Runs of `runBytes` adjacent bytes, one for each index of `axes` (slowest first, perhaps none). */
export interface Runs<M extends Memory = Memory> {
  readonly target: M;
  readonly targetOffset: number;
  readonly runBytes: number;
  readonly axes: readonly Axis[];
}

export const bytesInRuns = ({ runBytes, axes }: Pick<Runs, "runBytes" | "axes">): number =>
  axes.reduce((bytes, { extent }) => bytes * extent, runBytes);

/** The two sides share no byte. On a device without `"hostMemory"`, at most one of them is borrowed. */
export interface Copy<M extends Memory = Memory> extends Runs<M> {
  readonly source: M;
  readonly sourceOffset: number;
  /** The target will not be read soon, and so need not pass through a cache. */
  readonly isCold?: boolean;
}

/** Each run is a whole number of patterns. */
export interface Fill<M extends Memory = Memory> extends Runs<M> {
  readonly pattern: Uint8Array;
}

export interface LaunchView<M extends Memory = Memory> {
  readonly memory: M;
  readonly byteOffset: number;
  readonly shape: readonly number[];
  readonly pitches: readonly number[];
}

export interface Launch<M extends Memory = Memory> {
  readonly program: Program;
  readonly gridDim: Dim3;
  /** Set if any other grid would do as well as `gridDim`: the number of elements that the user named. */
  readonly sweep: number | undefined;
  readonly scalars: readonly Scalar[];
  readonly views: readonly LaunchView<M>[];
  /** Some writable view may share bytes with another view. */
  readonly aliased: boolean;
  /** The launch that the driver has adapted into this one. */
  readonly asked?: Launch<M>;
  /** Launches of one code that differ only in their scalars share this, for what the driver makes of all the rest. */
  readonly memo?: { command?: unknown };
}

/** What happened on a stream between two marks. */
export interface Outcome {
  /** When the mark was reached, in milliseconds on the device's clock. It means nothing if `timed` was false. */
  readonly time: number;
  /** What kernels printed. */
  readonly lines: readonly string[];
  /** The first fault of each launch that had one, in the order of the launches. */
  readonly faults?: readonly Fault[];
  /** A failure of no one launch, which spoils all work since the last mark. The code `device-lost` ends the device. */
  readonly error?: Error;
}

export interface Fault {
  /** Counts the calls of `launch` since the last mark, from 0. */
  readonly launch: number;
  readonly error: Error;
}

/**
 * Runs work in order, and independently of other streams. It keeps the process alive while a mark is pending.
 *
 * A stream that has `resume` halts at a fault: it still reaches its marks, but skips all other work, which the runtime
 * submits again. One without runs all that it was given, whatever faults.
 */
export interface Stream<M extends Memory = Memory, Code = unknown> {
  /** The vendor's handle, if the driver has `wrapStream`. */
  readonly native?: bigint;
  copy(copy: Copy<M>): void;
  fill(fill: Fill<M>): void;
  launch(code: Code, launch: Launch<M>): void;
  /** Calls `reached` once all earlier work has ended: in the order of the marks, and perhaps at once. */
  mark(reached: (outcome: Outcome) => void, timed?: boolean): void;
  /** Right after a timed mark: its place, if the device alone can end all the work before it. */
  placeOfMark?(): object | undefined;
  /** Holds later work, on the device, until another of its streams has reached that place. */
  waitFor?(place: object): void;
  /** Reports marks that have been reached. It may spin for some microseconds if the last one is `awaited`. */
  poll(awaited: boolean): void;
  /** Blocks this thread until it has reported every mark so far. */
  finish?(): void;
  /** Halts it, and stops a kernel that is running, soon. Only a stream that has `resume` has this. */
  cancel?(): void;
  /** Ends a halt, if there is one. Called only when every mark has been reported. */
  resume?(): void;
  /** Called only when it is idle. */
  close(): void;
}

/** What a queue asks of the calls that may take time. */
export interface Manner {
  /** The caller cannot await, so the answer must be no promise. Set only for a driver that `canBlock`. */
  readonly blocking: boolean;
  /** The queue has a signal, so its stream may get a `cancel`. */
  readonly cancellable: boolean;
}

export interface Driver<M extends Memory = Memory, Code = unknown> {
  readonly info: DeviceInfo;
  /** It heeds `Manner.blocking`, and its streams have `finish`. */
  readonly canBlock?: boolean;
  /** Memory aligned to `BUFFER_ALIGNMENT`, holding zeros or a copy of `contents`. Throws a `DeviceError` if full. */
  allocate(bytes: number, kind: MemoryKind, contents?: HostBytes): M;
  /** Host memory, as an operand of copies and, with `"hostMemory"`, of everything. It is never freed. */
  borrow(buffer: ArrayBufferLike): M;
  /**
   * Keeps a user's buffer from being transferred, for a driver whose threads use borrowed memory while JavaScript runs.
   * If it cannot, it gives false, and the runtime works on a copy.
   */
  pin?(buffer: ArrayBufferLike): boolean;
  /** Memory that another library owns. It is never freed. */
  wrap(pointer: bigint, bytes: number): M;
  /** The same for a `GPUBuffer`, with its size. */
  wrapGpuBuffer?(buffer: unknown): { readonly memory: M; readonly bytes: number };
  /** The address that kernels on this device use, if there is such a thing. */
  pointerOf(memory: M): bigint | undefined;
  free(memory: M): void;
  /** What the device says is free now. Without it, the runtime subtracts its own buffers from `memoryBytes`. */
  freeMemoryBytes?(): number;
  /** A launch that does the same and suits the device better. Any scalars that it adds come last, and follow from the grid. */
  adapt?(launch: Launch<M>): Launch<M>;
  /** Code for this launch, at once if it is at hand. The driver releases code that has become garbage. */
  compile(launch: Launch<M>, manner: Manner): Code | Promise<Code>;
  /** At once if it can, so that work starts even while JavaScript stays busy. */
  openStream(manner: Manner): Stream<M, Code> | Promise<Stream<M, Code>>;
  /** One that works on another library's stream, and never destroys it. Such a driver's `openStream` gives no promise. */
  wrapStream?(native: bigint): Stream<M, Code>;
  /** Called once, after every stream has been closed. It frees all that is left. */
  close(): void;
}

export interface DriverOptions {
  /** The most CPU threads that one kernel may use. */
  readonly threads?: number;
  /** The user's own `GPUDevice`, which is then the only device of `webgpu`. */
  readonly gpuDevice?: object;
  /** The caller cannot await, so no answer may be a promise. Set only for a back end that `openDeviceSync` has. */
  readonly blocking?: boolean;
}

/** Its methods fail with a `DeviceError` that says what to install if the back end cannot work here. */
export interface BackEnd {
  list(options?: DriverOptions): Eventually<readonly DeviceInfo[]>;
  /**
   * Stands for `list` where the user has named no device: to choose the default, or to list them all. It keeps libraries
   * out of the process that may never be used, and looks harder for what would fail later.
   */
  probe?(isForDefault: boolean, options?: DriverOptions): Eventually<readonly DeviceInfo[]>;
  /** `index` is a position in what `list` gives. */
  open(index: number, options: DriverOptions): Eventually<Driver>;
}

/** Loads each back end that this build has, on demand. */
export type BackEnds = { readonly [Name in BackEndName]?: () => Eventually<BackEnd> };

/** What all back ends that run on the processor offer, so that a kernel which runs on one runs on the others. */
export const PROCESSOR_LIMITS: Omit<DeviceInfo, "name" | "memoryBytes"> = {
  isGpu: false,
  warpSize: 16,
  warpSizes: [1, 2, 4, 8, 16, 32, 64],
  maxThreadsPerBlock: 1024,
  sharedMemoryBytes: 96 * 1024,
  workBytes: 2 ** 20,
  // That of AVX2. `cpu` and `wasm` give their own.
  core: { registerBytes: 32, vectorRegisters: 16 },
  features: ["f64", "atomic64", "ieee", "deviceSync", "hostMemory"],
};
