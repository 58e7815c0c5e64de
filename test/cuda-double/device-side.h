// CUDA's built-ins for a host compiler, with the overloads that CUDA has and no others.
#pragma once
#include "kernel-abi.h"

static Machine *double_machine;
alignas(16) unsigned char ww_shared[MOST_SHARED_BYTES + SHARED_GUARD_BYTES];

#define __global__
#define __device__
#define __host__
#define __constant__
#define __shared__ static
#define __forceinline__ inline
#define __noinline__ __attribute__((noinline))
#define __launch_bounds__(...)
#define __align__(n) __attribute__((aligned(n)))
#define threadIdx (double_machine->thread_index)
#define blockIdx (double_machine->block_index)
#define blockDim (double_machine->block_size)
#define gridDim (double_machine->grid_size)

// A GPU traps where the host would forgive. The compiler's alignment check calls this.
extern "C" void __ubsan_handle_type_mismatch_v1_abort(void *, void *) { double_machine->misaligned(); }

#define __syncthreads() ((void)double_machine->meet(Collective::Barrier, 0, 0, __LINE__))
#define __syncthreads_count(p) ((int)double_machine->meet(Collective::BarrierCount, 0, (int)(p) != 0, __LINE__))
#define __syncthreads_and(p) ((int)double_machine->meet(Collective::BarrierAll, 0, (int)(p) != 0, __LINE__))
#define __syncthreads_or(p) ((int)double_machine->meet(Collective::BarrierAny, 0, (int)(p) != 0, __LINE__))
inline void __syncwarp(unsigned mask = ~0u) { double_machine->meet(Collective::SyncWarp, mask, 0, 0); }
inline unsigned __ballot_sync(unsigned mask, int p) { return double_machine->meet(Collective::Ballot, mask, !!p, 0); }
inline int __all_sync(unsigned mask, int p) { return double_machine->meet(Collective::All, mask, !!p, 0); }
inline int __any_sync(unsigned mask, int p) { return double_machine->meet(Collective::Any, mask, !!p, 0); }
inline unsigned __shfl_sync(unsigned mask, unsigned value, int lane) {
  return double_machine->meet(Collective::Shuffle, mask, value, lane & 31);
}
inline int lane_in_warp() { return (threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z)) % 32; }
inline unsigned __shfl_up_sync(unsigned mask, unsigned value, unsigned delta, int width) {
  int lane = lane_in_warp(), source = lane - (delta & 31);
  return __shfl_sync(mask, value, source >= (lane & -width) ? source : lane);
}
inline unsigned __shfl_down_sync(unsigned mask, unsigned value, unsigned delta, int width) {
  int lane = lane_in_warp(), source = lane + (delta & 31);
  return __shfl_sync(mask, value, source <= (lane | (width - 1)) ? source : lane);
}
inline unsigned __shfl_xor_sync(unsigned mask, unsigned value, int bits, int width) {
  int lane = lane_in_warp(), source = lane ^ (bits & 31);
  return __shfl_sync(mask, value, source <= (lane | (width - 1)) ? source : lane);
}

// One thread runs at a time, so these need no locks and fences need do nothing.
inline void __threadfence() {}
inline void __threadfence_block() {}
#define ATOMIC(name, T, result)            \
  inline T name(T *place, T value) {       \
    T old = *place;                        \
    *place = (result);                     \
    return old;                            \
  }                                        \
  inline T name##_block(T *place, T value) { return name(place, value); }
#define INTEGER_ATOMICS(T, Unsigned)                        \
  ATOMIC(atomicAdd, T, (T)((Unsigned)old + (Unsigned)value)) \
  ATOMIC(atomicExch, T, value)                              \
  inline T atomicCAS(T *place, T expected, T value) {       \
    T old = *place;                                         \
    if (old == expected) *place = value;                    \
    return old;                                             \
  }
#define ORDERED_ATOMICS(T)                        \
  ATOMIC(atomicMin, T, old < value ? old : value) \
  ATOMIC(atomicMax, T, old > value ? old : value) \
  ATOMIC(atomicAnd, T, old &value)                \
  ATOMIC(atomicOr, T, old | value)                \
  ATOMIC(atomicXor, T, old ^ value)               \
  inline T min(T a, T b) { return a < b ? a : b; } \
  inline T max(T a, T b) { return a > b ? a : b; }
INTEGER_ATOMICS(int, unsigned)
INTEGER_ATOMICS(unsigned, unsigned)
INTEGER_ATOMICS(unsigned long long, unsigned long long)
ORDERED_ATOMICS(int)
ORDERED_ATOMICS(unsigned)
ORDERED_ATOMICS(long long)
ORDERED_ATOMICS(unsigned long long)
ATOMIC(atomicAdd, float, old + value)
ATOMIC(atomicAdd, double, old + value)
ATOMIC(atomicExch, float, value)
ATOMIC(atomicInc, unsigned, old >= value ? 0 : old + 1)
ATOMIC(atomicDec, unsigned, old == 0 || old > value ? value : old - 1)

inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
inline int __clz(int x) { return x ? __builtin_clz(x) : 32; }
inline int __clzll(long long x) { return x ? __builtin_clzll(x) : 64; }
inline int __ffs(int x) { return __builtin_ffs(x); }
inline int __ffsll(long long x) { return __builtin_ffsll(x); }
inline unsigned __umulhi(unsigned a, unsigned b) { return (unsigned long long)a * b >> 32; }
inline unsigned __float_as_uint(float x) { return __builtin_bit_cast(unsigned, x); }
inline float __uint_as_float(unsigned x) { return __builtin_bit_cast(float, x); }
inline long long __double_as_longlong(double x) { return __builtin_bit_cast(long long, x); }
inline double __longlong_as_double(long long x) { return __builtin_bit_cast(double, x); }
inline float __fmul_rn(float a, float b) { return a * b; }
inline double __dmul_rn(double a, double b) { return a * b; }

#define UNARY(name) double name(double) noexcept; float name##f(float) noexcept;
#define BINARY(name) double name(double, double) noexcept; float name##f(float, float) noexcept;
extern "C" {
UNARY(sqrt) UNARY(cbrt) UNARY(fabs) UNARY(floor) UNARY(ceil) UNARY(trunc) UNARY(rint) UNARY(round) UNARY(erf)
UNARY(exp) UNARY(exp2) UNARY(expm1) UNARY(log) UNARY(log2) UNARY(log10) UNARY(log1p)
UNARY(sin) UNARY(cos) UNARY(tan) UNARY(asin) UNARY(acos) UNARY(atan)
UNARY(sinh) UNARY(cosh) UNARY(tanh) UNARY(asinh) UNARY(acosh) UNARY(atanh)
BINARY(pow) BINARY(atan2) BINARY(hypot) BINARY(fmod) BINARY(remainder) BINARY(copysign) BINARY(fmin) BINARY(fmax)
double fma(double, double, double) noexcept;
float fmaf(float, float, float) noexcept;
}
// As on a GPU, it is up to 2 ULP off, but not at a power of two.
inline float rsqrtf(float x) {
  unsigned bits = __float_as_uint((float)(1 / sqrt(x)));
  return __uint_as_float(bits << 9 && x > 0 ? bits + __float_as_uint(x) % 3 - 1 : bits);
}
inline double rsqrt(double x) { return 1 / sqrt(x); }
#define __expf expf
#define __logf logf
#define __log2f log2f
#define __sinf sinf
#define __cosf cosf
#undef ATOMIC
#undef INTEGER_ATOMICS
#undef ORDERED_ATOMICS
#undef UNARY
#undef BINARY

template <unsigned long... I> struct DoubleIndices {};
template <unsigned long N, unsigned long... I> struct DoubleCount : DoubleCount<N - 1, N - 1, I...> {};
template <unsigned long... I> struct DoubleCount<0, I...> : DoubleIndices<I...> {};

template <auto Kernel> struct DoubleEntry;
template <typename... P, void (*Kernel)(P...)> struct DoubleEntry<Kernel> {
  static constexpr unsigned sizes[] = {sizeof(P)..., 0};
  template <unsigned long... I> static void call(void **parameters, DoubleIndices<I...>) {
    Kernel(*(P *)parameters[I]...);
  }
  static void invoke(void **parameters) { call(parameters, DoubleCount<sizeof...(P)>()); }
  static constexpr KernelDescription describe(unsigned most_threads) {
    return {&double_machine, ww_shared, most_threads, sizeof...(P), sizes, invoke};
  }
};
