// Finds an NVRTC that suits both the driver and the GPU.
import { homedir } from "node:os";
import { dirname, isAbsolute, join } from "node:path";
import { type Compiler, compilerPrototypes, versionOf } from "../cuda-like/compiler.ts";
import type { Koffi } from "../native/ffi.ts";
import { findLibrary, foldersFrom, foldersIn, type Library, loadLibrary } from "../native/libraries.ts";

/** The major versions of CUDA that work, newest first. */
export const CUDA_MAJORS = [13, 12];

export const NVRTC_PROTOTYPES = {
  ...compilerPrototypes("nvrtc", "CUBIN"),
  architectureCount: "int nvrtcGetNumSupportedArchs(int *)",
  architectures: "int nvrtcGetSupportedArchs(int *)",
} as const;
export const PTX_PROTOTYPES = compilerPrototypes("nvrtc", "PTX");

const IS_WINDOWS = process.platform === "win32";
const LIBRARY_FOLDERS = IS_WINDOWS ? ["bin", "bin/x64", "bin/x86_64", "Library/bin"] : ["lib64", "lib"];

function* pythonPackageFolders(): Iterable<string> {
  yield* foldersFrom("PYTHONPATH");
  // A relative entry of PATH would make the working folder a place to load code from.
  const programs = foldersFrom("PATH").filter((folder) => isAbsolute(folder));
  const prefixes = [...foldersFrom("VIRTUAL_ENV", "CONDA_PREFIX"), ...programs.map((folder) => dirname(folder))];
  const pyenvs = foldersIn(join(homedir(), ".pyenv/versions"), /^3/);
  for (const prefix of new Set([...prefixes, join(homedir(), ".local"), ...pyenvs, "/usr/local", "/usr"])) {
    if (IS_WINDOWS) yield join(prefix, "Lib/site-packages");
    for (const python of foldersIn(join(prefix, "lib"), /^python3/)) {
      yield* [join(python, "site-packages"), join(python, "dist-packages")];
    }
  }
}

function* folders(): Iterable<string> {
  const roots = [...foldersFrom("CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX")];
  // Since CUDA 13, pip puts every part in one folder.
  const parts = [...CUDA_MAJORS.map((major) => `cu${major}`), "cuda_nvrtc"];
  for (const packages of pythonPackageFolders()) roots.push(...parts.map((part) => join(packages, "nvidia", part)));
  roots.push("/usr/local/cuda", ...foldersIn("/usr/local", /^cuda-\d/), "/opt/cuda");
  for (const root of roots) yield* LIBRARY_FOLDERS.map((folder) => join(root, folder));
}

/** The newest architecture that this NVRTC knows and whose code a GPU of that compute capability runs. */
function architectureFor({ functions }: Library<typeof NVRTC_PROTOTYPES>, capability: number): number | undefined {
  const count = new Int32Array(1);
  functions.architectureCount(count);
  const known = new Int32Array(count[0]);
  functions.architectures(known);
  return known.sort().findLast((architecture) => architecture <= capability);
}

/** NVRTC asks the loader for this library by name, and the loader may not know the folder. */
function preloadBuiltIns(koffi: Koffi, path: string, major: number, minor: number): void {
  const name = IS_WINDOWS ? `nvrtc-builtins64_${major}${minor}.dll` : `libnvrtc-builtins.so.${major}.${minor}`;
  try {
    if (isAbsolute(path)) loadLibrary(koffi, join(dirname(path), name));
  } catch {
    // NVRTC may yet find it elsewhere, and says so if it does not.
  }
}

/** `capability` is 90 for compute capability 9.0. `driverMajor` is the newest major version that the driver runs. */
export function findNvrtc(koffi: Koffi, capability: number, driverMajor = CUDA_MAJORS[0]): Compiler {
  // CUDA 13 dropped the GPUs before Turing.
  const advised = driverMajor >= 13 && capability >= 75 ? 13 : 12;
  const library = findLibrary(
    koffi,
    {
      title: "NVRTC",
      prototypes: NVRTC_PROTOTYPES,
      override: "WARPWEFT_NVRTC",
      names: CUDA_MAJORS.map((major) => (IS_WINDOWS ? `nvrtc64_${major}0_0.dll` : `libnvrtc.so.${major}`)),
      folders,
      advice:
        `Install version ${advised} of this, CUDA's run-time compiler: with the CUDA Toolkit, ` +
        `\`pip install ${advised === 13 ? '"nvidia-cuda-nvrtc==13.*"' : "nvidia-cuda-nvrtc-cu12"}\` or ` +
        `\`conda install -c conda-forge cuda-nvrtc cuda-version=${advised}\`.`,
    },
    (found) => {
      const [major] = versionOf(found.functions);
      if (major > driverMajor) return `is of CUDA ${major}, and the driver runs no more than CUDA ${driverMajor}`;
      if (!architectureFor(found, capability)) return `no longer compiles for this GPU, sm_${capability}`;
      return undefined;
    },
  );
  const [major, minor] = versionOf(library.functions);
  preloadBuiltIns(koffi, library.path, major, minor);
  const architecture = architectureFor(library, capability)!;
  // The driver finishes the work for a GPU that is newer than this NVRTC.
  const isKnown = architecture === capability;
  return {
    title: `NVRTC ${major}.${minor}`,
    path: library.path,
    prototypes: isKnown ? NVRTC_PROTOTYPES : PTX_PROTOTYPES,
    targetOptions: [`--gpu-architecture=${isKnown ? "sm" : "compute"}_${architecture}`],
    errorText: library.functions.errorText,
  };
}
