import { DeviceError } from "../../core/errors.ts";
import type { Driver } from "../../runtime/driver.ts";
import { layOutArguments } from "../gpu/arguments.ts";
import { Variants } from "../gpu/variants.ts";
import { Poller } from "../native/poller.ts";
import type { Handle, OpenCl } from "./bindings.ts";
import type { OpenClDevice } from "./devices.ts";
import { Allocator, type OpenClMemory } from "./memory.ts";
import { Session } from "./session.ts";
import { type OpenClCode, OpenClStream } from "./stream.ts";
import { buildMover } from "./transfers.ts";

export async function openClDriver(library: OpenCl, device: OpenClDevice): Promise<Driver<OpenClMemory, OpenClCode>> {
  const { cl } = library;
  const { info, mostArgumentBytes } = device;
  const session = new Session(library, device);
  // This also shows at once whether the driver's compiler works.
  const mover = await buildMover(session).catch((error) => {
    cl.releaseContext(session.context);
    throw error;
  });
  const allocator = new Allocator(session);
  const parts = { session, allocator, mover, poller: new Poller() };
  const variants = new Variants<OpenClMemory, Handle>({
    target: device.target,
    addressOf: ({ memory, byteOffset }) => memory.start + byteOffset,
    async load(kernel, { name }) {
      const { bytes } = layOutArguments(kernel);
      if (bytes <= mostArgumentBytes) return session.build(kernel.source, kernel.entry, `kernel ${name}`);
      throw new DeviceError(
        "too-many-arguments",
        `Kernel ${name} has ${bytes} bytes of arguments, and ${info.name} takes ${mostArgumentBytes}. Pass some in a view.`,
      );
    },
    unload: (kernel) => cl.releaseKernel(kernel),
  });
  return {
    info,
    allocate: (bytes, kind, contents) => allocator.allocate(bytes, kind, contents),
    borrow: (buffer) => allocator.borrow(buffer),
    wrap: (pointer, bytes) => allocator.wrap(pointer, bytes),
    pointerOf: ({ buffer, address }) => (buffer === undefined ? undefined : address),
    free: (memory) => allocator.free(memory),
    compile: (launch) => variants.compile(launch),
    openStream: () => new OpenClStream(parts),
    close() {
      variants.close();
      allocator.close();
      cl.releaseKernel(mover);
      cl.releaseContext(session.context);
    },
  };
}
