import { brand } from "../core/copies.ts";
import { alignmentOf, checkElementType, type ElementType, sizeOf, typeName } from "../core/element-types.ts";
import { DeviceError, UsageError } from "../core/errors.ts";
import {
  checkShape,
  densePitches,
  elementCount,
  greatestCommonDivisor,
  MAX_EXTENT,
  show,
  spanOf,
} from "../core/shapes.ts";
import { now } from "../core/timers.ts";
import type { AllocOptions, BackEndName, Device, Feature, LayoutOptions, MemoryKind, QueueOptions } from "./api.ts";
import { waitForDevice } from "./busy-timelines.ts";
import { Context } from "./context.ts";
import type { Driver, HostBytes } from "./driver.ts";
import { checkInteger, checkOptions } from "./options.ts";
import { TaskQueue } from "./queue.ts";
import { Storage } from "./storage.ts";
import type { DeviceTrace } from "./trace.ts";
import { checkAttached, elementTypeOf, type TypedArray } from "./typed-arrays.ts";
import { checkPitches, findHostAddressesWith, OwningView, StridedView } from "./view.ts";

const MEMORY_KINDS: readonly MemoryKind[] = ["device", "pinned", "unified"];

/** What is behind the public `Device`. */
class OpenDevice {
  static {
    brand(OpenDevice.prototype, "A device");
  }

  readonly backend: BackEndName;
  readonly name: string;
  readonly warpSize: number;
  readonly maxThreadsPerBlock: number;
  readonly sharedMemoryBytes: number;
  readonly memoryBytes: number;
  readonly multiprocessors: number;
  readonly features: ReadonlySet<Feature>;
  readonly #context: Context;

  constructor(backend: BackEndName, driver: Driver, warpSize: number, trace: DeviceTrace | undefined) {
    const { info } = driver;
    this.backend = backend;
    this.name = info.name;
    this.warpSize = warpSize;
    this.maxThreadsPerBlock = info.maxThreadsPerBlock;
    this.sharedMemoryBytes = info.sharedMemoryBytes;
    this.memoryBytes = info.memoryBytes;
    this.multiprocessors = info.multiprocessors ?? 1;
    this.features = new Set(info.features);
    this.#context = new Context(this as unknown as Device, driver, trace);
    if (this.#context.hasHostMemory) findHostAddressesWith(this.#context);
    Object.freeze(this);
  }

  alloc(type: unknown, shape: unknown, options?: AllocOptions): OwningView {
    checkElementType(type, "The type of alloc");
    const extents = checkShape(shape, "The shape of alloc");
    const { rowAlignment = 1, memory = "device" } = checkOptions(options, ["rowAlignment", "memory"], "alloc");
    checkInteger(rowAlignment, 1, MAX_EXTENT, "rowAlignment");
    if (!MEMORY_KINDS.includes(memory)) {
      throw new UsageError("bad-option", `The option memory is ${show(memory)}. Use one of ${show(MEMORY_KINDS)}.`);
    }
    // Rows must keep their elements aligned too.
    const unit = alignmentOf(type);
    const rowUnit = (rowAlignment * unit) / greatestCommonDivisor(rowAlignment, unit);
    return this.#allocate(type, extents, densePitches(extents, sizeOf(type), rowUnit), memory);
  }

  from(array: TypedArray, shape?: unknown): OwningView {
    const type = elementTypeOf(array, "The array of device.from");
    checkAttached(array.buffer);
    const extents = checkShape(shape === undefined ? array.length : shape, "The shape of device.from");
    if (elementCount(extents) !== array.length) {
      throw new UsageError(
        "shape-mismatch",
        `device.from: ${show(extents)} holds ${elementCount(extents)} elements, and the array has ${array.length}.`,
      );
    }
    return this.#allocate(type, extents, densePitches(extents, sizeOf(type)), "device", array);
  }

  wrapPointer(type: unknown, pointer: unknown, shape: unknown, options?: LayoutOptions): StridedView {
    const context = this.#context;
    context.checkOpen();
    checkElementType(type, "The type of wrapPointer");
    const extents = checkShape(shape, "The shape of wrapPointer");
    const pitches = checkPitches(type, extents, options, "wrapPointer");
    const bytes = spanOf(extents, pitches, sizeOf(type));
    const isAddress = typeof pointer === "bigint" && pointer >= (bytes > 0 ? 1n : 0n) && pointer < 2n ** 64n;
    if (!isAddress || pointer % BigInt(alignmentOf(type)) !== 0n) {
      throw new UsageError(
        "bad-pointer",
        `wrapPointer got ${show(pointer)}. Pass the address as a bigint: not null and, for ${typeName(type)}, ` +
          `a multiple of ${alignmentOf(type)}.`,
      );
    }
    if (bytes > Number.MAX_SAFE_INTEGER) {
      throw new UsageError("bad-shape", `wrapPointer: no memory spans ${bytes} bytes. Check the shape and pitches.`);
    }
    const storage = new Storage(context, "wrapped", context.driver.wrap(pointer, bytes), bytes);
    storage.elementBytes = Math.min(bytes, elementCount(extents) * sizeOf(type));
    return new StridedView(storage, { type, byteOffset: 0, shape: extents, pitches, writable: true });
  }

  wrapGpuBuffer(type: unknown, buffer: unknown, shape: unknown, options?: LayoutOptions): StridedView {
    this.#context.checkOpen();
    checkElementType(type, "The type of wrapGpuBuffer");
    const extents = checkShape(shape, "The shape of wrapGpuBuffer");
    const pitches = checkPitches(type, extents, options, "wrapGpuBuffer");
    const [storage, bytes] = [Storage.ofGpuBuffer(this.#context, buffer), spanOf(extents, pitches, sizeOf(type))];
    if (bytes > storage.bytes) {
      throw new UsageError(
        "bad-shape",
        `wrapGpuBuffer: the view spans ${bytes} bytes, and the buffer has ${storage.bytes}. Check the shape and pitches.`,
      );
    }
    return new StridedView(storage, { type, byteOffset: 0, shape: extents, pitches, writable: true });
  }

  createQueue(options?: QueueOptions): TaskQueue {
    this.#context.checkOpen();
    return new TaskQueue(this.#context, options);
  }

  async wait(): Promise<void> {
    this.#context.checkOpen();
    await waitForDevice(this.#context);
  }

  freeMemoryBytes(): number {
    this.#context.checkOpen();
    const { driver, resources } = this.#context;
    return driver.freeMemoryBytes?.() ?? Math.max(this.memoryBytes - resources.allocatedBytes, 0);
  }

  close(): Promise<void> {
    return this.#context.close();
  }

  #allocate(type: ElementType, shape: number[], pitches: number[], kind: MemoryKind, contents?: HostBytes): OwningView {
    const context = this.#context;
    context.checkOpen();
    const bytes = shape.length > 0 ? shape[0] * pitches[0] : sizeOf(type);
    if (bytes > this.memoryBytes) {
      throw new DeviceError(
        "out-of-memory",
        `A buffer of ${typeName(type)} with shape ${show(shape)} takes ${bytes} bytes, and the ${this.backend} ` +
          `device has ${this.memoryBytes} bytes of memory. Work on smaller pieces.`,
      );
    }
    const since = contents && context.trace && now();
    const storage = new Storage(context, kind, context.driver.allocate(bytes, kind, contents), bytes);
    storage.elementBytes = elementCount(shape) * sizeOf(type);
    if (since) context.trace?.uploaded(bytes, since);
    return new OwningView(storage, { type, byteOffset: 0, shape, pitches, writable: true });
  }
}

/** The classes check at run time what the public types promise, and so take and give wider types than those. */
export const deviceOn = (backend: BackEndName, driver: Driver, warpSize: number, trace?: DeviceTrace): Device =>
  new OpenDevice(backend, driver, warpSize, trace) as unknown as Device;
