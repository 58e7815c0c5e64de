import { describe } from "vitest";

export const DOUBLE = process.env.WARPWEFT_TEST_DOUBLE;

export const withDouble = (name: string, tests: () => void) =>
  describe.skipIf(!DOUBLE && !process.env.WARPWEFT_REQUIRE?.includes("cuda"))(
    `${name}, with the double of test/cuda-double/build.sh`,
    tests,
  );

export const ON_DOUBLE = {
  WARPWEFT_CUDA_DRIVER: DOUBLE,
  WARPWEFT_NVRTC: DOUBLE,
  WARPWEFT_HIP_RUNTIME: DOUBLE,
  WARPWEFT_HIPRTC: DOUBLE,
};
