// The `debug` back end: everything runs on the JavaScript thread, and kernels in the interpreter.

import { roundUp } from "../../core/element-types.ts";
import { DeviceError } from "../../core/errors.ts";
import { type Eventually, perform, type Steps, settled } from "../../core/steps.ts";
import { now } from "../../core/timers.ts";
import { interpret } from "../../interpreter/index.ts";
import type { Program } from "../../ir/nodes.ts";
import { addSumsInBlocks, markLongSums } from "../../ir/passes/block-sums.ts";
import {
  type BackEnd,
  BUFFER_ALIGNMENT,
  type Copy,
  type DeviceInfo,
  type Driver,
  type Fault,
  type Fill,
  type HostBytes,
  type Launch,
  type Memory,
  type Outcome,
  PROCESSOR_LIMITS,
  type Stream,
} from "../../runtime/driver.ts";
import { copyOnHost, fillOnHost } from "../../runtime/host-transfers.ts";
import { checkAttached } from "../../runtime/typed-arrays.ts";
import { initialise, reserve } from "../native/host-memory.ts";

/** Native addresses of host memory. */
export interface Pointers {
  addressOf(buffer: ArrayBufferLike): bigint;
  /** Nothing if it is too large for an `ArrayBuffer`. */
  bufferAt(pointer: bigint, bytes: number): ArrayBuffer | undefined;
}

/** What Node can tell, and a browser cannot. */
export interface Host {
  memoryBytes(): number;
  freeMemoryBytes(): number;
  /** Nothing where koffi does not load. */
  pointers(blocking: boolean): Eventually<Pointers | undefined>;
}

interface DebugMemory {
  readonly host: HostBytes;
  readonly collected: true;
}

/** Millions of threads, so that races show. A prime, so that indices a power of two apart get different ones. */
const MOST_SWEEP_BLOCKS = 16411;

/** What to assume where the system does not tell, as in a browser. */
const UNKNOWN_MEMORY_BYTES = 2 ** 32;

const blocked = new WeakMap<Program, Program>();

/** The only passes that `debug` runs, since a long sum would drift without them. */
function withSumsInBlocks(program: Program): Program {
  if (!blocked.has(program)) blocked.set(program, { ...program, body: addSumsInBlocks(markLongSums(program)) });
  return blocked.get(program)!;
}

class DebugStream implements Stream<DebugMemory, Program> {
  #lines: string[] = [];
  #launches = 0;
  #faults: Fault[] | undefined;
  #error: Error | undefined;
  #isHalted = false;

  copy(copy: Copy): void {
    this.#transfer(() => copyOnHost(copy), [copy.target, copy.source]);
  }

  fill(fill: Fill): void {
    this.#transfer(() => fillOnHost(fill), [fill.target]);
  }

  launch(program: Program, { gridDim, sweep, scalars, views }: Launch<DebugMemory>): void {
    const launch = this.#launches++;
    if (this.#isHalted) return;
    try {
      for (const { memory } of views) checkAttached(memory.host.buffer);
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
      this.#faults = [{ launch, error: error as Error }];
      this.#isHalted = true;
    }
  }

  mark(reached: (outcome: Outcome) => void): void {
    const outcome = { time: now(), lines: this.#lines, faults: this.#faults, error: this.#error };
    this.#lines = [];
    this.#launches = 0;
    this.#faults = this.#error = undefined;
    reached(outcome);
  }

  poll(): void {}

  finish(): void {}

  cancel(): void {
    this.#isHalted = true;
  }

  resume(): void {
    this.#isHalted = false;
  }

  close(): void {}

  #transfer(move: () => void, memories: readonly Memory[]): void {
    if (this.#isHalted) return;
    try {
      for (const { host } of memories) checkAttached(host!.buffer);
      move();
    } catch (error) {
      this.#error ??= error as Error;
    }
  }
}

/** Without koffi, as in a browser, it works all the same but has no addresses. */
function debugDriver(host: Host | undefined, pointers: Pointers | undefined): Driver<DebugMemory, Program> {
  const memoryAt = (host: HostBytes): DebugMemory => ({ host, collected: true });
  return {
    info: describe(host),
    freeMemoryBytes: host?.freeMemoryBytes,
    canBlock: true,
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
    compile: ({ program }) => withSumsInBlocks(program),
    openStream: () => new DebugStream(),
    close() {},
  };
}

const describe = (host: Host | undefined): DeviceInfo => ({
  ...PROCESSOR_LIMITS,
  name: "Checking interpreter",
  multiprocessors: 1,
  // The sanitizer follows every byte of it.
  workBytes: 2 ** 16,
  memoryBytes: host?.memoryBytes() ?? UNKNOWN_MEMORY_BYTES,
});

export function debugBackEndOn(host?: Host): BackEnd {
  function* open(blocking: boolean): Steps<Driver> {
    return debugDriver(host, yield* settled(host?.pointers(blocking)));
  }
  return { list: () => [describe(host)], open: (_, { blocking = false }) => perform(open(blocking)) };
}
