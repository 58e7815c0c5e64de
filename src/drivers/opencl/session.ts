// An OpenCL context on one device, with the calls that all parts of the driver make on it.
import { DeviceError } from "../../core/errors.ts";
import type { Job } from "../native/background.ts";
import { textIn } from "../native/libraries.ts";
import { BUILD_PROGRAM, CL, check, created, type Handle, type OpenCl, words } from "./bindings.ts";
import type { OpenClDevice } from "./devices.ts";

const LONGEST_LOG = 4000;

const word = new BigUint64Array(new ArrayBuffer(8));
const eventStatus = new Int32Array(new ArrayBuffer(4));

export class Session {
  readonly library: OpenCl;
  readonly cl: OpenCl["cl"];
  readonly device: OpenClDevice;
  readonly context: Handle;
  /** The first time that an event gave. Nanoseconds since the device started may not fit a `number`. */
  #epoch: bigint | undefined;

  constructor(library: OpenCl, device: OpenClDevice) {
    this.library = library;
    this.cl = library.cl;
    this.device = device;
    this.context = created("start", (status) =>
      this.cl.createContext(null, 1, words(device.handle), null, null, status),
    );
  }

  createQueue(): Handle {
    return created("make a queue", (status) =>
      this.cl.createQueue(this.context, this.device.handle, CL.QUEUE_PROFILING_ENABLE, status),
    );
  }

  /** `flags` say what to do with `address`. OpenCL has no empty buffers. */
  createBuffer(bytes: number, flags = 0, address: bigint | number = 0): Handle {
    return created(`allocate ${bytes} bytes`, (status) =>
      this.cl.createBuffer(this.context, CL.MEM_READ_WRITE | flags, Math.max(bytes, 1), address, status),
    );
  }

  zero(queue: Handle, buffer: Handle, bytes: number): void {
    check(this.cl.fill(queue, buffer, new Uint8Array(1), 1, 0, bytes, 0, null, null), "clear a buffer");
  }

  /** Starts the queue's work, and gives an event that is complete when that has ended. The caller releases it. */
  record(queue: Handle): Handle {
    check(this.cl.marker(queue, 0, null, word), "record an event");
    const event = Number(word[0]);
    this.cl.flush(queue);
    return event;
  }

  /** Above 0 while it is pending, 0 once it is complete, and else the status of a failure. */
  statusOf(event: Handle): number {
    return this.cl.eventInfo(event, CL.EVENT_COMMAND_EXECUTION_STATUS, 4, eventStatus, null) || eventStatus[0];
  }

  /** When a complete event was reached, in milliseconds. Some drivers do not time markers, and then it is NaN. */
  timeOf(event: Handle): number {
    if (this.cl.eventTime(event, CL.PROFILING_COMMAND_END, 8, word, null) !== 0) return Number.NaN;
    this.#epoch ??= word[0];
    return Number(word[0] - this.#epoch) / 1e6;
  }

  /** Compiles a source with one kernel, which the caller releases. `title` is for errors. */
  *build(source: string, entry: string, title: string): Job<Handle> {
    const { cl, device } = this;
    const program = created("take a kernel", (status) => cl.createProgram(this.context, 1, [source], null, status));
    try {
      const options = device.compilerOptions.join(" ");
      const status = yield [this.library.path, BUILD_PROGRAM, program, 0, null, options, null, null];
      if (status === 0) return created(`load ${title}`, (outcome) => cl.createKernel(program, entry, outcome));
      throw new DeviceError(
        "compiler-failed",
        `The driver of ${device.info.name} could not compile ${title} (OpenCL status ${status}). It may be too large ` +
          `for the device: try smaller tables and arrays, or update the driver.\n${this.#logOf(program)}`,
      );
    } finally {
      cl.releaseProgram(program);
    }
  }

  /** A kernel that takes many registers may have smaller blocks than the device's largest. */
  mostThreadsOf(kernel: Handle): number | undefined {
    const status = this.cl.kernelInfo(kernel, this.device.handle, CL.KERNEL_WORK_GROUP_SIZE, 8, word, null);
    return (status === 0 && Number(word[0])) || undefined;
  }

  #logOf(program: Handle): string {
    const ask = (size: number, text: Uint8Array | null): number =>
      this.cl.buildInfo(program, this.device.handle, CL.PROGRAM_BUILD_LOG, size, text, word);
    const log = new Uint8Array(ask(0, null) === 0 ? Number(word[0]) : 0);
    if (log.length > 0) ask(log.length, log);
    return textIn(log).slice(0, LONGEST_LOG);
  }

  /** `values` are the bytes of each argument, and `blocks` and `threads` have three entries. */
  launch(
    queue: Handle,
    kernel: Handle,
    values: readonly ArrayBufferView[],
    blocks: readonly number[],
    threads: readonly number[],
    action: string,
  ): void {
    for (const [index, value] of values.entries())
      check(this.cl.setArgument(kernel, index, value.byteLength, value), action);
    const all = words(...blocks.map((count, axis) => count * threads[axis]));
    check(this.cl.launch(queue, kernel, 3, null, all, words(...threads), 0, null, null), action);
  }
}
