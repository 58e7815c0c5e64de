// The types that views have inside a kernel.
import type { ElementType, StructType } from "../core/element-types.ts";
import type { KernelValue } from "./value-types.ts";

declare const writable: unique symbol;

type Tuple<R extends number, Items extends number[] = []> = Items["length"] extends R
  ? Items
  : Tuple<R, [...Items, number]>;

/** One number for each of `R` dimensions. */
export type Indices<R extends number> = number extends R ? readonly number[] : Readonly<Tuple<R>>;

type Lower<R extends number> = number extends R ? number : [never, 0, 1, 2, 3, 4, 5, 6, 7][R];
type Extent<R extends number> = Indices<R> | (1 extends R ? number : never);
type Frozen<V> = V extends (...values: never[]) => unknown
  ? V
  : V extends object
    ? { readonly [Name in keyof V]: Frozen<V[Name]> }
    : V;
type FieldName<T> = T extends StructType<infer Fields> ? keyof Fields & string : never;
type FieldType<T, Name> = T extends StructType<infer Fields> ? Fields[Name & keyof Fields] : never;

type Either<T extends ElementType, R extends number, Writable> = Writable extends true
  ? KernelView<T, R>
  : ReadonlyKernelView<T, R>;

interface Members<T extends ElementType, R extends number, Writable> {
  /** The element type. */
  readonly type: T;
  /** The extents, slowest dimension first. */
  readonly shape: Indices<R>;
  /** The number of elements. */
  readonly size: number;
  /** The box of this shape that starts at `offset`. */
  subView(offset: Extent<R>, shape: Extent<R>): Either<T, R, Writable>;
  /** The same elements, with the dimensions in reverse order. */
  transposed(): Either<T, R, Writable>;
  /** The view of one rank less at `index` along `axis`. */
  select(axis: number, index: number): Either<T, Lower<R>, Writable>;
  /** One field of each struct. */
  field<Name extends FieldName<T>>(name: Name): Either<FieldType<T, Name>, R, Writable>;
}

interface Writable {
  // `readonly` does not affect assignability, so only a brand can keep a read-only view from a function that writes.
  /** @hidden */
  readonly [writable]: true;
}

interface ReadonlyItems<Item> extends Iterable<Item> {
  readonly [index: number]: Item;
  /** The first extent. */
  readonly length: number;
}

interface Items<Item> extends ReadonlyItems<Item> {
  [index: number]: Item;
}

/** A read-only view of rank 0. */
export interface ReadonlyKernelCell<T extends ElementType> extends Members<T, 0, false> {
  /** The one element. */
  readonly value: Frozen<KernelValue<T>>;
}

/** A writable view of rank 0. */
export interface KernelCell<T extends ElementType> extends Members<T, 0, true>, Writable {
  /** The one element. */
  value: KernelValue<T>;
}

/** A read-only view of rank 1. */
export interface ReadonlyKernelRow<T extends ElementType>
  extends Members<T, 1, false>,
    ReadonlyItems<Frozen<KernelValue<T>>> {}

/** A writable view of rank 1. */
export interface KernelRow<T extends ElementType> extends Members<T, 1, true>, Items<KernelValue<T>>, Writable {}

/** A read-only view of rank 2 or more. */
export interface ReadonlyKernelRows<T extends ElementType, R extends number>
  extends Members<T, R, false>,
    ReadonlyItems<ReadonlyKernelView<T, Lower<R>>> {}

/** A writable view of rank 2 or more. */
export interface KernelRows<T extends ElementType, R extends number>
  extends Members<T, R, true>,
    ReadonlyItems<KernelView<T, Lower<R>>>,
    Writable {}

/** A view as a kernel sees it: nested arrays of rank `R`, or for rank 0 an object with a `value`. */
export type KernelView<T extends ElementType, R extends number = 1> = R extends 0
  ? KernelCell<T>
  : R extends 1
    ? KernelRow<T>
    : KernelRows<T, R>;

/** A {@link KernelView} that cannot be written. */
export type ReadonlyKernelView<T extends ElementType, R extends number = 1> = R extends 0
  ? ReadonlyKernelCell<T>
  : R extends 1
    ? ReadonlyKernelRow<T>
    : ReadonlyKernelRows<T, R>;
