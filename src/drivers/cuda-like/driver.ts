// The driver of both `cuda` and `hip`.
import { type Steps, settled } from "../../core/steps.ts";
import type { Driver } from "../../runtime/driver.ts";
import { layOutArguments } from "../gpu/arguments.ts";
import { Kernels } from "../gpu/kernels.ts";
import { Poller } from "../native/poller.ts";
import { CopyKernels } from "./copy-kernels.ts";
import { Gpu } from "./gpu.ts";
import { Allocator, type GpuMemory } from "./memory.ts";
import { type Module, Modules } from "./modules.ts";
import { addressOfView, type Code, GpuStream, type Parts } from "./stream.ts";
import type { Card, Vendor } from "./vendor.ts";

export function* openDriver(vendor: Vendor, card: Card, blocking: boolean): Steps<Driver<GpuMemory, Code>> {
  const compiler = card.findCompiler();
  const gpu = new Gpu(vendor, card, yield* settled(card.connect(blocking)));
  let allocator: Allocator;
  try {
    allocator = new Allocator(gpu);
  } catch (error) {
    gpu.letGo();
    throw error;
  }
  const modules = new Modules(gpu, compiler);
  const poller = new Poller((wake) => gpu.wakeAtProgress(wake));
  const parts: Parts = { gpu, allocator, modules, copyKernels: new CopyKernels(modules), poller };
  const kernels = new Kernels<GpuMemory, Module>({
    target: { dialect: vendor.backEnd, lanes: card.info.warpSize },
    addressOf: addressOfView,
    isOnHost: ({ memory }) => memory.kind !== "device" || !memory.block,
    load: (kernel, { name }) => modules.load({ ...kernel, name, layout: layOutArguments(kernel) }),
    unload: (module) => modules.unload(module),
  });
  return {
    info: card.info,
    canBlock: true,
    allocate: (bytes, kind, contents) => allocator.allocate(bytes, kind, contents),
    borrow: (buffer) => allocator.borrow(buffer),
    wrap: (pointer, bytes) => allocator.wrap(pointer, bytes),
    pointerOf: (memory) => allocator.pointerOf(memory),
    free: (memory) => allocator.free(memory),
    freeMemoryBytes: () => gpu.freeBytes() + allocator.pool.spareDeviceBytes,
    compile: (launch, { blocking }) => kernels.compile(launch, blocking),
    openStream: () => new GpuStream(parts),
    wrapStream: (native) => new GpuStream(parts, Number(native)),
    close() {
      kernels.close();
      modules.close();
      allocator.close();
      gpu.letGo();
    },
  };
}
