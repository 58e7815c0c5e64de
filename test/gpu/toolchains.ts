// The vendors' real compilers, where .ci/gpu-toolchains.sh has put them.
import { join } from "node:path";
import { findNvrtc } from "../../src/drivers/cuda/nvrtc.ts";
import { findHiprtc } from "../../src/drivers/hip/hiprtc.ts";
import { loadKoffi } from "../../src/drivers/native/ffi.ts";

/** The folder that a variable names. Without one the test is skipped, or fails if `gpu-compilers` are required. */
export function folderIn(variable: string, skip: (note: string) => never): string {
  if (process.env[variable]) return process.env[variable];
  if (process.env.WARPWEFT_REQUIRE?.split(",").includes("gpu-compilers")) throw new Error(`${variable} is not set`);
  return skip(`needs ${variable}: see .ci/gpu-code.sh`);
}

/** `architecture` is a name such as sm_90 or gfx90a. */
export async function compilerFor(architecture: string, skip: (note: string) => never) {
  const koffi = await loadKoffi();
  if (architecture.startsWith("sm_")) {
    process.env.WARPWEFT_NVRTC = join(folderIn("WARPWEFT_TEST_CUDA", skip), "lib");
    return findNvrtc(koffi, Number(architecture.slice(3)));
  }
  process.env.WARPWEFT_HIPRTC = join(folderIn("WARPWEFT_TEST_HIP", skip), "lib");
  return findHiprtc(koffi, architecture);
}
