// The bindings against the vendors' own headers and libraries, which .ci/gpu-toolchains.sh installs.
import { execFileSync, spawnSync } from "node:child_process";
import { readdirSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { CUDA, CUDA_FATAL, CUDA_MEMCPY2D, CUDA_PROTOTYPES } from "../../src/drivers/cuda/bindings.ts";
import { findNvrtc, NVRTC_PROTOTYPES, PTX_PROTOTYPES } from "../../src/drivers/cuda/nvrtc.ts";
import { compile } from "../../src/drivers/cuda-like/compiler.ts";
import { STRIDED_COPY, TRANSPOSING_COPY } from "../../src/drivers/cuda-like/copy-kernels.ts";
import { SHARED_CONSTANTS } from "../../src/drivers/cuda-like/vendor.ts";
import { HIP, HIP_DEVICE_PROPERTIES, HIP_FATAL, HIP_PROTOTYPES } from "../../src/drivers/hip/bindings.ts";
import { findHiprtc, HIPRTC_PROTOTYPES } from "../../src/drivers/hip/hiprtc.ts";
import { inBackground } from "../../src/drivers/native/background.ts";
import { loadKoffi } from "../../src/drivers/native/ffi.ts";

const { WARPWEFT_TEST_CUDA: cuda13, WARPWEFT_TEST_CUDA_12: cuda12, WARPWEFT_TEST_HIP: hip } = process.env;
const withToolchains = describe.skipIf(!cuda13 && !process.env.WARPWEFT_REQUIRE?.includes("cuda"));

/** Two types agree if a call passes them alike, and a typed pointer's target is of one size and kind. */
const CHECKS = `
  #include <cstddef>
  #include <cstdint>
  #include <string_view>
  #include <type_traits>
  template <typename Ours, typename Theirs> constexpr bool agree() {
    using Target = std::remove_cv_t<std::remove_pointer_t<Ours>>;
    if constexpr (std::is_class_v<Theirs> || (std::is_pointer_v<Ours> && !std::is_pointer_v<Theirs>)) return false;
    else if constexpr (std::is_pointer_v<Ours> && !std::is_void_v<Target>) return agree<Target, std::remove_pointer_t<Theirs>>();
    else return sizeof(Ours) == sizeof(Theirs) && std::is_floating_point_v<Ours> == std::is_floating_point_v<Theirs>;
  }
  template <typename R, typename... A, typename S, typename... B> constexpr bool fits(R (*)(A...), S (*)(B...)) {
    return agree<R, S>() && (agree<A, B>() && ...);
  }
  #define TEXT_OF(name) #name
  #define SYMBOL_OF(name) std::string_view(TEXT_OF(name))`;

const symbolOf = (prototype) => /(\w+)\(/.exec(prototype)[1];

function callChecks(prototypes, { olderVersions = [] } = {}) {
  return Object.values(prototypes).flatMap((prototype: string) => {
    const symbol = symbolOf(prototype);
    const isCurrent = `SYMBOL_OF(${symbol.replace(/_v\d$/, "")}) == "${symbol}"`;
    const fits = `fits((${prototype.replace(symbol, "(*)")})nullptr, &${symbol})`;
    return olderVersions.includes(symbol) ? [fits] : [fits, isCurrent];
  });
}

const valueChecks = (values) => Object.entries(values).map(([name, value]) => `${name} == ${value}`);

const layoutChecks = (type, { bytes, offsets }) => [
  `sizeof(${type}) == ${bytes}`,
  ...Object.entries(offsets).map(([field, offset]) => `offsetof(${type}, ${field}) == ${offset}`),
];

const sharedChecks = (names: Record<keyof typeof SHARED_CONSTANTS, string>) =>
  Object.entries(SHARED_CONSTANTS).map(([role, value]) => `${names[role]} == ${value}`);

/** The compiler's complaints. */
function complaints(headers, flags, checks) {
  const includes = headers.map((header) => `#include <${header}>`);
  const input = [...includes, CHECKS, ...checks.map((check) => `static_assert(${check});`)].join("\n");
  const { status, stderr } = spawnSync("g++", ["-std=c++17", "-fsyntax-only", "-w", ...flags, "-x", "c++", "-"], {
    input,
  });
  return status === 0 ? "" : `${stderr}` || "g++ did not run";
}

function missingFrom(library, prototypes) {
  const exported = execFileSync("nm", ["--dynamic", "--defined-only", "--without-symbol-versions", "-j", library]);
  const names = new Set(`${exported}`.split("\n"));
  return Object.values(prototypes)
    .map(symbolOf)
    .filter((symbol) => !names.has(symbol));
}

const cudaFlags = (root) => ["-isystem", `${root}/targets/${readdirSync(`${root}/targets`)[0]}/include`];

withToolchains("with the toolchains of .ci/gpu-toolchains.sh", () => {
  test.each([
    [12, cuda12],
    [13, cuda13],
  ])("the bindings suit the headers and libraries of CUDA %i", (_, root) => {
    const checks = [
      ...callChecks(CUDA_PROTOTYPES, { olderVersions: ["cuEventElapsedTime"] }),
      ...[NVRTC_PROTOTYPES, PTX_PROTOTYPES].flatMap((prototypes) => callChecks(prototypes)),
      ...valueChecks({ ...CUDA, ...CUDA_FATAL }),
      ...layoutChecks("CUDA_MEMCPY2D", CUDA_MEMCPY2D),
      ...sharedChecks({
        pinnedForAllDevices: "CU_MEMHOSTALLOC_PORTABLE",
        pinnedForKernels: "CU_MEMHOSTALLOC_DEVICEMAP",
        unifiedForAllStreams: "CU_MEM_ATTACH_GLOBAL",
        nonBlockingStream: "CU_STREAM_NON_BLOCKING",
        untimedEvent: "CU_EVENT_DISABLE_TIMING",
        outOfMemory: "CUDA_ERROR_OUT_OF_MEMORY",
        notReady: "CUDA_ERROR_NOT_READY",
      }),
    ];
    expect(complaints(["cuda.h", "nvrtc.h"], cudaFlags(root), checks)).toBe("");
    expect(missingFrom(`${root}/lib/stubs/libcuda.so`, CUDA_PROTOTYPES)).toEqual([]);
    expect(missingFrom(`${root}/lib/libnvrtc.so`, { ...NVRTC_PROTOTYPES, ...PTX_PROTOTYPES })).toEqual([]);
  });

  test("the bindings suit the headers and libraries of HIP", () => {
    const checks = [
      ...[HIP_PROTOTYPES, HIPRTC_PROTOTYPES].flatMap((prototypes) => callChecks(prototypes)),
      ...valueChecks({ ...HIP, ...HIP_FATAL }),
      ...layoutChecks("hipDeviceProp_t", HIP_DEVICE_PROPERTIES),
      ...sharedChecks({
        pinnedForAllDevices: "hipHostMallocPortable",
        pinnedForKernels: "hipHostMallocMapped",
        unifiedForAllStreams: "hipMemAttachGlobal",
        nonBlockingStream: "hipStreamNonBlocking",
        untimedEvent: "hipEventDisableTiming",
        outOfMemory: "hipErrorOutOfMemory",
        notReady: "hipErrorNotReady",
      }),
    ];
    // The last keeps C++'s templates from overloading the C functions.
    const flags = [
      "-isystem",
      process.env.WARPWEFT_TEST_HIP_HEADERS,
      "-D__HIP_PLATFORM_AMD__",
      "-D__HIP_DISABLE_CPP_FUNCTIONS__",
    ];
    expect(complaints(["hip/hip_runtime_api.h", "hip/hiprtc.h"], flags, checks)).toBe("");
    expect(missingFrom(`${hip}/lib/libamdhip64.so`, HIP_PROTOTYPES)).toEqual([]);
    expect(missingFrom(`${hip}/lib/libhiprtc.so`, HIPRTC_PROTOTYPES)).toEqual([]);
  });

  test.each([
    "int cuMemAlloc(void *, size_t)",
    "int cuMemAlloc_v2(void *, int)",
    "int cuMemAlloc_v2(void *)",
    "int cuDeviceTotalMem_v2(int *, int)",
  ])("the check finds the mistake in %s", (prototype) => {
    expect(complaints(["cuda.h"], cudaFlags(cuda13), callChecks({ prototype }))).toMatch(/error/);
  });

  test("the real compilers build the copy kernels, and report a bad source", async () => {
    const koffi = await loadKoffi();
    const nvrtc = (root, capability) => {
      process.env.WARPWEFT_NVRTC = `${root}/lib`;
      return findNvrtc(koffi, capability);
    };
    process.env.WARPWEFT_HIPRTC = `${hip}/lib`;
    const compilers = [nvrtc(cuda12, 61), nvrtc(cuda13, 90), nvrtc(cuda12, 150), findHiprtc(koffi, "gfx1100")];
    // They start alike, so one unit can hold both.
    const both =
      STRIDED_COPY.source + TRANSPOSING_COPY.source.slice(TRANSPOSING_COPY.source.indexOf("template <typename T>"));
    const images = await Promise.all(compilers.map((compiler) => inBackground(compile(compiler, both, []))));
    const elf = expect.stringMatching(/^\x7fELF/);
    const ptx = expect.stringMatching(/\.entry strided_copy.*\0$/s);
    expect(images.map((image) => Buffer.from(image).toString("latin1"))).toEqual([elf, elf, ptx, elf]);
    await expect(inBackground(compile(compilers[1], "nonsense", []))).rejects.toMatchObject({
      code: "compiler-failed",
      message: expect.stringMatching(/NVRTC_ERROR_COMPILATION.*nonsense/s),
    });
  });
});
