// Buffers on the wasm device.
import { DeviceError } from "../../core/errors.ts";
import type { MemoryKind } from "../../runtime/api.ts";
import type { HostBytes, Memory } from "../../runtime/driver.ts";
import type { Block } from "./arena.ts";
import type { Machine } from "./machine.ts";

export interface WasmMemory extends Memory {
  readonly address: number;
  /** Absent if it was borrowed or wrapped. */
  readonly block?: Block;
  /** Its bytes are those at `host`, out of the workers' reach. If it has an address, that is a place for a copy. */
  readonly isOutside: boolean;
}

/** V8 collects garbage when so many bytes have been allocated outside its heap. */
const BALLAST_BYTES = 2 ** 26 + 2 ** 20;

/**
 * A clone is another object for the same bytes, so each buffer can have a lifetime of its own. Bun 1.3 copies the bytes
 * instead, and there buffers live as long as the one object that they share.
 */
function handlesOn(shared: () => HostBytes): () => ArrayBufferLike {
  const clonesShare = structuredClone(shared().buffer) instanceof SharedArrayBuffer;
  return () => (clonesShare ? structuredClone(shared().buffer) : shared().buffer);
}

export class Allocator {
  readonly #machine: Machine;
  readonly #shared: (() => ArrayBufferLike) | undefined;
  /** Pinned and unified memory lives for as long as its `host.buffer`, which a typed array may hold. */
  readonly #unreachable = new FinalizationRegistry<Block>((block) => this.#release(block));
  readonly #visible = new Map<Block, WeakRef<ArrayBufferLike>>();
  readonly #ballast: ArrayBuffer[] = [];
  #weighedBytes = 0;

  /** `shared` gives the whole memory, if this thread reaches it. */
  constructor(machine: Machine, shared?: () => HostBytes) {
    this.#machine = machine;
    this.#shared = shared && handlesOn(shared);
  }

  allocate(bytes: number, kind: MemoryKind, contents: HostBytes | undefined): WasmMemory {
    const machine = this.#machine;
    const block = machine.arena.takeForBuffer(bytes);
    const { address } = block;
    this.#weigh();
    if (contents) machine.write(address, contents, bytes);
    else if (block.dirtyBytes > 0) machine.zero(address, block.dirtyBytes);
    if (kind === "device") return { address, block, isOutside: false };

    const buffer = this.#shared?.() ?? this.#outsideBuffer(block);
    this.#visible.set(block, new WeakRef(buffer));
    this.#unreachable.register(buffer, block, block);
    return { ...this.#memoryAt(block, buffer, address), block, collected: true };
  }

  borrow(buffer: ArrayBufferLike): WasmMemory {
    return { address: 0, host: { buffer, byteOffset: 0 }, isOutside: true };
  }

  wrap(pointer: bigint, bytes: number): WasmMemory {
    const address = Number(pointer);
    for (const [block, reference] of this.#visible) {
      const buffer = address >= block.address && address + bytes <= block.address + block.bytes && reference.deref();
      if (buffer) return this.#memoryAt(block, buffer, address);
    }
    throw new DeviceError(
      "unreachable-memory",
      "The wasm device has no native addresses, and wraps only pointers into its own pinned and unified buffers. " +
        "Copy the data in with device.from, or use the cpu device.",
    );
  }

  pointerOf({ address, host }: WasmMemory): bigint | undefined {
    return host && address > 0 ? BigInt(address) : undefined;
  }

  free({ block }: WasmMemory): void {
    if (block) this.#release(block);
  }

  #memoryAt(block: Block, buffer: ArrayBufferLike, address: number): WasmMemory {
    const isOutside = !this.#shared;
    return { address, isOutside, host: { buffer, byteOffset: isOutside ? address - block.address : address } };
  }

  #outsideBuffer(block: Block): ArrayBuffer {
    try {
      return new ArrayBuffer(block.bytes);
    } catch (cause) {
      this.#machine.arena.giveBack(block);
      throw new DeviceError("out-of-memory", `The host has no room for ${block.bytes} bytes.`, { cause });
    }
  }

  #release(block: Block): void {
    if (this.#visible.delete(block)) this.#unreachable.unregister(block);
    this.#machine.arena.giveBack(block);
    this.#weighedBytes = Math.min(this.#weighedBytes, this.#machine.arena.takenBytes);
  }

  /**
   * The garbage collector sees only small handles, and would let buffers that nobody disposes of fill the device. An
   * `ArrayBuffer` that is never touched tells it their weight, and takes addresses but no memory.
   */
  #weigh(): void {
    const { takenBytes } = this.#machine.arena;
    if (takenBytes - this.#weighedBytes < BALLAST_BYTES) return;
    this.#weighedBytes = takenBytes;
    try {
      if (this.#ballast.push(new ArrayBuffer(BALLAST_BYTES)) > 2) this.#ballast.shift();
    } catch {
      // The engine has then collected all that it can.
    }
  }
}
