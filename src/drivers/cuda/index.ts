// The `cuda` back end. Little is loaded until NVIDIA's driver has been found.
import { backEndOf } from "../cuda-like/back-end.ts";
import { findLibrary } from "../native/libraries.ts";
import { CUDA_PROTOTYPES, INSTALL } from "./bindings.ts";

export const cudaBackEnd = backEndOf(async (koffi) => {
  const library = findLibrary(koffi, {
    title: "NVIDIA driver",
    prototypes: CUDA_PROTOTYPES,
    override: "WARPWEFT_CUDA_DRIVER",
    names: [process.platform === "win32" ? "nvcuda.dll" : "libcuda.so.1"],
    // WSL, containers of Kubernetes, and NixOS.
    folders: () => ["/usr/lib/wsl/lib", "/usr/local/nvidia/lib64", "/run/opengl-driver/lib"],
    advice: INSTALL,
  });
  const { DriverLibrary } = await import("./driver-library.ts");
  return new DriverLibrary(koffi, library).start();
});
