// What this driver uses of the WebAssembly API. Its types come only with the DOM's, which the package does not assume.

import type { StridedCopy } from "../../codegen/wasm/abi.ts";

export interface LinearMemory {
  readonly buffer: ArrayBufferLike;
  grow(pages: number): number;
}

export interface Engine {
  Memory: new (limits: { initial: number; maximum: number; shared: boolean }) => LinearMemory;
  Module: new (bytes: Uint8Array) => object;
  Instance: new (module: object, imports: object) => { readonly exports: unknown };
  RuntimeError: ErrorConstructor;
  validate(bytes: Uint8Array): boolean;
}

/** It is absent where the engine may not generate code, as under `node --jitless`. */
export const engine = (globalThis as { WebAssembly?: unknown }).WebAssembly as Engine;

export interface Bulk {
  copy(to: number, from: number, bytes: number): void;
  fill(to: number, byte: number, bytes: number): void;
  /** By the bytes of an element, which are 1, 2, 4 or 8, and by the rows: 1 or `TURNED_ROWS`. */
  [name: `copy${number}x${number}`]: StridedCopy | undefined;
}

/** A page's own thread may do this for small modules only. */
export function instantiate<Exports>(
  bytes: Uint8Array,
  memory: LinearMemory,
  report = (_index: number, _count: number): void => {},
): Exports {
  return new engine.Instance(new engine.Module(bytes), { env: { memory, report } }).exports as Exports;
}
