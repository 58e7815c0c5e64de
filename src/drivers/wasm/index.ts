// The `wasm` back end: kernels become WebAssembly with SIMD, which workers run. It needs nothing installed.

import { MOST_PAGES } from "../../codegen/wasm/abi.ts";
import { machineOf } from "../../codegen/wasm/index.ts";
import { multiplyAddModule, simdModule } from "../../codegen/wasm/support.ts";
import { type Compile, compile as compileAnew } from "../../compiler/compile.ts";
import { asSweep } from "../../compiler/sweeps.ts";
import { wasmTarget } from "../../compiler/targets/wasm.ts";
import { DeviceError } from "../../core/errors.ts";
import {
  type BackEnd,
  type DeviceInfo,
  type Driver,
  type DriverOptions,
  PROCESSOR_LIMITS,
} from "../../runtime/driver.ts";
import { CommandWriter, type LoadedKernel } from "../processor/commands.ts";
import type { Tuner } from "../processor/tuner.ts";
import { BUFFER_BYTES } from "./arena.ts";
import { type Bridge, remoteBridge, sharedBridge } from "./bridges.ts";
import { engine, instantiate } from "./engine.ts";
import { Kernels } from "./kernels.ts";
import type { Machine } from "./machine.ts";
import { Allocator, type WasmMemory } from "./memory.ts";
import { Remote } from "./remote.ts";
import { WasmStream, Workshop } from "./stream.ts";
import { Team } from "./team.ts";
import { THIS_THREAD, type Threads, webThreads } from "./threads.ts";

type MultiplyAdds = Record<"f32" | "f64", (a: number, b: number, c: number) => number>;

const absent = (reason: string, cause?: unknown): DeviceError =>
  new DeviceError("no-such-device", `The wasm device ${reason}`, { cause });

/** Whether there is relaxed SIMD with a multiply-add that rounds once. An engine may round twice, if it always does. */
function probeEngine(): boolean {
  if (!engine?.validate(simdModule())) {
    throw absent("needs WebAssembly with SIMD, which is missing or switched off here. Use a newer engine.");
  }
  const relaxed = multiplyAddModule();
  const isRelaxed = engine.validate(relaxed);
  let exports: MultiplyAdds;
  try {
    const memory = new engine.Memory({ initial: 1, maximum: MOST_PAGES, shared: false });
    exports = instantiate(isRelaxed ? relaxed : simdModule(), memory);
  } catch (cause) {
    throw absent(`cannot run code here. A Content-Security-Policy must allow 'wasm-unsafe-eval'.\n${cause}`, cause);
  }
  // (1 + e)(1 - e) rounds to 1.
  const fuses = (type: "f32" | "f64", e: number): boolean => exports[type](1 + e, 1 - e, -1) === -e * e;
  return isRelaxed && fuses("f32", 2 ** -20) && fuses("f64", 2 ** -40);
}

function describe(platform: Threads, threads: number, isRelaxed: boolean): DeviceInfo {
  const team = `${threads} ${threads === 1 ? "thread" : "threads"}`;
  const reason = platform.canShareMemory ? "" : ", as the page is not cross-origin isolated";
  return {
    ...PROCESSOR_LIMITS,
    name: `WebAssembly (${isRelaxed ? "relaxed SIMD" : "SIMD"}, ${team}${reason})`,
    memoryBytes: BUFFER_BYTES,
    multiprocessors: threads,
    core: machineOf({ isShared: platform.canShareMemory, isRelaxed }),
    features: PROCESSOR_LIMITS.features.filter((feature) => feature !== "hostMemory"),
  };
}

function assemble(platform: Threads, threads: number): [Machine, Allocator, Bridge] {
  if (platform.canShareMemory) {
    const team = new Team(platform, threads);
    return [team, new Allocator(team, () => team.host), sharedBridge(() => team.host)];
  }
  const remote = new Remote(platform);
  return [remote, new Allocator(remote), remoteBridge(remote)];
}

function wasmDriver(
  platform: Threads,
  threads: number,
  isRelaxed: boolean,
  compile: Compile,
  tuner?: Tuner,
): Driver<WasmMemory, LoadedKernel> {
  const [machine, allocator, bridge] = assemble(platform, threads);
  const kernels = new Kernels(machine, wasmTarget({ isShared: platform.canShareMemory, isRelaxed }), compile, tuner);
  // Even one thread takes its work in pieces, because optimised code takes over only between calls.
  const shop = new Workshop(new CommandWriter(threads, { leastThreads: 2 }), bridge, threads);
  return {
    info: describe(platform, threads, isRelaxed),
    canBlock: machine.canBlock,
    allocate(bytes, kind, contents) {
      // A worker takes longer to start than the first kernel takes to compile.
      machine.prepare();
      return allocator.allocate(bytes, kind, contents);
    },
    borrow: (buffer) => allocator.borrow(buffer),
    wrap: (pointer, bytes) => allocator.wrap(pointer, bytes),
    pointerOf: (memory) => allocator.pointerOf(memory),
    free: (memory) => allocator.free(memory),
    freeMemoryBytes: () => BUFFER_BYTES - machine.arena.takenBytes,
    adapt: asSweep,
    compile: (launch, { cancellable }) => kernels.compile(launch, threads, cancellable && platform.canShareMemory),
    openStream() {
      const stream = new WasmStream(machine.openChannel(), shop);
      return tuner?.around(stream) ?? stream;
    },
    close() {
      tuner?.close();
      kernels.close();
      machine.close();
    },
  };
}

let probed: boolean | undefined;

/** What a launch in this engine compiles for, where workers can share memory. */
export const localWasmTarget = () => wasmTarget({ isShared: true, isRelaxed: probeEngine() });

export function wasmBackEnd(workers = webThreads(), compile: Compile = compileAnew, makeTuner?: () => Tuner): BackEnd {
  probed ??= probeEngine();
  const isRelaxed = probed;
  function choose({ threads, blocking }: DriverOptions = {}): [Threads, number] {
    if (workers?.canShareMemory) return [workers, threads ?? workers.count];
    if (blocking) return [THIS_THREAD, 1];
    if (workers) return [workers, 1];
    throw absent("needs workers, and none can be started from here. Use openDeviceSync, a page or a Web Worker.");
  }
  return {
    list: (options) => [describe(...choose(options), isRelaxed)],
    open: (_, options) => wasmDriver(...choose(options), isRelaxed, compile, makeTuner?.()),
  };
}
