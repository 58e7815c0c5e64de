// `openDevice()` asks all of these on every machine, so they load as one. Each loads the rest once it finds a GPU.
export { cudaBackEnd } from "./cuda/index.ts";
export { hipBackEnd } from "./hip/index.ts";
export { openClBackEnd } from "./opencl/index.ts";
export { dawnBackEnd } from "./webgpu/dawn.ts";
