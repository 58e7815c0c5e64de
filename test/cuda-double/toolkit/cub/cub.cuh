// CUB's three algorithms of the benchmark, by the standard library. Without scratch, each only says how much it needs.
#pragma once
#include <cuda_runtime.h>

#define ALGORITHM(Group, name, work)                                                                              \
  struct Group {                                                                                                  \
    template <typename T> static cudaError_t name(void *scratch, size_t &bytes, const T *in, T *out, int count) { \
      if (scratch) work;                                                                                          \
      bytes = 1;                                                                                                  \
      return cudaSuccess;                                                                                         \
    }                                                                                                             \
  };

namespace cub {
ALGORITHM(DeviceReduce, Sum, *out = std::accumulate(in, in + count, 0.0))
ALGORITHM(DeviceScan, InclusiveSum, std::partial_sum(in, in + count, out))
ALGORITHM(DeviceRadixSort, SortKeys, std::partial_sort_copy(in, in + count, out, out + count))
}  // namespace cub
