import { fileURLToPath } from "node:url";
import { defineConfig } from "vitest/config";

const BACK_ENDS = ["debug", "cpu", "wasm"];

/** These need a GPU, or a test double or OpenCL runtime in its place, so they are there only when they are asked for. */
const GPU_BACK_ENDS = ["cuda", "hip", "opencl"].filter((name) =>
  process.env.WARPWEFT_REQUIRE?.split(",").includes(name),
);

export default defineConfig({
  resolve: {
    alias: [{ find: /^warpweft(\/\w+)?$/, replacement: fileURLToPath(new URL("src$1/index.ts", import.meta.url)) }],
  },
  test: {
    globalSetup: ["test/support/own-cache.ts"],
    // Workers mostly wait for compilers, so no core need be kept for Vitest itself.
    maxWorkers: "100%",
    testTimeout: 180_000,
    hookTimeout: 180_000,
    projects: [
      {
        extends: true,
        test: { name: "unit", include: ["test/**/*.test.ts"], exclude: ["test/{conformance,browser,platforms}/**"] },
      },
      ...BACK_ENDS.map((name) => ({
        extends: true as const,
        test: {
          name,
          include: ["test/conformance/**/*.test.ts"],
          setupFiles: name === "debug" && process.env.WARPWEFT_TEST_KERNELS ? ["test/gpu/collect.ts"] : [],
          env: { WARPWEFT_DEVICE: name },
        },
      })),
      ...GPU_BACK_ENDS.map((name) => ({
        extends: true as const,
        test: {
          name,
          include: ["test/conformance/**/*.test.ts"],
          setupFiles: name === "opencl" ? [] : ["test/cuda-double/no-refusals.ts"],
          env: { WARPWEFT_DEVICE: name },
        },
      })),
    ],
  },
});
