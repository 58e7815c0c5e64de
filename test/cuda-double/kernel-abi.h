// What a compiled kernel and the double know of each other. It includes nothing, so that kernels compile quickly.
#pragma once

struct Triple {
  unsigned x, y, z;
};

enum class Collective { Barrier, BarrierCount, BarrierAll, BarrierAny, SyncWarp, Ballot, All, Any, Shuffle };

struct Machine {
  Triple thread_index, block_index, block_size, grid_size;
  // Returns once all the threads that must meet have. `mask` is a warp's, and `detail` a source lane or a line.
  unsigned (*meet)(Collective, unsigned mask, unsigned value, int detail);
  // Does not return.
  void (*misaligned)();
};

constexpr unsigned MOST_SHARED_BYTES = 99 * 1024;
constexpr unsigned SHARED_GUARD_BYTES = 256;

struct KernelDescription {
  Machine **machine;
  unsigned char *shared;
  unsigned most_threads;
  unsigned parameter_count;
  const unsigned *parameter_sizes;
  void (*invoke)(void **parameters);
};
