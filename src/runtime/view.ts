import { ARRAY_CLASSES } from "../core/array-classes.ts";
import { brand } from "../core/copies.ts";
import {
  alignmentOf,
  checkElementType,
  type ElementType,
  isStructType,
  roundUp,
  sizeOf,
  summaryOf,
  typeName,
} from "../core/element-types.ts";
import { UsageError } from "../core/errors.ts";
import {
  checkShape,
  densePitches,
  elementCount,
  isDense,
  MAX_EXTENT,
  sameShape,
  show,
  spanOf,
} from "../core/shapes.ts";
import type { Device, LayoutOptions } from "./api.ts";
import { Context } from "./context.ts";
import { checkInteger, checkOptions } from "./options.ts";
import { Storage } from "./storage.ts";
import { elementTypeOf, isTypedArray, type TypedArray } from "./typed-arrays.ts";

interface Layout {
  readonly type: ElementType;
  readonly byteOffset: number;
  readonly shape: readonly number[];
  readonly pitches: readonly number[];
  /** Both are left out for a root. */
  readonly offset?: readonly number[];
  readonly rootShape?: readonly number[];
  readonly writable: boolean;
  readonly isBare?: boolean;
}

/** The least that allocators align an `ArrayBuffer` to. */
const HOST_ALIGNMENT = 8;

/** A host array has no device, so it learns its address from any that can tell. */
let addressFinder: WeakRef<Context> | undefined;

export function findHostAddressesWith(context: Context): void {
  addressFinder = new WeakRef(context);
}

/** What is behind the public `View`. It never changes, since native code trusts its numbers. */
export class StridedView {
  static {
    brand(StridedView.prototype, "A view");
  }

  readonly type: ElementType;
  readonly shape: readonly number[];
  readonly pitches: readonly number[];
  readonly offset: readonly number[];
  readonly size: number;
  readonly writable: boolean;
  readonly #storage: Storage;
  readonly #byteOffset: number;
  readonly #rootShape: readonly number[];
  readonly #span: number;
  readonly #isBare: boolean;
  #plain: Pick<Layout, "shape" | "pitches"> | undefined;

  constructor(storage: Storage, layout: Layout) {
    this.type = layout.type;
    this.shape = Object.freeze(layout.shape);
    this.pitches = Object.freeze(layout.pitches);
    this.offset = Object.freeze(layout.offset ?? layout.shape.map(() => 0));
    this.size = elementCount(layout.shape);
    this.writable = layout.writable;
    this.#storage = storage;
    this.#isBare = layout.isBare === true;
    this.#byteOffset = layout.byteOffset;
    this.#rootShape = layout.rootShape ?? layout.shape;
    this.#span = spanOf(layout.shape, layout.pitches, sizeOf(layout.type));
    Object.freeze(this);
  }

  static is(value: unknown): value is StridedView {
    return typeof value === "object" && value !== null && #storage in value;
  }

  /** Whether nothing but their identity tells them apart. */
  static areEqual(a: StridedView, b: StridedView): boolean {
    const isSamePlace = a.#storage === b.#storage && a.#byteOffset === b.#byteOffset && a.type === b.type;
    return (
      isSamePlace &&
      a.writable === b.writable &&
      a.#isBare === b.#isBare &&
      sameShape(a.shape, b.shape) &&
      sameShape(a.pitches, b.pitches) &&
      sameShape(a.offset, b.offset) &&
      sameShape(a.#rootShape, b.#rootShape)
    );
  }

  get storage(): Storage {
    return this.#storage;
  }

  /** Where the first element lies in the storage. */
  get byteOffset(): number {
    return this.#byteOffset;
  }

  /** The bytes from the start of the first element to the end of the last. */
  get span(): number {
    return this.#span;
  }

  /** It stands for a typed array that was passed as it is, and so was not lent. */
  get isBare(): boolean {
    return this.#isBare;
  }

  /** A root with the same layout in other memory. */
  static movedTo({ type, shape, pitches, writable }: StridedView, storage: Storage, byteOffset: number): StridedView {
    return new StridedView(storage, { type, shape, pitches, writable, byteOffset });
  }

  /** Copies of the frozen arrays, which V8 reads slowly, for the drivers. */
  static plainLayoutOf(view: StridedView): Pick<Layout, "shape" | "pitches"> {
    view.#plain ??= { shape: [...view.shape], pitches: [...view.pitches] };
    return view.#plain;
  }

  /** The root's extents along this view's own dimensions. */
  get rootShape(): readonly number[] {
    return this.#rootShape;
  }

  get rank(): number {
    return this.shape.length;
  }

  get length(): number {
    return this.shape[0] ?? 1;
  }

  get device(): Device | undefined {
    return this.#storage.context?.device;
  }

  get pointer(): bigint | undefined {
    this.#storage.checkUsable();
    return this.addressOn(this.#storage.context);
  }

  addressOn(context: Context | undefined): bigint | undefined {
    const start = context && this.#storage.pointerOn(context);
    return start === undefined ? undefined : start + BigInt(this.#byteOffset);
  }

  pointerOn(device: Device): bigint {
    const context = Context.of(device);
    if (!context) throw new UsageError("not-a-device", `pointerOn takes a device, and got ${show(device)}.`);
    context.checkOpen();
    this.#storage.checkUsable();
    const pointer = this.addressOn(context);
    if (pointer !== undefined) return pointer;
    throw new UsageError(
      "unreachable-memory",
      `This view has no address on the ${device.backend} device. Copy it into a buffer of that device.`,
    );
  }

  hostArray(): TypedArray {
    this.#storage.checkUsable();
    this.#checkDense("hostArray", "Use queue.read(view) for a dense copy.");
    const Class = ARRAY_CLASSES[typeof this.type === "string" ? this.type : "u8"];
    if (this.size === 0) return new Class(new ArrayBuffer(0));
    const host = this.#storage.expose();
    if (!host) {
      throw new UsageError(
        "unreachable-memory",
        'The host cannot reach this memory. Allocate it with { memory: "unified" }, or use queue.read(view).',
      );
    }
    const length = typeof this.type === "string" ? this.size : this.#span;
    try {
      return new Class(host.buffer, host.byteOffset + this.#byteOffset, length);
    } catch (cause) {
      const message = `A typed array cannot hold ${length} elements here. Call hostArray on smaller sub-views.`;
      throw new UsageError("array-too-large", message, { cause });
    }
  }

  subView(offset: unknown, shape: unknown): StridedView {
    const start = checkShape(offset, "The offset of a sub-view");
    const extents = checkShape(shape, "The shape of a sub-view");
    const sameRank = start.length === this.rank && extents.length === this.rank;
    if (!sameRank || extents.some((extent, axis) => start[axis] + extent > this.shape[axis])) {
      throw new UsageError(
        "out-of-range",
        `A sub-view of shape ${show(extents)} at ${show(start)} does not fit in a view of shape ${show(this.shape)}. ` +
          "Give one entry for each dimension, with offset plus extent at most the view's extent.",
      );
    }
    return this.#with({
      byteOffset: this.#byteOffsetOf(start),
      shape: extents,
      offset: start.map((index, axis) => this.offset[axis] + index),
    });
  }

  transposed(): StridedView {
    return this.#withAxes((entries) => [...entries].reverse(), this.#byteOffset);
  }

  permute(axes: unknown): StridedView {
    const order: unknown[] = Array.isArray(axes) ? [...axes] : [];
    if (!Array.isArray(axes) || order.length !== this.rank || !this.shape.every((_, axis) => order.includes(axis))) {
      throw new UsageError(
        "out-of-range",
        `permute got ${show(axes)}. Name each axis of the view once, as in ${show([...this.shape.keys()].reverse())}.`,
      );
    }
    return this.#withAxes((entries) => order.map((axis) => entries[axis as number]), this.#byteOffset);
  }

  broadcast(shape: unknown): StridedView {
    const extents = checkShape(shape, "The shape of broadcast");
    const added = extents.length - this.rank;
    if (added < 0 || this.shape.some((extent, axis) => extent !== 1 && extent !== extents[added + axis])) {
      throw new UsageError(
        "shape-mismatch",
        `A view of shape ${show(this.shape)} does not broadcast to ${show(extents)}. Counted from the last, each of ` +
          "its extents must be the new one, or 1. Use reshape to put in dimensions of 1.",
      );
    }
    const pitches = extents.map((extent, axis) =>
      this.shape[axis - added] === extent ? this.pitches[axis - added] : 0,
    );
    return this.relaid(this.#byteOffset, extents, pitches).asReadonly();
  }

  as(type: unknown): StridedView {
    checkElementType(type, "The type of as");
    const [from, to, unit] = [sizeOf(this.type), sizeOf(type), alignmentOf(type)];
    const subject = `A view of ${typeName(this.type)} with shape ${show(this.shape)}`;
    const [shape, pitches, last] = [[...this.shape], [...this.pitches], this.rank - 1];
    if (from !== to) {
      if (last < 0 || (shape[last] * from) % to !== 0) {
        throw new UsageError(
          "shape-mismatch",
          `${subject} cannot be seen as ${typeName(type)}: its last dimension must hold a multiple of ${to} bytes. ` +
            "Use reshape or subView first.",
        );
      }
      if (shape[last] > 1 && pitches[last] !== from && this.size > 0) {
        throw new UsageError(
          "not-dense",
          `${subject} has gaps in its last dimension, so it cannot be seen as ${typeName(type)}. Copy it into a new buffer first.`,
        );
      }
      [shape[last], pitches[last]] = [(shape[last] * from) / to, to];
      checkShape(shape, "The shape that as would give");
    }
    const address = this.#storage.origin === "wrapped" ? Number(this.pointer! % BigInt(unit)) : this.#byteOffset;
    if (address % unit !== 0 || pitches.some((pitch, axis) => shape[axis] > 1 && pitch % unit !== 0)) {
      throw new UsageError(
        "bad-pitches",
        `${subject} cannot be seen as ${typeName(type)}, whose elements must start at multiples of ${unit} bytes. ` +
          "Copy it into a new buffer first.",
      );
    }
    const aligned = pitches.map((pitch) => roundUp(pitch, unit));
    return (from === to ? this : this.relaid(this.#byteOffset, shape, aligned)).#with({ type, pitches: aligned });
  }

  select(axis: number, index: number): StridedView {
    if (this.rank === 0) throw new UsageError("out-of-range", "A view of rank 0 has no axis to select from.");
    checkInteger(axis, 0, this.rank - 1, "The axis of select");
    if (!Number.isInteger(index) || index < 0 || index >= this.shape[axis]) {
      throw new UsageError(
        "out-of-range",
        `select: ${show(index)} is no index along axis ${axis} of a view of shape ${show(this.shape)}.`,
      );
    }
    const others = (entries: readonly number[]): number[] => entries.filter((_, other) => other !== axis);
    return this.#withAxes(others, this.#byteOffset + index * this.pitches[axis]);
  }

  field(name: string): StridedView {
    const { type } = this;
    if (!isStructType(type) || typeof name !== "string" || !Object.hasOwn(type.fields, name)) {
      throw new UsageError("no-such-field", `A view of ${typeName(type)} has no field ${show(name)}.`);
    }
    return this.#with({ type: type.fields[name], byteOffset: this.#byteOffset + type.offsets[name] });
  }

  reshape(shape: unknown): StridedView {
    const extents = checkShape(shape, "The shape of reshape");
    this.#checkDense("reshape", "Copy it into a new buffer first.");
    if (elementCount(extents) !== this.size) {
      throw new UsageError(
        "shape-mismatch",
        `reshape: ${show(extents)} holds ${elementCount(extents)} elements, and the view has ${this.size}.`,
      );
    }
    return this.relaid(this.#byteOffset, extents, densePitches(extents, sizeOf(this.type)));
  }

  asReadonly(): StridedView {
    return this.#with({ writable: false });
  }

  isAddressAligned(n: number): boolean {
    const bytes = checkInteger(n, 1, MAX_EXTENT, "An alignment") * sizeOf(this.type);
    this.#storage.checkUsable();
    const { context } = this.#storage;
    const address = this.addressOn(context ?? addressFinder?.deref());
    if (address !== undefined) return address % BigInt(bytes) === 0n;
    return this.#byteOffset % bytes === 0 && (context !== undefined || HOST_ALIGNMENT % bytes === 0);
  }

  isSizeAligned(n: number): boolean {
    return this.size % checkInteger(n, 1, MAX_EXTENT, "An alignment") === 0;
  }

  isFullyAligned(n: number): boolean {
    return this.isAddressAligned(n) && this.isSizeAligned(n);
  }

  /** The whole root, with this view's dimensions, type and pitches. This view lies at `offset` in it. */
  root(): StridedView {
    return this.relaid(this.#byteOffsetOf(this.offset.map((index) => -index)), this.#rootShape, this.pitches);
  }

  /** Another root on the same memory. The caller makes sure that it stays inside, and gives up the arrays. */
  relaid(byteOffset: number, shape: readonly number[], pitches: readonly number[]): StridedView {
    const { type, writable, isBare } = this;
    return new StridedView(this.#storage, { type, writable, isBare, byteOffset, shape, pitches });
  }

  #byteOffsetOf(index: readonly number[]): number {
    return index.reduce((sum, entry, axis) => sum + entry * this.pitches[axis], this.#byteOffset);
  }

  #with(changes: Partial<Layout>): StridedView {
    return new StridedView(this.#storage, {
      type: changes.type ?? this.type,
      writable: changes.writable ?? this.writable,
      byteOffset: changes.byteOffset ?? this.#byteOffset,
      shape: changes.shape ?? this.shape,
      pitches: changes.pitches ?? this.pitches,
      offset: changes.offset ?? this.offset,
      rootShape: changes.rootShape ?? this.#rootShape,
      isBare: this.#isBare,
    });
  }

  #withAxes(pick: (entries: readonly number[]) => number[], byteOffset: number): StridedView {
    const [shape, pitches, offset, rootShape] = [this.shape, this.pitches, this.offset, this.#rootShape].map(pick);
    return this.#with({ byteOffset, shape, pitches, offset, rootShape });
  }

  #checkDense(call: string, advice: string): void {
    if (isDense(this.shape, this.pitches, sizeOf(this.type))) return;
    throw new UsageError(
      "not-dense",
      `${call} needs a dense view, but this one has shape ${show(this.shape)} and pitches ${show(this.pitches)}. ${advice}`,
    );
  }
}

/** What is behind the public `DeviceBuffer`. */
export class OwningView extends StridedView {
  get gpuBuffer(): object | undefined {
    this.storage.checkUsable();
    return this.storage.exposeGpuBuffer();
  }

  dispose(): void {
    this.storage.dispose();
  }

  // Some browsers have no Symbol.dispose, and compilers then fall back on the registered symbol.
  [Symbol.dispose ?? Symbol.for("Symbol.dispose")](): void {
    this.dispose();
  }
}

export const isView = StridedView.is;

export function checkView(value: unknown, what: string): StridedView {
  if (isView(value)) return value;
  if (isTypedArray(value)) return bareView(value, checkShape(value.length, `The length of ${what}`));
  const subject = `${what[0].toUpperCase()}${what.slice(1)}`;
  throw new UsageError("not-a-view", `${subject} is ${show(value)}. Pass a view, a buffer or a typed array.`);
}

export function bareView(array: TypedArray, shape: readonly number[]): StridedView {
  const type = elementTypeOf(array, "The array");
  const layout = { type, shape, pitches: densePitches(shape, sizeOf(type)), byteOffset: array.byteOffset };
  return new StridedView(Storage.ofHost(array.buffer), { ...layout, writable: true, isBare: true });
}

/** A bare array also stands for structs or arrays whose scalars all have its type. Any other view is given back. */
export function bareAs(type: ElementType, flat: StridedView, subject: () => string): StridedView {
  if (typeof type === "string" || !flat.isBare || summaryOf(type).uniform !== flat.type) return flat;
  const { scalars } = summaryOf(type);
  if (flat.size % scalars === 0) return flat.as(type);
  throw new UsageError(
    "shape-mismatch",
    `${subject()} has ${flat.size} numbers, but each ${typeName(type)} takes ${scalars}. Pass a multiple of that.`,
  );
}

export const bytesOf = (storage: Storage, byteOffset: number, bytes: number, isBare = false): StridedView =>
  new StridedView(storage, { type: "u8", byteOffset, shape: [bytes], pitches: [1], writable: true, isBare });

export const denseView = (storage: Storage, type: ElementType, shape: readonly number[]): StridedView =>
  new StridedView(storage, { type, byteOffset: 0, shape, pitches: densePitches(shape, sizeOf(type)), writable: true });

/** The pitches that `options` name, or dense ones. */
export function checkPitches(
  type: ElementType,
  shape: readonly number[],
  options: LayoutOptions | undefined,
  call: string,
): number[] {
  const { pitches } = checkOptions(options, ["pitches"], call);
  if (pitches === undefined) return densePitches(shape, sizeOf(type));
  const steps: number[] = Array.isArray(pitches) ? [...pitches] : [pitches];
  const unit = alignmentOf(type);
  const isPitch = (step: number): boolean => Number.isSafeInteger(step) && step >= 0 && step % unit === 0;
  if (steps.length === shape.length && steps.every(isPitch)) return steps;
  throw new UsageError(
    "bad-pitches",
    `The pitches of ${call} are ${show(pitches)}. Give one for each of the ${shape.length} dimensions, in bytes: ` +
      `for ${typeName(type)}, a multiple of ${unit} that is not negative.`,
  );
}

export function viewOfArray(array: TypedArray, shape?: unknown, options?: LayoutOptions): StridedView {
  const type = elementTypeOf(array, "The array of createView");
  const storage = Storage.ofHost(array.buffer);
  const extents = checkShape(shape === undefined ? array.length : shape, "The shape of createView");
  const pitches = checkPitches(type, extents, options, "createView");
  const view = new StridedView(storage, {
    type,
    byteOffset: array.byteOffset,
    shape: extents,
    pitches,
    writable: true,
  });
  if (view.span <= array.byteLength) return view;
  throw new UsageError(
    "array-too-small",
    `A view of shape ${show(extents)} and pitches ${show(pitches)} spans ${view.span} bytes, ` +
      `but the array has only ${array.byteLength}.`,
  );
}
