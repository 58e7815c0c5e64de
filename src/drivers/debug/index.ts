// The `debug` back end: everything runs on the JavaScript thread, and kernels in the interpreter.
import { roundUp } from "../../core/element-types.ts";
import { DeviceError } from "../../core/errors.ts";
import { interpret } from "../../interpreter/index.ts";
import type { Program } from "../../ir/nodes.ts";
import {
  type BackEnd,
  BUFFER_ALIGNMENT,
  type Copy,
  type DeviceInfo,
  type Driver,
  type Fill,
  type HostBytes,
  type Launch,
  type Outcome,
  type Stream,
} from "../../runtime/driver.ts";
import { copyOnHost, fillOnHost } from "../../runtime/host-transfers.ts";
import { PROCESSOR_LIMITS } from "../../runtime/processor-limits.ts";
import { initialise, reserve } from "../native/host-memory.ts";
import { type Pointers, system } from "../system.ts";

interface DebugMemory {
  readonly host: HostBytes;
  readonly collected: true;
}

/** Millions of threads, so that races show. A prime, so that indices a power of two apart get different ones. */
const MOST_SWEEP_BLOCKS = 16411;

/** What to assume where the system does not tell, as in a browser. */
const UNKNOWN_MEMORY_BYTES = 2 ** 32;

class DebugStream implements Stream<DebugMemory, Program> {
  #lines: string[] = [];
  #error: Error | undefined;

  copy(copy: Copy): void {
    if (!this.#error) copyOnHost(copy);
  }

  fill(fill: Fill): void {
    if (!this.#error) fillOnHost(fill);
  }

  launch(program: Program, { gridDim, sweep, scalars, views }: Launch<DebugMemory>): void {
    if (this.#error) return;
    try {
      interpret(program, {
        gridDim: sweep === undefined ? gridDim : [Math.min(gridDim[0], MOST_SWEEP_BLOCKS), 1, 1],
        scalars,
        views: views.map(({ memory: { host }, byteOffset, shape, pitches }) => ({
          buffer: host.buffer,
          // An empty view may start past the end of its memory.
          byteOffset: shape.includes(0) ? 0 : host.byteOffset + byteOffset,
          shape,
          pitches,
        })),
        print: (line) => this.#lines.push(line),
      });
    } catch (error) {
      this.#error = error as Error;
    }
  }

  mark(reached: (outcome: Outcome) => void): void {
    const outcome = { time: performance.now(), lines: this.#lines, error: this.#error };
    this.#lines = [];
    this.#error = undefined;
    reached(outcome);
  }

  poll(): void {}

  close(): void {}
}

/** Without koffi, as in a browser, it works all the same but has no addresses. */
function debugDriver(info: DeviceInfo, pointers: Pointers | undefined): Driver<DebugMemory, Program> {
  const memoryAt = (host: HostBytes): DebugMemory => ({ host, collected: true });
  return {
    info,
    allocate(bytes, _, contents) {
      const buffer = reserve(roundUp(bytes, 8) + BUFFER_ALIGNMENT);
      const address = Number(pointers?.addressOf(buffer) ?? 0);
      return memoryAt(
        initialise({ buffer, byteOffset: roundUp(address, BUFFER_ALIGNMENT) - address }, bytes, contents),
      );
    },
    borrow: (buffer) => memoryAt({ buffer, byteOffset: 0 }),
    wrap(pointer, bytes) {
      const buffer = pointers?.bufferAt(pointer, bytes);
      if (buffer) return memoryAt({ buffer, byteOffset: 0 });
      throw new DeviceError(
        "unreachable-memory",
        "The debug device wraps a pointer only where koffi is installed, and only to less than 4 GiB. Use cpu.",
      );
    },
    pointerOf: ({ host }) => pointers && pointers.addressOf(host.buffer) + BigInt(host.byteOffset),
    free() {},
    compile: ({ program }) => program,
    openStream: () => new DebugStream(),
    close() {},
  };
}

const describe = async (): Promise<DeviceInfo> => ({
  ...PROCESSOR_LIMITS,
  name: "Checking interpreter",
  memoryBytes: (await system?.memoryBytes()) ?? UNKNOWN_MEMORY_BYTES,
});

export const debugBackEnd: BackEnd = {
  list: async () => [await describe()],
  open: async () => debugDriver(await describe(), await system?.pointers()),
};
