// Stands in for warpweft with no compiler behind it. A kernel's function is called as it is, as one thread, on rows of
// typed arrays. So plain JavaScript does the same work as the device, whatever the user has typed.
import type { ElementType, Shape, Signature, TypedArray } from "warpweft";
import * as warpweft from "warpweft";
import type { Exports } from "./program.ts";

interface PlainKernel {
  readonly signature: Signature;
  readonly body: (...values: unknown[]) => void;
}

/** Nested arrays, whose innermost ones are windows on `flat`. */
interface PlainView {
  readonly shape: readonly number[];
  readonly size: number;
  readonly flat: TypedArray;
}

const ARRAYS = new Map<ElementType, new (length: number) => TypedArray>([
  ["i8", Int8Array],
  ["u8", Uint8Array],
  ["u8clamped", Uint8ClampedArray],
  ["i16", Int16Array],
  ["u16", Uint16Array],
  ["i32", Int32Array],
  ["u32", Uint32Array],
  ["f32", Float32Array],
  ["i64", BigInt64Array],
  ["u64", BigUint64Array],
  ["f64", Float64Array],
]);

function lack(what: string): never {
  throw new Error(`it has no ${what}`);
}

/** The proxy is only the prototype, so the members that are there cost nothing. */
function partial<Members extends object>(name: string, members: Members): Members {
  const rest = new Proxy({}, { get: (_, key) => (key === "then" ? undefined : lack(`${name}.${String(key)}`)) });
  return Object.setPrototypeOf(members, rest);
}

const extentsOf = (shape: Shape): readonly number[] => (typeof shape === "number" ? [shape] : shape);
const sizeOf = (shape: readonly number[]): number => shape.reduce((product, extent) => product * extent, 1);

function viewOf(flat: TypedArray, shape: readonly number[]): PlainView {
  if (shape.length === 0) lack("views of rank 0");
  const step = sizeOf(shape.slice(1));
  const row = (_: unknown, y: number): PlainView => viewOf(flat.subarray(y * step, (y + 1) * step), shape.slice(1));
  const rows = shape.length === 1 ? flat.subarray() : Array.from({ length: shape[0] }, row);
  return Object.assign(rows, { shape, size: flat.length, flat, dispose() {} });
}

function alloc(type: ElementType, shape: Shape): PlainView {
  const Class = ARRAYS.get(type) ?? lack(`arrays of ${typeof type === "string" ? type : "structs"}`);
  return viewOf(new Class(sizeOf(extentsOf(shape))), extentsOf(shape));
}

const acc = partial("acc", {
  f32: Math.fround,
  f64: Number,
  atomicAdd(view: number[], index: number, value: number): number {
    const old = view[index];
    view[index] = old + value;
    return old;
  },
  math: partial("acc.math", {
    clamp: (x: number, low: number, high: number): number => Math.min(Math.max(x, low), high),
    rsqrt: (x: number): number => 1 / Math.sqrt(x),
  }),
  assert() {},
  print() {},
});

export const plainQueue = partial("queue", {
  device: partial("device", {
    alloc,
    from: (array: TypedArray, shape: Shape = array.length): PlainView => viewOf(array.slice(), extentsOf(shape)),
  }),
  launch({ signature, body }: PlainKernel, _grid: unknown, ...values: unknown[]): void {
    body(acc, ...values.map((value, n) => (signature[n] === "f32" ? Math.fround(value as number) : value)));
  },
  fill(view: PlainView, value: never, extent?: Shape): void {
    if (extent !== undefined) lack("fills with an extent");
    view.flat.fill(value);
  },
  read: async (view: PlainView): Promise<TypedArray> => view.flat.slice(),
  async wait(): Promise<void> {},
});

const { view, readonlyView, constant, struct } = warpweft;

export const plainLibrary: Exports = {
  ...Object.fromEntries(Object.keys(warpweft).map((name) => [name, () => lack(name)])),
  ...{ view, readonlyView, constant, struct },
  kernel: (signature: Signature, body: PlainKernel["body"]): PlainKernel => ({ signature, body }),
  helper: (fn: unknown): unknown => fn,
};
