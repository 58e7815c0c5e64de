// A stand-in for NVIDIA's driver that runs kernels on the host. It takes every liberty that the real one may take,
// and refuses what that one refuses. One lock guards all state; only kernels and copies run without it.
#pragma once
#include <cuda.h>

#include <condition_variable>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "kernel-abi.h"

struct Allocation {
  enum Kind { Device, Pinned, Managed } kind;
  size_t bytes;
  CUcontext context;
};

struct CUctx_st {
  int retains = 0;
  // Once set, every call in this context gives it.
  CUresult sticky = CUDA_SUCCESS;
  size_t used_bytes = 0;
  std::set<CUstream> streams;
  std::set<CUevent> events;
  std::set<CUmodule> modules;
};

struct CUstream_st {
  CUcontext context;
  std::deque<std::function<CUresult()>> commands;
  // Counts of commands. A stream dawdles until somebody needs its work, which brings out missing dependencies.
  uint64_t issued = 0, needed = 0, ended = 0;
  bool is_destroyed = false;
  std::condition_variable has_work;
};

struct Recording {
  CUstream stream;
  uint64_t position;
  int queries = 0;
  bool has_ended = false;
  double milliseconds = 0;
};

struct CUevent_st {
  bool has_timing;
  std::shared_ptr<Recording> last;
};

struct CUfunc_st {
  const KernelDescription *description;
  unsigned most_dynamic_shared_bytes = 48 * 1024;
};

struct CUmod_st {
  void *library;
  std::map<std::string, CUfunc_st> functions;
};

struct ImageHeader {
  char magic[8];
  int architecture;
  bool is_ptx;
  size_t library_bytes;
};
constexpr char IMAGE_MAGIC[8] = "double";

struct State {
  std::mutex lock;
  std::condition_variable progress;
  bool is_initialised = false;
  std::deque<CUctx_st> contexts;
  std::map<CUdeviceptr, Allocation> allocations;
  std::map<std::string, long> counts;
  std::string refusals;
};
// Never destroyed, as streams may still run while the process exits.
inline State &state = *new State;
inline thread_local std::vector<CUcontext> context_stack;

using Lock = std::unique_lock<std::mutex>;

constexpr size_t LARGEST_PITCH = 2147483647;

// The environment variable CUDA_DOUBLE_`name`.
long setting(const char *name, long otherwise);
inline size_t device_bytes() { return setting("MEMORY", 2L << 30); }
inline int capability() { return setting("CAPABILITY", 86); }

// For a mistake of the caller's. It is remembered, since a caller may drop the status.
CUresult refuse(CUresult status, const char *function, const char *why);
CUresult check_context(const char *function);
void enqueue(Lock &lock, CUstream stream, std::function<CUresult()> command);
void finish(Lock &lock, CUstream stream);
void finish_all(Lock &lock, CUcontext context);
extern "C" CUresult run_grid(const KernelDescription &kernel, Triple blocks, Triple threads, unsigned shared, void **parameters);

#define REQUIRE(holds, status) \
  if (!(holds)) return refuse(status, __func__, #holds)
#define INITIALISED()    \
  Lock lock(state.lock); \
  REQUIRE(state.is_initialised, CUDA_ERROR_NOT_INITIALIZED)
#define IN_CONTEXT()                                             \
  INITIALISED();                                                 \
  if (CUresult status = check_context(__func__)) return status; \
  state.counts[__func__]++;                                      \
  [[maybe_unused]] CUcontext context = context_stack.back()
// The default stream is refused too: it would order itself against other libraries' work.
#define ON_STREAM(stream) \
  IN_CONTEXT();           \
  REQUIRE(context->streams.count(stream), CUDA_ERROR_INVALID_HANDLE)
