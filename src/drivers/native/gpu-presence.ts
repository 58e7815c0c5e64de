import { existsSync } from "node:fs";

/** What Linux shows of a GPU: any modern one, then NVIDIA's, AMD's, one under WSL, Mali and Adreno. */
const GPU_FILES = ["dri", "nvidiactl", "kfd", "dxg", "mali0", "kgsl-3d0"].map((name) => `/dev/${name}`);

export const mayHaveGpu = (): boolean => process.platform !== "linux" || GPU_FILES.some((file) => existsSync(file));
