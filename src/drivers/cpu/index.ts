// The `cpu` back end: kernels become vector C, which the system's compiler builds and a native thread pool runs.
import { endianness } from "node:os";
import { DeviceError } from "../../core/errors.ts";
import type { BackEnd, DeviceInfo, Driver } from "../../runtime/driver.ts";
import { PROCESSOR_LIMITS } from "../../runtime/processor-limits.ts";
import { DiskCache } from "../native/cache.ts";
import { type Koffi, loadKoffi } from "../native/ffi.ts";
import { defaultThreadCount, describeProcessor, hostMemoryBytes } from "../native/processor.ts";
import { Builder } from "./builder.ts";
import { type CpuCode, Kernels } from "./kernels.ts";
import { Allocator, type CpuMemory } from "./memory.ts";
import { loadPool } from "./pool.ts";
import { CpuStream, Team } from "./stream.ts";
import { findToolchain } from "./toolchain.ts";

interface Machine {
  readonly info: DeviceInfo;
  readonly builder: Builder;
  readonly koffi: Koffi;
}

async function survey(threads: number): Promise<Machine> {
  if (process.platform === "win32" || endianness() !== "LE" || !process.arch.includes("64")) {
    throw new DeviceError(
      "no-such-device",
      "The cpu device needs Linux or macOS on a 64-bit, little-endian processor. On Windows, install WSL.",
    );
  }
  const [processor, cache] = [describeProcessor(), new DiskCache("cpu")];
  const [toolchain, koffi] = await Promise.all([findToolchain(processor, cache), loadKoffi()]);
  const name = `${processor.name} (${toolchain.instructions}, ${threads} ${threads === 1 ? "thread" : "threads"})`;
  const info = { ...PROCESSOR_LIMITS, name, memoryBytes: hostMemoryBytes() };
  return { info, builder: new Builder(toolchain, cache), koffi };
}

function cpuDriver({ info, builder, koffi }: Machine, threads: number): Driver<CpuMemory, CpuCode> {
  const pool = () => loadPool(builder, koffi);
  const allocator = new Allocator(koffi);
  const kernels = new Kernels(builder, pool);
  let team: Team | undefined;
  // Not awaited, so that it is built side by side with the first kernel. The first task reports a failure.
  pool();
  return {
    info,
    allocate: (bytes, _, contents) => allocator.allocate(bytes, contents),
    borrow: (buffer) => allocator.borrow(buffer),
    wrap: (pointer, bytes) => allocator.wrap(pointer, bytes),
    pointerOf: ({ address }) => BigInt(address),
    free: (memory) => allocator.free(memory),
    compile: (launch) => kernels.compile(launch),
    openStream() {
      if (team) return new CpuStream(team);
      return pool().then((loaded) => {
        team ??= new Team(loaded, koffi, threads);
        return new CpuStream(team);
      });
    },
    close: () => team?.close(),
  };
}

export const cpuBackEnd: BackEnd = {
  list: async () => [(await survey(defaultThreadCount())).info],
  open: async (_, { threads = defaultThreadCount() }) => cpuDriver(await survey(threads), threads),
};
