import { roundUp } from "../../core/element-types.ts";
import { UsageError } from "../../core/errors.ts";
import { BUFFER_ALIGNMENT, type HostBytes, type Memory } from "../../runtime/driver.ts";
import { addressOf, bufferAt, type Koffi } from "../native/ffi.ts";
import { initialise, reserve } from "../native/host-memory.ts";
import { loadLibrary } from "../native/libraries.ts";

export interface CpuMemory extends Memory {
  readonly address: number;
  readonly bytes: number;
}

const HUGE_PAGE_BYTES = 2 ** 21;
/** The largest ordinary page of any system. */
const PAGE_BYTES = 2 ** 16;
const LARGE_BYTES = 2 * HUGE_PAGE_BYTES;
/**
 * A load waits for an earlier store whose address ends in the same 12 bits, so buffers that all started alike within a
 * page would slow a stencil down by a fifth. On huge pages they would also compete for the same cache sets.
 */
const ALIASING_BYTES = 4096;
const STAGGER_BYTES = ALIASING_BYTES + 3 * BUFFER_ALIGNMENT;
const STAGGER_STEPS = 16;
const LEAST_STAGGERED_BYTES = 2 ** 16;
const MADV_DONTNEED = 4;
const MADV_HUGEPAGE = 14;
const MADV_FREE_ON_MACOS = 5;

/** Allocates without the pool, so that a program can fill its buffers while that is still being compiled. */
export class Allocator {
  readonly #koffi: Koffi;
  #madvise: ((address: number, bytes: number, advice: number) => number) | undefined;
  #staggered = 0;

  constructor(koffi: Koffi) {
    this.#koffi = koffi;
  }

  allocate(bytes: number, contents: HostBytes | undefined): CpuMemory {
    const isLarge = bytes >= LARGE_BYTES;
    const isStaggered = bytes >= LEAST_STAGGERED_BYTES;
    const alignment = isLarge ? HUGE_PAGE_BYTES : isStaggered ? ALIASING_BYTES : BUFFER_ALIGNMENT;
    const stagger = isStaggered ? ((this.#staggered++ % STAGGER_STEPS) * STAGGER_BYTES) % alignment : 0;
    const buffer = reserve(bytes + alignment + stagger);
    const base = Number(addressOf(this.#koffi, buffer));
    const start = roundUp(base, alignment);
    if (isLarge && process.platform === "linux") this.#advise(start, bytes + stagger, MADV_HUGEPAGE);
    const host = initialise({ buffer, byteOffset: start + stagger - base }, bytes, contents);
    return { address: start + stagger, bytes, host, collected: true };
  }

  borrow(buffer: ArrayBufferLike): CpuMemory {
    const address = Number(addressOf(this.#koffi, buffer));
    return { address, bytes: buffer.byteLength, host: { buffer, byteOffset: 0 } };
  }

  wrap(pointer: bigint, bytes: number): CpuMemory {
    const address = Number(pointer);
    if (!Number.isSafeInteger(address + bytes)) {
      throw new UsageError("bad-pointer", `wrapPointer got ${pointer}n, which is no address in this process.`);
    }
    const koffi = this.#koffi;
    let host: HostBytes | undefined;
    return {
      address,
      bytes,
      // Made on demand: kernels and copies need only the address.
      get host() {
        const buffer = host?.buffer ?? bufferAt(koffi, pointer, bytes);
        host ??= buffer && { buffer, byteOffset: 0 };
        return host;
      },
    };
  }

  /** Gives the pages back now. The garbage collector takes the empty range of addresses later. */
  free({ address, bytes }: CpuMemory): void {
    this.#advise(address, bytes, process.platform === "darwin" ? MADV_FREE_ON_MACOS : MADV_DONTNEED);
  }

  /** Only about pages that lie wholly inside, as their neighbours are somebody else's. */
  #advise(address: number, bytes: number, advice: number): void {
    const first = roundUp(address, PAGE_BYTES);
    const end = Math.floor((address + bytes) / PAGE_BYTES) * PAGE_BYTES;
    if (end <= first) return;
    this.#madvise ??= loadLibrary(this.#koffi, null).func("madvise", "int", ["uintptr_t", "size_t", "int"]);
    this.#madvise(first, end - first, advice);
  }
}
