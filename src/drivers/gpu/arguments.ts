// The bytes that a generated kernel takes as its arguments.
import type { GpuKernel, Parameter } from "../../codegen/gpu-c/abi.ts";
import { roundUp } from "../../core/element-types.ts";
import { elementCount } from "../../core/shapes.ts";
import type { Scalar } from "../../ir/nodes.ts";
import type { Launch, LaunchView, Memory } from "../../runtime/driver.ts";
import { type Grid, largestSlice, slicesOf, wholeGrid } from "./grids.ts";

export interface ArgumentLayout {
  readonly offsets: readonly number[];
  readonly sizes: readonly number[];
  /** Up to the end of the last argument. */
  readonly bytes: number;
}

export interface Bindings<M extends Memory> {
  readonly kernelId: number;
  /** These matter only if the kernel has such parameters. */
  readonly fault: bigint;
  readonly faultOffset: number;
  readonly log: bigint;
  /** The most threads that the device gives this kernel's blocks. It matters only where the launch leaves them open. */
  readonly mostThreads?: number;
  /** For a kernel with a `locals` parameter: how much a slice may take, and the address of so many bytes. */
  readonly locals?: { readonly mostBytes: number; allocate(bytes: number): bigint };
  /** The address of the view's first element; in OpenCL, the handle of its buffer. */
  pointerOf(view: LaunchView<M>): bigint;
}

/** One hardware launch. */
export interface Dispatch extends Grid {
  readonly arguments: Uint8Array;
}

const WIDE_TYPES: ReadonlySet<Parameter["type"]> = new Set(["pointer", "i64", "u64", "f64"]);

export function layOutArguments({ parameters }: GpuKernel): ArgumentLayout {
  const sizes = parameters.map(({ type }) => (WIDE_TYPES.has(type) ? 8 : 4));
  let bytes = 0;
  const offsets = sizes.map((size) => {
    bytes = roundUp(bytes, size) + size;
    return bytes - size;
  });
  return { offsets, sizes, bytes };
}

function write(bytes: DataView, at: number, type: Parameter["type"], value: Scalar): void {
  if (type === "f32") bytes.setFloat32(at, Number(value), true);
  else if (type === "f64") bytes.setFloat64(at, Number(value), true);
  else if (WIDE_TYPES.has(type)) bytes.setBigUint64(at, BigInt(value), true);
  else bytes.setInt32(at, Number(value), true);
}

/** What the hardware must run for a launch, in order. */
export function dispatchesOf<M extends Memory>(
  { kernel, layout }: { readonly kernel: GpuKernel; readonly layout: ArgumentLayout },
  launch: Launch<M>,
  bindings: Bindings<M>,
): Dispatch[] {
  const whole = wholeGrid(kernel, launch, bindings.mostThreads);
  const buffer = kernel.localBytes > 0 ? bindings.locals : undefined;
  const most = buffer && largestSlice(whole, buffer.mostBytes / kernel.localBytes);
  const locals = most ? buffer.allocate(elementCount(most) * kernel.localBytes) : 0n;
  const { scalars, views } = launch;
  return slicesOf(whole, kernel.takesSlices ? most : whole.blocks).map(({ blocks, threads, firstBlock }) => {
    function valueFor(parameter: Parameter): Scalar {
      switch (parameter.of) {
        case "scalar":
          return scalars[parameter.index];
        case "view":
          return bindings.pointerOf(views[parameter.view]);
        case "offset":
          return views[parameter.view].byteOffset;
        case "extent":
          return views[parameter.view].shape[parameter.axis];
        case "pitch":
          // Along an extent of 1, the pitch may be anything.
          return Math.trunc(views[parameter.view].pitches[parameter.axis] / parameter.unit);
        case "gridDim":
          return whole.blocks[parameter.axis];
        case "firstBlock":
          return firstBlock[parameter.axis];
        case "locals":
          return locals;
        default:
          return bindings[parameter.of];
      }
    }
    // Buffer's pool is far quicker than an ArrayBuffer for each launch.
    const packed = Buffer.allocUnsafe(layout.bytes).fill(0);
    const bytes = new DataView(packed.buffer, packed.byteOffset, layout.bytes);
    for (const [n, parameter] of kernel.parameters.entries()) {
      write(bytes, layout.offsets[n], parameter.type, valueFor(parameter));
    }
    return { blocks, threads, arguments: packed };
  });
}
