// As much of CUDA's runtime as the benchmark's peers use. Everything runs at once, on the calling thread.
#pragma once
#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <cstring>
#include <numeric>

#include "../device-side.h"

using cudaError_t = int;
using cudaEvent_t = std::chrono::steady_clock::time_point;
enum { cudaSuccess, cudaMemcpyDefault };

struct dim3 : Triple {
  dim3(unsigned x, unsigned y = 1) : Triple{x, y, 1} {}
};

extern "C" cudaError_t run_grid(const KernelDescription &, Triple, Triple, unsigned, void **);
static cudaError_t last_error;

template <auto Kernel, typename... Values> static void launch_on_double(dim3 blocks, dim3 threads, Values... values) {
  static_assert(sizeof(decltype(Kernel(values...)) *), "the arguments suit the kernel");
  void *parameters[] = {&values...};
  if (cudaError_t status = run_grid(DoubleEntry<Kernel>::describe(1024), blocks, threads, 0, parameters)) last_error = status;
}

inline cudaError_t cudaGetLastError() { return last_error; }
inline const char *cudaGetErrorString(cudaError_t) { return "the double refused a kernel"; }
inline cudaError_t cudaSetDevice(int) { return cudaSuccess; }
inline cudaError_t cudaMalloc(void **place, size_t bytes) { return !(*place = malloc(bytes)); }
inline void cudaFree(void *memory) { free(memory); }
inline void cudaMemcpyAsync(void *target, const void *source, size_t bytes, int) { memcpy(target, source, bytes); }
inline void cudaDeviceSynchronize() {}
inline void cudaEventCreate(cudaEvent_t *) {}
inline void cudaEventRecord(cudaEvent_t &event) { event = std::chrono::steady_clock::now(); }
inline void cudaEventSynchronize(cudaEvent_t) {}
inline void cudaEventDestroy(cudaEvent_t) {}
inline void cudaEventElapsedTime(float *milliseconds, cudaEvent_t start, cudaEvent_t end) {
  *milliseconds = std::chrono::duration<float, std::milli>(end - start).count();
}
