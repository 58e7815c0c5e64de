import type { GpuKernel } from "../../codegen/gpu-c/abi.ts";
import { localBytesOf } from "../../codegen/gpu-c/environment.ts";
import { DeviceError } from "../../core/errors.ts";
import { elementCount } from "../../core/shapes.ts";
import type { Program } from "../../ir/nodes.ts";
import type { Driver } from "../../runtime/driver.ts";
import { layOutArguments } from "../gpu/arguments.ts";
import { Kernels } from "../gpu/kernels.ts";
import { pin } from "../native/pin.ts";
import { Poller } from "../native/poller.ts";
import type { OpenCl } from "./bindings.ts";
import type { OpenClDevice } from "./devices.ts";
import { Allocator, type OpenClMemory } from "./memory.ts";
import { Session } from "./session.ts";
import { type LoadedKernel, type OpenClCode, OpenClStream } from "./stream.ts";
import { buildMover } from "./transfers.ts";

/** To stop at a barrier, PoCL keeps all of a block's local arrays on one thread's stack, and crashes if they overflow it. */
const MOST_STACK_BYTES = 2 ** 22;

function checkRoom(kernel: GpuKernel, { name, body, blockDim }: Program, device: OpenClDevice): void {
  const { info, target, mostArgumentBytes } = device;
  const { bytes } = layOutArguments(kernel);
  if (bytes > mostArgumentBytes) {
    throw new DeviceError(
      "too-many-arguments",
      `Kernel ${name} has ${bytes} bytes of arguments, and ${info.name} takes ${mostArgumentBytes}. Pass some in a view.`,
    );
  }
  if (!kernel.hasBarrier || !target.needsOneBarrier) return;
  const localBytes = elementCount(blockDim) * localBytesOf(body);
  if (localBytes <= MOST_STACK_BYTES) return;
  throw new DeviceError(
    "out-of-resources",
    `Kernel ${name} has barriers, and ${localBytes} bytes of local arrays in a block. ${info.name} has room for ` +
      `${MOST_STACK_BYTES}. Use fewer threads in a block, or smaller arrays.`,
  );
}

export async function openClDriver(library: OpenCl, device: OpenClDevice): Promise<Driver<OpenClMemory, OpenClCode>> {
  const { cl } = library;
  const { info } = device;
  const session = new Session(library, device);
  // This also shows at once whether the driver's compiler works.
  const mover = await buildMover(session).catch((error) => {
    cl.releaseContext(session.context);
    throw error;
  });
  const allocator = new Allocator(session);
  const parts = { session, allocator, mover, poller: new Poller() };
  const kernels = new Kernels<OpenClMemory, LoadedKernel>({
    target: device.target,
    addressOf: ({ memory, byteOffset }) => memory.start + byteOffset,
    *load(kernel, program) {
      checkRoom(kernel, program, device);
      const handle = yield* session.build(kernel.source, kernel.entry, `kernel ${program.name}`);
      return { handle, mostThreads: session.mostThreadsOf(handle) };
    },
    unload: ({ handle }) => cl.releaseKernel(handle),
  });
  return {
    info,
    canBlock: true,
    allocate: (bytes, kind, contents) => allocator.allocate(bytes, kind, contents),
    borrow: (buffer) => allocator.borrow(buffer),
    // Copies read and write the user's memory on the driver's own threads.
    pin,
    wrap: (pointer, bytes) => allocator.wrap(pointer, bytes),
    pointerOf: ({ buffer, address }) => (buffer === undefined ? undefined : address),
    free: (memory) => allocator.free(memory),
    compile: (launch, { blocking }) => kernels.compile(launch, blocking),
    openStream: () => new OpenClStream(parts),
    close() {
      kernels.close();
      allocator.close();
      cl.releaseKernel(mover);
      cl.releaseContext(session.context);
    },
  };
}
