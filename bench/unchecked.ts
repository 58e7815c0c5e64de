// Stands in for the package in a second bundle of the workloads, where the same kernels have no bounds checks.
import * as warpweft from "warpweft";

export * from "warpweft";

export const kernel: typeof warpweft.kernel = (signature, body, options) =>
  warpweft.kernel(signature, body, { ...options, checks: false });

export const stencil = ((fn: never, options?: object) =>
  warpweft.stencil(fn, { ...options, checks: false })) as typeof warpweft.stencil;
