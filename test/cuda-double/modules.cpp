// Modules and launches. An image is a header and a shared library for the host.
#include <dlfcn.h>
#include <unistd.h>

#include <cstring>
#include <filesystem>

#include "state.h"

CUresult cuModuleLoadData(CUmodule *module, const void *image) {
  IN_CONTEXT();
  const ImageHeader *header = (const ImageHeader *)image;
  REQUIRE(memcmp(header->magic, IMAGE_MAGIC, sizeof IMAGE_MAGIC) == 0, CUDA_ERROR_INVALID_IMAGE);
  REQUIRE(header->architecture <= capability(), CUDA_ERROR_NO_BINARY_FOR_GPU);
  REQUIRE(header->is_ptx || header->architecture / 10 == capability() / 10, CUDA_ERROR_NO_BINARY_FOR_GPU);
  finish_all(lock, context);
  // The count keeps the loader from taking it for a library that it knows.
  std::string name = "cuda-double-" + std::to_string(state.counts["images"]++) + "-XXXXXX";
  std::string path = std::filesystem::temp_directory_path() / name;
  int file = mkstemp(path.data());
  bool is_written = write(file, header + 1, header->library_bytes) == (ssize_t)header->library_bytes;
  close(file);
  void *library = is_written ? dlopen(path.c_str(), RTLD_NOW) : nullptr;
  unlink(path.c_str());
  if (!library) return refuse(CUDA_ERROR_INVALID_IMAGE, __func__, is_written ? dlerror() : "a temporary file");
  *module = new CUmod_st{library, {}};
  context->modules.insert(*module);
  return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
  IN_CONTEXT();
  REQUIRE(context->modules.count(module), CUDA_ERROR_INVALID_HANDLE);
  void *description = dlsym(module->library, (std::string("described_") + name).c_str());
  REQUIRE(description, CUDA_ERROR_NOT_FOUND);
  *function = &module->functions.try_emplace(name, CUfunc_st{(const KernelDescription *)description}).first->second;
  return CUDA_SUCCESS;
}

CUresult cuModuleUnload(CUmodule module) {
  IN_CONTEXT();
  REQUIRE(context->modules.erase(module), CUDA_ERROR_INVALID_HANDLE);
  finish_all(lock, context);
  dlclose(module->library);
  delete module;
  return CUDA_SUCCESS;
}

static bool is_loaded(CUcontext context, CUfunction function) {
  for (CUmodule module : context->modules) {
    for (auto &[name, one] : module->functions) {
      if (&one == function) return true;
    }
  }
  return false;
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value) {
  IN_CONTEXT();
  REQUIRE(is_loaded(context, function), CUDA_ERROR_INVALID_HANDLE);
  REQUIRE(attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, CUDA_ERROR_INVALID_VALUE);
  REQUIRE((unsigned)value <= MOST_SHARED_BYTES, CUDA_ERROR_INVALID_VALUE);
  function->most_dynamic_shared_bytes = value;
  return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction function, unsigned blocks_x, unsigned blocks_y, unsigned blocks_z, unsigned x,
                        unsigned y, unsigned z, unsigned shared_bytes, CUstream stream, void **parameters, void **extra) {
  ON_STREAM(stream);
  REQUIRE(is_loaded(context, function), CUDA_ERROR_INVALID_HANDLE);
  const KernelDescription *kernel = function->description;
  REQUIRE(blocks_x - 1 < 0x7fffffff && blocks_y - 1 < 65535 && blocks_z - 1 < 65535, CUDA_ERROR_INVALID_VALUE);
  REQUIRE(x - 1 < 1024 && y - 1 < 1024 && z - 1 < 64 && x * y * z <= kernel->most_threads, CUDA_ERROR_INVALID_VALUE);
  REQUIRE(shared_bytes <= function->most_dynamic_shared_bytes, CUDA_ERROR_INVALID_VALUE);
  REQUIRE(!extra && (parameters || kernel->parameter_count == 0), CUDA_ERROR_INVALID_VALUE);
  std::vector<std::vector<char>> values;
  for (unsigned n = 0; n < kernel->parameter_count; n++) {
    values.emplace_back((char *)parameters[n], (char *)parameters[n] + kernel->parameter_sizes[n]);
  }
  enqueue(lock, stream, [=]() mutable {
    std::vector<void *> addresses;
    for (auto &value : values) addresses.push_back(value.data());
    return run_grid(*kernel, {blocks_x, blocks_y, blocks_z}, {x, y, z}, shared_bytes, addresses.data());
  });
  return CUDA_SUCCESS;
}
