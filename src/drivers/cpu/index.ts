// The `cpu` back end: kernels become vector C, which the system's compiler builds and a native thread pool runs.

import { endianness } from "node:os";
import { MACHINES } from "../../codegen/c/source-file.ts";
import type { Compile } from "../../compiler/compile.ts";
import { asSweep } from "../../compiler/sweeps.ts";
import { type CTarget, cTarget } from "../../compiler/targets/c.ts";
import { DeviceError } from "../../core/errors.ts";
import { perform, type Steps, settled } from "../../core/steps.ts";
import {
  type BackEnd,
  type DeviceInfo,
  type Driver,
  type DriverOptions,
  PROCESSOR_LIMITS,
  type Stream,
} from "../../runtime/driver.ts";
import { cachedCompile } from "../native/artifact-cache.ts";
import { DiskCache } from "../native/cache.ts";
import { type Koffi, loadKoffi, requireKoffi } from "../native/ffi.ts";
import { pin } from "../native/pin.ts";
import {
  coreCacheBytes,
  defaultThreadCount,
  describeProcessor,
  freeHostMemoryBytes,
  hostMemoryBytes,
} from "../native/processor.ts";
import { Tuner } from "../processor/tuner.ts";
import { Builder } from "./builder.ts";
import { type CpuCode, Kernels } from "./kernels.ts";
import { Allocator, type CpuMemory } from "./memory.ts";
import { checkBuilds, loadPool } from "./pool.ts";
import { CpuStream, Team } from "./stream.ts";
import { findToolchain, type Toolchain } from "./toolchain.ts";

interface Machine {
  readonly info: DeviceInfo;
  readonly builder: Builder;
  readonly koffi: Koffi;
  readonly threads: number;
}

function* survey({ threads = defaultThreadCount(), blocking = false }: DriverOptions = {}): Steps<Machine> {
  if (process.platform === "win32" || endianness() !== "LE" || !process.arch.includes("64")) {
    throw new DeviceError(
      "no-such-device",
      "The cpu device needs Linux or macOS on a 64-bit, little-endian processor. On Windows, install WSL.",
    );
  }
  const [processor, cache] = [describeProcessor(), new DiskCache("cpu")];
  const found = [perform(findToolchain(processor, cache, blocking)), blocking ? requireKoffi() : loadKoffi()] as const;
  const [toolchain, koffi] = blocking ? (found as [Toolchain, Koffi]) : yield* settled(Promise.all(found));
  const name = `${processor.name} (${toolchain.instructions}, ${threads} ${threads === 1 ? "thread" : "threads"})`;
  const core = { ...MACHINES[toolchain.instructions], cacheBytes: coreCacheBytes() };
  const info = { ...PROCESSOR_LIMITS, name, memoryBytes: hostMemoryBytes(), multiprocessors: threads, core };
  return { info, builder: new Builder(toolchain, cache), koffi, threads };
}

function cpuDriver(
  { info, builder, koffi, threads }: Machine,
  isEager: boolean,
  compile?: Compile,
): Driver<CpuMemory, CpuCode> {
  const pool = (blocking: boolean) => loadPool(builder, koffi, blocking);
  const allocator = new Allocator(koffi);
  const tuner = compile ? undefined : new Tuner(builder.cache);
  const kernels = new Kernels(builder, pool, compile ?? cachedCompile(builder.cache), tuner);
  let team: Team | undefined;
  // Not awaited, so that it is built side by side with the first kernel. The first task reports a failure.
  if (isEager) pool(false);
  function* openStream(blocking: boolean): Steps<Stream<CpuMemory, CpuCode>> {
    const loaded = team?.pool ?? (yield* settled(pool(blocking)));
    team ??= new Team(loaded, koffi, threads);
    const stream = new CpuStream(team);
    return tuner?.around(stream) ?? stream;
  }
  return {
    info,
    canBlock: true,
    allocate: (bytes, _, contents) => allocator.allocate(bytes, contents),
    borrow: (buffer) => allocator.borrow(buffer),
    pin,
    wrap: (pointer, bytes) => allocator.wrap(pointer, bytes),
    pointerOf: ({ address }) => BigInt(address),
    free: (memory) => allocator.free(memory),
    freeMemoryBytes: freeHostMemoryBytes,
    adapt: asSweep,
    compile: (launch, manner) => kernels.compile(launch, threads, manner),
    openStream: ({ blocking }) => perform(openStream(blocking)),
    close() {
      tuner?.close();
      team?.close();
    },
  };
}

function* list(options: DriverOptions | undefined, mustBuild: boolean): Steps<DeviceInfo[]> {
  const { info, builder, koffi } = yield* survey(options);
  if (mustBuild) yield* checkBuilds(builder, koffi, options?.blocking ?? false);
  return [info];
}

function* open(options: DriverOptions, compile?: Compile): Steps<Driver> {
  return cpuDriver(yield* survey(options), !options.blocking, compile);
}

/** Without a `compile` of its own, it keeps its artifacts on disk, and tunes them. */
export const cpuBackEndWith = (compile?: Compile): BackEnd => ({
  list: (options) => perform(list(options, false)),
  probe: (_, options) => perform(list(options, true)),
  open: (_, options) => perform(open(options, compile)),
});

export const cpuBackEnd = cpuBackEndWith();

/** What a launch on this machine compiles for. */
export const localCTarget = async (): Promise<CTarget> =>
  cTarget((await perform(survey())).builder.toolchain.instructions);
