// What a file in rows/ exports. The C file of the same name has a function for each row, under the row's name.
import type { KernelBody, KernelOptions, LaunchArguments, Queue, Signature } from "warpweft";

export type Values = Float32Array | Float64Array | Int32Array | Int8Array | Uint8Array;

export interface Row<S extends Signature = Signature> {
  readonly title: string;
  readonly sizes: readonly number[];
  /** The first parameter is the result. C takes the same parameters, and then the sizes. */
  readonly signature: S;
  /** The shape of each view, and the value of each scalar. A view starts with random values, unless an array gives them. */
  arguments(...sizes: number[]): readonly (readonly number[] | number | Values)[];
  /** The launch's `elements`, if not the shape of the result. */
  elements?(...sizes: number[]): readonly number[];
  readonly body: NoInfer<KernelBody<S>>;
  readonly options?: KernelOptions;
  /** The share of the values that may differ from C's, as a rounding decides a branch. */
  readonly outliers?: number;
  /** A call of the library, to time in place of the body, which is then only the JavaScript peer. */
  call?(queue: Queue, ...views: NoInfer<LaunchArguments<S>>): void;
  /** A run has so many launches, and the first two views swap after each. */
  readonly steps?: number;
}

/** Checks the body against the signature. */
export const row = <const S extends Signature>(parts: Row<S>): Row => parts as unknown as Row;
