import { join } from "node:path";
import { type Compiler, compilerPrototypes } from "../cuda-like/compiler.ts";
import type { Koffi } from "../native/ffi.ts";
import { findLibrary, foldersFrom, foldersIn, type Prototypes, type Search } from "../native/libraries.ts";

export const HIPRTC_PROTOTYPES = compilerPrototypes("hiprtc", "Code");

/** The major versions of ROCm that work, newest first. */
const ROCM_MAJORS = [7, 6];

/** Where a library of ROCm, such as "hiprtc", may be. */
export const inRocm = (name: string): Pick<Search<Prototypes>, "names" | "folders" | "advice"> => ({
  names: ROCM_MAJORS.map((major) => `lib${name}.so.${major}`),
  folders: () =>
    [...foldersFrom("ROCM_PATH", "HIP_PATH", "CONDA_PREFIX"), ...foldersIn("/opt", /^rocm(-\d|$)/)].flatMap((root) => [
      join(root, "lib"),
      join(root, "lib64"),
    ]),
  advice:
    "Install the HIP runtime of ROCm 6 or 7, from AMD's packages or with `conda install -c conda-forge " +
    "hip-runtime-amd`. That of conda needs its environment's lib folder in LD_LIBRARY_PATH.",
});

/** `architecture` is a target as HIP names it, such as "gfx1100" or "gfx90a:sramecc+:xnack-". */
export function findHiprtc(koffi: Koffi, architecture: string): Compiler {
  const search = { title: "hiprtc", prototypes: HIPRTC_PROTOTYPES, override: "WARPWEFT_HIPRTC", ...inRocm("hiprtc") };
  const { path, functions } = findLibrary(koffi, search);
  return {
    title: "hiprtc",
    path,
    prototypes: HIPRTC_PROTOTYPES,
    targetOptions: [`--offload-arch=${architecture}`],
    errorText: functions.errorText,
  };
}
