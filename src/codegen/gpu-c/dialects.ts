// All that differs between CUDA, HIP and OpenCL C, as data. In a spelling, `$0`, `$1` and so on are the operands.
import type { AtomicOperation, MathMode, Type } from "../../ir/nodes.ts";
import type { Operation } from "../../ir/operations.ts";
import type { DialectName } from "./abi.ts";

/** By the operation and the type that it takes, as in `"add f32"`. */
export type Spellings<Name extends string> = { readonly [Key in `${Name} ${Type}`]?: string };

export interface Dialect {
  readonly header: readonly string[];
  /** Lines that only code with `f64`, or with atomics on 64 bits, may have. */
  readonly enable?: { readonly f64: string; readonly atomic64: string };
  /** The C type of 64-bit integers, and what its literals end in. */
  readonly long: readonly [type: string, suffix: string];
  /** What the name of a math function on `f32` ends in. */
  readonly floatSuffix: string;
  options(math: MathMode): string[];

  /** `block` is absent if the launch picks its shape, and `lanes` if there is no warp operation. */
  kernel(threads: number, block: readonly number[] | undefined, lanes: number | undefined): string;
  readonly inline: string;
  /** For functions that are hardly ever called. */
  readonly cold: string;
  readonly restrict: string;
  /** The qualifiers of pointers into each kind of memory, and that of a table's definition. */
  readonly spaces: { readonly argument: string; readonly shared: string; readonly table: string };
  /** Views arrive as a buffer and an offset, shared arrays are declared one by one, and blocks are one-dimensional. */
  readonly isOpenCl: boolean;
  /** The type of `count` adjacent elements that move at once: its definition, and how to name one of them. */
  pack(name: string, element: string, count: number, bytes: number): string;
  packMember(index: number): string;
  position(of: "threadIdx" | "blockIdx" | "blockDim" | "gridDim", axis: number): string;

  /** `bitcast` gives the unsigned bits of a float, or the float of unsigned bits. */
  readonly bits: Spellings<"bitcast" | "popcount" | "clz">;
  /** Bodies of functions, mostly of `a` and `b`, that beat the portable ones where `condition` holds. */
  readonly tuned: { readonly [Name in string]?: { readonly condition: string; readonly body: string } };
  /** What `math: "fast"` may use. */
  readonly approximate: Spellings<Operation>;
  /** A product that no compiler option can fuse. */
  readonly unfused: Spellings<"mul">;

  /** On a pointer `$0` to volatile memory or plain, as `atomicQualifier` says. `cas` must be there for the unsigned types. */
  readonly atomics: Spellings<AtomicOperation>;
  /** Whether the host's memory takes only those that PCIe has. */
  readonly dropsAtomicsOnHost?: boolean;
  readonly atomicQualifier: string;
  readonly barrier: string;
  /** A barrier that counts the threads whose `$0` holds, and one that tells whether any does. */
  readonly barrierVotes?: { readonly count: string; readonly any: string };
  readonly fences: { readonly warp: string; readonly block: string; readonly device: string };
  /** Among the lanes of the mask `$0`: those whose `$1` holds, and the `u32` `$1` of lane `$2`. */
  readonly ballot: string;
  readonly shuffle: string;
  /** Shuffles of `$1` by `$2` lanes, within groups of `$3`, where the hardware works out the source lane. */
  readonly shufflesBy?: { readonly up: string; readonly down: string; readonly xor: string };
}

const lines = (...parts: string[]): string => parts.join("\n");

const CUDA_ATOMICS: Dialect["atomics"] = {
  ...Object.fromEntries(
    (["u32", "u64"] as const).flatMap((type) => [
      ...["Add", "Min", "Max", "And", "Or", "Xor"].map((name) => [
        `${name.toLowerCase()} ${type}`,
        `atomic${name}($0, $1)`,
      ]),
      [`exchange ${type}`, "atomicExch($0, $1)"],
      [`cas ${type}`, "atomicCAS($0, $1, $2)"],
      [`load ${type}`, `*(volatile ${type}*)$0`],
    ]),
  ),
  "min i32": "atomicMin($0, $1)",
  "max i32": "atomicMax($0, $1)",
  "add f32": "atomicAdd($0, $1)",
  "add f64": "atomicAdd($0, $1)",
};

const extremum = (name: string) => ({
  condition: "defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800",
  body: lines(`asm("${name}.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));`, "return a;"),
});

/** A volatile load is ordered against the host too, which only the host's memory needs. */
const relaxedLoad = (type: string, constraint: string) => ({
  condition: "defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 700",
  body: lines(
    `${type} value;`,
    `asm volatile("ld.relaxed.gpu.${type} %0, [%1];" : "=${constraint}"(value) : "l"(address) : "memory");`,
    "return value;",
  ),
});

/** One step of Newton's method takes the hardware's 2 ULP to 1. It gives NaN for 0 and infinity, which need none. */
const REFINED_RSQRT = {
  condition: "",
  body: lines(
    "const float estimate = rsqrtf(a), error = fmaf(-a * estimate, estimate, 1.0f);",
    "return error == error ? fmaf(0.5f * estimate, error, estimate) : estimate;",
  ),
};

const CUDA: Dialect = {
  header: [],
  long: ["long long", "ll"],
  floatSuffix: "f",
  // Products are fused before they are printed, in just the places where the kernel's `math` allows it.
  options: (math) => [
    "--std=c++17",
    "--fmad=false",
    ...(math === "fast" ? ["--prec-div=false", "--prec-sqrt=false"] : []),
  ],

  kernel: (threads) => `extern "C" __global__ void __launch_bounds__(${threads})`,
  inline: "static __device__ __forceinline__",
  cold: "static __device__ __noinline__",
  restrict: "__restrict__",
  spaces: { argument: "", shared: "", table: "static __device__ const " },
  isOpenCl: false,
  pack: (name, element, count, bytes) => `struct __align__(${bytes}) ${name} { ${element} at[${count}]; };`,
  packMember: (index) => `at[${index}]`,
  position: (of, axis) => `${of}.${"xyz"[axis]}`,

  bits: {
    "bitcast f32": "__float_as_uint($0)",
    "bitcast u32": "__uint_as_float($0)",
    "bitcast f64": "(u64)__double_as_longlong($0)",
    "bitcast u64": "__longlong_as_double((i64)$0)",
    "popcount u32": "(i32)__popc($0)",
    "popcount u64": "(i32)__popcll($0)",
    "clz u32": "(i32)__clz((i32)$0)",
    "clz u64": "(i32)__clzll((i64)$0)",
  },
  tuned: {
    ww_ffs_u32: { condition: "", body: "return __ffs((i32)a);" },
    ww_ffs_u64: { condition: "", body: "return __ffsll((i64)a);" },
    ww_opaque_i32: {
      condition: "defined(__CUDA_ARCH__) && !defined(WW_SPARE_PREDICATES)",
      body: lines('asm("" : "+r"(a));', "return a;"),
    },
    ww_pause: { condition: "defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 700", body: "__nanosleep(200);" },
    ww_load_u32: relaxedLoad("u32", "r"),
    ww_load_u64: relaxedLoad("u64", "l"),
    ww_rsqrt_f32: REFINED_RSQRT,
    ww_min_f32: extremum("min"),
    ww_max_f32: extremum("max"),
    ww_from_f16: {
      condition: "defined(__CUDA_ARCH__)",
      body: lines("float value;", 'asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"((u16)a));', "return value;"),
    },
    ww_to_f16_f32: {
      condition: "defined(__CUDA_ARCH__)",
      body: lines("u16 bits;", 'asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(a));', "return bits;"),
    },
  },
  approximate: {
    "rsqrt f32": "rsqrtf($0)",
    "rsqrt f64": "rsqrt($0)",
    "exp f32": "__expf($0)",
    "log f32": "__logf($0)",
    "log2 f32": "__log2f($0)",
    "sin f32": "__sinf($0)",
    "cos f32": "__cosf($0)",
  },
  unfused: { "mul f32": "__fmul_rn($0, $1)", "mul f64": "__dmul_rn($0, $1)" },

  atomics: {
    ...CUDA_ATOMICS,
    "min i64": "atomicMin($0, $1)",
    "max i64": "atomicMax($0, $1)",
    "inc u32": "atomicInc($0, $1)",
    "dec u32": "atomicDec($0, $1)",
  },
  atomicQualifier: "",
  barrier: "__syncthreads()",
  barrierVotes: { count: "__syncthreads_count($0)", any: "__syncthreads_or($0)" },
  fences: { warp: "__syncwarp($0)", block: "__threadfence_block()", device: "__threadfence()" },
  ballot: "__ballot_sync($0, $1)",
  shuffle: "__shfl_sync($0, $1, $2)",
  shufflesBy: {
    up: "__shfl_up_sync($0, $1, $2, $3)",
    down: "__shfl_down_sync($0, $1, $2, $3)",
    xor: "__shfl_xor_sync($0, $1, $2, $3)",
  },
};

const LOAD_WITHIN_AGENT = {
  condition: "",
  body: "return __hip_atomic_load(address, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);",
};

const HIP: Dialect = {
  ...CUDA,
  header: ["#pragma clang fp contract(off)"],
  options: (math) => [
    ...["-std=c++17", "-O3", "-ffp-contract=off", "-fno-strict-aliasing", "-fbracket-depth=1024"],
    ...(math === "fast" ? ["-fno-hip-fp32-correctly-rounded-divide-sqrt"] : []),
  ],
  // A real call would give the kernel a stack in memory.
  cold: CUDA.inline,
  tuned: {
    ww_load_u32: LOAD_WITHIN_AGENT,
    ww_load_u64: LOAD_WITHIN_AGENT,
    ww_pause: { condition: "", body: "__builtin_amdgcn_s_sleep(4);" },
    ww_rsqrt_f32: REFINED_RSQRT,
    ww_from_f16: { condition: "", body: "return __builtin_bit_cast(_Float16, (u16)a);" },
  },
  unfused: {},
  atomics: {
    ...CUDA_ATOMICS,
    // The plain ones are loops, as the instruction is wrong on the host's memory. That never gets these.
    "add f32": "unsafeAtomicAdd($0, $1)",
    "add f64": "unsafeAtomicAdd($0, $1)",
    "load u32": "__hip_atomic_load($0, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_SYSTEM)",
    "load u64": "__hip_atomic_load($0, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_SYSTEM)",
  },
  dropsAtomicsOnHost: true,
  fences: {
    ...CUDA.fences,
    warp: '(__builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront"), __builtin_amdgcn_wave_barrier(), __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront"))',
  },
  // A wavefront runs in step, so its lanes need not be told to wait. But more of them than the mask names may be there.
  ballot: "__ballot($1) & $0",
  shuffle: "__shfl($1, $2)",
  shufflesBy: undefined,
};

const ALL_MEMORY = "CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE";
const OPENCL_POSITIONS = {
  threadIdx: "get_local_id",
  blockIdx: "get_group_id",
  blockDim: "get_local_size",
  gridDim: "get_num_groups",
};

const OPENCL: Dialect = {
  header: ["#pragma OPENCL FP_CONTRACT OFF"],
  enable: {
    f64: "#pragma OPENCL EXTENSION cl_khr_fp64 : enable",
    atomic64: "#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable",
  },
  long: ["long", "l"],
  floatSuffix: "",
  options: () => [],

  kernel: (_, block, lanes) =>
    [
      ...(block ? [`__attribute__((reqd_work_group_size(${block.join(", ")})))`] : []),
      ...(lanes ? [`__attribute__((intel_reqd_sub_group_size(${lanes})))`] : []),
      "__kernel void",
    ].join(" "),
  inline: "static inline",
  cold: "static",
  restrict: "restrict",
  spaces: { argument: "__global ", shared: "__local ", table: "__constant " },
  isOpenCl: true,
  pack: (name, element, count) => `typedef ${element} ${name} __attribute__((ext_vector_type(${count})));`,
  packMember: (index) => `s${index.toString(16)}`,
  position: (of, axis) => `(u32)${OPENCL_POSITIONS[of]}(${axis})`,

  bits: {
    "bitcast f32": "as_uint($0)",
    "bitcast u32": "as_float($0)",
    "bitcast f64": "as_ulong($0)",
    "bitcast u64": "as_double($0)",
    "popcount u32": "(i32)popcount($0)",
    "popcount u64": "(i32)popcount($0)",
    "clz u32": "(i32)clz($0)",
    "clz u64": "(i32)clz($0)",
  },
  tuned: {},
  approximate: Object.fromEntries(
    ["rsqrt", "sqrt", "exp", "log", "log2", "sin", "cos"].map((name) => [`${name} f32`, `native_${name}($0)`]),
  ),
  unfused: {},

  atomics: {
    ...Object.fromEntries(
      ["add", "min", "max", "and", "or", "xor"].map((name) => [`${name} u32`, `atomic_${name}($0, $1)`]),
    ),
    "min i32": "atomic_min($0, $1)",
    "max i32": "atomic_max($0, $1)",
    "exchange u32": "atomic_xchg($0, $1)",
    "cas u32": "atomic_cmpxchg($0, $1, $2)",
    "load u32": "atomic_add($0, 0u)",
    "add u64": "atom_add($0, $1)",
    "exchange u64": "atom_xchg($0, $1)",
    "cas u64": "atom_cmpxchg($0, $1, $2)",
    "load u64": "atom_add($0, 0ul)",
  },
  atomicQualifier: "volatile ",
  barrier: `barrier(${ALL_MEMORY})`,
  fences: {
    // A subgroup's own barrier would need all its lanes. They run in step, and the vote keeps them so.
    warp: `(mem_fence(${ALL_MEMORY}), (void)sub_group_ballot(1))`,
    block: `mem_fence(${ALL_MEMORY})`,
    device: `atomic_work_item_fence(${ALL_MEMORY}, memory_order_acq_rel, memory_scope_device)`,
  },
  ballot: "sub_group_ballot($1).x & $0",
  shuffle: "sub_group_shuffle($1, $2)",
};

export const DIALECTS: Readonly<Record<DialectName, Dialect>> = { cuda: CUDA, hip: HIP, opencl: OPENCL };
