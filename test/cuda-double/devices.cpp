// Devices, contexts, and the functions by which tests look into the double.
#include <cstdio>
#include <cstdlib>

#include "state.h"

long setting(const char *name, long otherwise) {
  const char *value = getenv((std::string("CUDA_DOUBLE_") + name).c_str());
  return value ? atol(value) : otherwise;
}

CUresult refuse(CUresult status, const char *function, const char *why) {
  state.refusals += std::string(function) + " requires " + why + "\n";
  return status;
}

CUresult check_context(const char *function) {
  if (context_stack.empty()) return refuse(CUDA_ERROR_INVALID_CONTEXT, function, "a current context on this thread");
  if (context_stack.back()->retains == 0) return refuse(CUDA_ERROR_CONTEXT_IS_DESTROYED, function, "a live context");
  return context_stack.back()->sticky;
}

#define ON_DEVICE(device) \
  INITIALISED();          \
  REQUIRE(device >= 0 && device < (int)state.contexts.size(), CUDA_ERROR_INVALID_DEVICE)

CUresult cuInit(unsigned flags) {
  Lock lock(state.lock);
  REQUIRE(flags == 0, CUDA_ERROR_INVALID_VALUE);
  if (long status = setting("INIT_STATUS", 0)) return (CUresult)status;
  if (!state.is_initialised) state.contexts.resize(setting("DEVICES", 2));
  state.is_initialised = !state.contexts.empty();
  return state.is_initialised ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE;
}

CUresult cuDriverGetVersion(int *version) {
  *version = setting("VERSION", CUDA_VERSION);
  return CUDA_SUCCESS;
}

CUresult cuGetErrorName(CUresult status, const char **name) {
#define NAME(status) {status, #status}
  static const auto &names = *new std::map<CUresult, const char *>{
      NAME(CUDA_ERROR_INVALID_VALUE),      NAME(CUDA_ERROR_OUT_OF_MEMORY),     NAME(CUDA_ERROR_NO_DEVICE),
      NAME(CUDA_ERROR_INVALID_CONTEXT),    NAME(CUDA_ERROR_INVALID_HANDLE),    NAME(CUDA_ERROR_ILLEGAL_ADDRESS),
      NAME(CUDA_ERROR_MISALIGNED_ADDRESS), NAME(CUDA_ERROR_NO_BINARY_FOR_GPU), NAME(CUDA_ERROR_ILLEGAL_INSTRUCTION),
      NAME(CUDA_ERROR_SYSTEM_DRIVER_MISMATCH)};
  *name = names.count(status) ? names.at(status) : nullptr;
  return *name ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuDeviceGetCount(int *count) {
  INITIALISED();
  *count = state.contexts.size();
  return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal) {
  ON_DEVICE(ordinal);
  *device = ordinal;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char *name, int length, CUdevice device) {
  ON_DEVICE(device);
  snprintf(name, length, "Test double %d", device);
  return CUDA_SUCCESS;
}

CUresult cuDeviceTotalMem(size_t *bytes, CUdevice device) {
  ON_DEVICE(device);
  *bytes = device_bytes();
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device) {
  ON_DEVICE(device);
  const std::map<CUdevice_attribute, int> values = {
      {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 1024},
      {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK, 48 * 1024},
      {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, MOST_SHARED_BYTES},
      {CU_DEVICE_ATTRIBUTE_WARP_SIZE, 32},
      {CU_DEVICE_ATTRIBUTE_MAX_PITCH, LARGEST_PITCH},
      {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 1},
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, capability() / 10},
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, capability() % 10},
      {CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS, setting("CONCURRENT_MANAGED", 1)},
  };
  REQUIRE(values.count(attribute), CUDA_ERROR_INVALID_VALUE);
  *value = values.at(attribute);
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
  ON_DEVICE(device);
  *context = &state.contexts[device];
  (*context)->retains++;
  return CUDA_SUCCESS;
}

// Another library may hold the context too, so whatever its last user leaves behind would have been a leak.
CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
  ON_DEVICE(device);
  CUcontext context = &state.contexts[device];
  REQUIRE(context->retains > 0, CUDA_ERROR_INVALID_CONTEXT);
  if (--context->retains > 0 || context->sticky) return CUDA_SUCCESS;
  REQUIRE(context->streams.empty() && context->events.empty() && context->modules.empty(), CUDA_SUCCESS);
  for (auto &[address, allocation] : state.allocations) REQUIRE(allocation.context != context, CUDA_SUCCESS);
  return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent(CUcontext context) {
  INITIALISED();
  bool is_known = false;
  for (CUctx_st &one : state.contexts) is_known |= &one == context;
  REQUIRE(is_known, CUDA_ERROR_INVALID_CONTEXT);
  context_stack.push_back(context);
  return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext *context) {
  INITIALISED();
  REQUIRE(!context_stack.empty(), CUDA_ERROR_INVALID_CONTEXT);
  if (context) *context = context_stack.back();
  context_stack.pop_back();
  return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext context) {
  if (!context_stack.empty()) context_stack.pop_back();
  return context ? cuCtxPushCurrent(context) : CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext *context) {
  *context = context_stack.empty() ? nullptr : context_stack.back();
  return CUDA_SUCCESS;
}

// The calls that were refused since this was last asked, one a line.
extern "C" const char *doubleTakeRefusals() {
  static std::string &taken = *new std::string;
  Lock lock(state.lock);
  taken = std::move(state.refusals);
  state.refusals.clear();
  return taken.c_str();
}

// How often a function that needs a context has been called, by its symbol.
extern "C" long doubleCount(const char *symbol) {
  Lock lock(state.lock);
  return state.counts[symbol];
}

extern "C" int doubleRetains(int device) {
  Lock lock(state.lock);
  return state.contexts[device].retains;
}

extern "C" void doubleLose(int device) {
  Lock lock(state.lock);
  state.contexts[device].sticky = CUDA_ERROR_ILLEGAL_ADDRESS;
}
