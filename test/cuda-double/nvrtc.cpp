// NVRTC's interface over the host's C++ compiler.
#include <nvrtc.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "state.h"

struct _nvrtcProgram {
  std::string source, log, image;
  bool is_ptx = false;
};

static std::vector<int> architectures() {
  if (setting("NVRTC_MAJOR", 13) == 12) return {50, 60, 61, 70, 75, 80, 86, 89, 90};
  return {75, 80, 86, 89, 90, 100, 120};
}

static std::string contents_of(const std::filesystem::path &path) {
  std::stringstream contents;
  contents << std::ifstream(path, std::ios::binary).rdbuf();
  return contents.str();
}

// Adds a description of each kernel, and lets dynamic shared memory be the array that the header defines.
static std::string for_the_host(std::string source) {
  const std::string head = "__global__ void __launch_bounds__(", dynamic = "extern __shared__";
  std::string descriptions;
  for (size_t at = 0; (at = source.find(head, at)) != std::string::npos;) {
    at += head.size();
    size_t start = source.find(") ", at) + 2;
    std::string name = source.substr(start, source.find('(', start) - start);
    descriptions += "\nextern \"C\" const KernelDescription described_" + name + " = DoubleEntry<" + name +
                    ">::describe(" + std::to_string(atoi(&source[at])) + ");";
  }
  for (size_t at; (at = source.find(dynamic)) != std::string::npos;) source.replace(at, dynamic.size(), "extern");
  return source + descriptions + "\n";
}

static bool build(nvrtcProgram program, ImageHeader header) {
  std::string name = std::filesystem::temp_directory_path() / "cuda-double-XXXXXX";
  const std::filesystem::path folder = mkdtemp(name.data());
  std::ofstream(folder / "kernel.cpp") << for_the_host(program->source);
  // Node's own standard streams are closed in a child, so all three are opened anew.
  std::string command = "cd '" + folder.string() + "' && " KERNEL_COMMAND " kernel.cpp -o kernel.so -lgcc";
  command += " </dev/null >log 2>&1";
  bool has_built = system(command.c_str()) == 0;
  program->log = contents_of(folder / "log");
  std::string library = contents_of(folder / "kernel.so");
  std::filesystem::remove_all(folder);
  memcpy(header.magic, IMAGE_MAGIC, sizeof IMAGE_MAGIC);
  header.library_bytes = library.size();
  program->image = std::string((char *)&header, sizeof header) + library;
  program->is_ptx = header.is_ptx;
  return has_built;
}

nvrtcResult nvrtcCompileProgram(nvrtcProgram program, int count, const char *const *options) {
  ImageHeader header = {};
  for (int n = 0; n < count; n++) {
    sscanf(options[n], "--gpu-architecture=sm_%d", &header.architecture);
    header.is_ptx |= sscanf(options[n], "--gpu-architecture=compute_%d", &header.architecture) == 1;
  }
  std::vector<int> known = architectures();
  if (!std::count(known.begin(), known.end(), header.architecture)) return NVRTC_ERROR_INVALID_OPTION;
  {
    Lock lock(state.lock);
    state.counts[__func__]++;
  }
  return build(program, header) ? NVRTC_SUCCESS : NVRTC_ERROR_COMPILATION;
}

nvrtcResult nvrtcCreateProgram(nvrtcProgram *program, const char *source, const char *, int headers,
                               const char *const *, const char *const *) {
  if (!source || headers != 0) return NVRTC_ERROR_INVALID_INPUT;
  *program = new _nvrtcProgram;
  (*program)->source = source;
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcDestroyProgram(nvrtcProgram *program) {
  delete *program;
  *program = nullptr;
  return NVRTC_SUCCESS;
}

static nvrtcResult give(size_t *size, size_t value) {
  *size = value;
  return NVRTC_SUCCESS;
}

static nvrtcResult give(char *place, const std::string &bytes) {
  memcpy(place, bytes.data(), bytes.size());
  return NVRTC_SUCCESS;
}

// For a virtual architecture there is no cubin.
nvrtcResult nvrtcGetCUBINSize(nvrtcProgram p, size_t *size) { return give(size, p->is_ptx ? 0 : p->image.size()); }
nvrtcResult nvrtcGetCUBIN(nvrtcProgram p, char *cubin) { return give(cubin, p->is_ptx ? "" : p->image); }
nvrtcResult nvrtcGetPTXSize(nvrtcProgram p, size_t *size) { return give(size, p->image.size()); }
nvrtcResult nvrtcGetPTX(nvrtcProgram p, char *ptx) { return give(ptx, p->image); }
nvrtcResult nvrtcGetProgramLogSize(nvrtcProgram p, size_t *size) { return give(size, p->log.size() + 1); }
nvrtcResult nvrtcGetProgramLog(nvrtcProgram p, char *log) { return give(log, p->log + '\0'); }

nvrtcResult nvrtcVersion(int *major, int *minor) {
  *major = setting("NVRTC_MAJOR", 13);
  // No real version has this, so that the two never share an entry of the disk cache.
  *minor = 99;
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetNumSupportedArchs(int *count) {
  *count = architectures().size();
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetSupportedArchs(int *place) {
  for (int architecture : architectures()) *place++ = architecture;
  return NVRTC_SUCCESS;
}

const char *nvrtcGetErrorString(nvrtcResult result) {
  return result == NVRTC_ERROR_COMPILATION ? "NVRTC_ERROR_COMPILATION" : "NVRTC_ERROR_INVALID_OPTION";
}
