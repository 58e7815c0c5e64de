/** How the `cuda`, `hip` and `opencl` drivers call generated code. ../gpu/records.ts lays out the reports. */
import type { Dim3, Type } from "../../ir/nodes.ts";
import type { Report } from "../../ir/reports.ts";

export type DialectName = "cuda" | "hip" | "opencl";

export interface GpuMachine {
  readonly dialect: DialectName;
  /** The lanes of a hardware warp, wavefront or subgroup; 1 where those are not used. No kernel's warp is larger. */
  readonly lanes: number;
  /** The device's own `f32` quotients and roots are not correctly rounded, but those that it works out in `f64` are. */
  readonly dividesInF64?: boolean;
  /** The compiler cannot be trusted with barriers in branches: see one-barrier.ts. */
  readonly needsOneBarrier?: boolean;
  /** The compiler can crash on a loop that it is free to unroll, and regroups the sums of one that it vectorises. */
  readonly needsRolledLoops?: boolean;
}

/** The blocks of one hardware launch. With 1024 threads each, `x` stays under HIP's limit of 2^32 threads. */
export const MOST_BLOCKS: Dim3 = [2 ** 22 - 1, 65535, 65535];

/** The threads of a block along `z` on NVIDIA's hardware. */
export const MOST_THREADS_ALONG_Z = 64;

/** One argument of the entry point, in C's layout. Only those that the code reads are there. */
export type Parameter =
  /** A `bool` is passed as an `i32`. */
  | { readonly of: "scalar"; readonly type: Type; readonly index: number }
  /** The address of the view's first element. In OpenCL it is the view's buffer, and an `offset` comes with it. */
  | { readonly of: "view"; readonly type: "pointer"; readonly view: number }
  | { readonly of: "offset"; readonly type: "i64"; readonly view: number }
  | { readonly of: "extent"; readonly type: "i32"; readonly view: number; readonly axis: number }
  /** It counts steps of `unit` bytes. */
  | {
      readonly of: "pitch";
      readonly type: "i32" | "i64";
      readonly view: number;
      readonly axis: number;
      readonly unit: number;
    }
  /** Of a grid that `takesSlices`: its whole size, and the first block of this slice. */
  | { readonly of: "gridDim" | "firstBlock"; readonly type: "i32"; readonly axis: number }
  /** Any number but 0. Reports carry it, so that many kernels can share the two buffers. */
  | { readonly of: "kernelId"; readonly type: "u32" }
  /** The launch's own record, and the log. In OpenCL the first is a buffer, and a `faultOffset` in words comes with it. */
  | { readonly of: "fault" | "log"; readonly type: "pointer" }
  /** Room for the local arrays of one slice. */
  | { readonly of: "locals"; readonly type: "pointer" }
  | { readonly of: "faultOffset"; readonly type: "u32" };

export interface GpuKernel {
  /** A whole translation unit, which includes no header. */
  readonly source: string;
  /** The name of its one kernel, which is not mangled. */
  readonly entry: string;
  /** What the dialect's compiler needs, besides the architecture or the version of the language. */
  readonly options: readonly string[];
  readonly parameters: readonly Parameter[];
  /** The block to launch, unless the facts say `covers`: then any shape with as many threads, or fewer, will do. */
  readonly blockDim: Dim3;
  /** How many adjacent elements each thread takes where the facts say `covers`. */
  readonly elementsPerThread: number;
  /** To be asked for at the launch in CUDA and HIP. Always 0 in OpenCL, where the source declares it. */
  readonly dynamicSharedBytes: number;
  /** Whether its grid may run as several launches. */
  readonly takesSlices: boolean;
  /** What each block of a launch takes of the `locals` parameter. 0 if there is none. */
  readonly localBytes: number;
  /** The room that a launch needs for the record of a fault. 0 if it has no `fault` parameter. */
  readonly faultBytes: number;
  /** Whether it has a `log` parameter. */
  readonly prints: boolean;
  readonly hasBarrier: boolean;
  readonly reports: readonly Report[];
}

/** Shared memory that OpenCL code takes for itself, to vote at barriers. */
export const RESERVED_SHARED_BYTES = 16;
