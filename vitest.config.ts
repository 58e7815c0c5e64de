import { fileURLToPath } from "node:url";
import { defineConfig, type TestProjectInlineConfiguration } from "vitest/config";

const BACK_ENDS = ["debug", "cpu", "wasm"];

/** These need a GPU, or a test double or OpenCL runtime in its place, so they are there only when they are asked for. */
const GPU_BACK_ENDS = ["cuda", "hip", "opencl", "webgpu"].filter((name) =>
  process.env.WARPWEFT_REQUIRE?.split(",").includes(name),
);

/** These change nothing in their process, and so can share one. */
const COMPILER_TESTS = "test/{codegen,compiler,fuzz,gradients,interpreter,ir,language,prelude}/**/*.test.ts";

/** These start processes or compile whole programs. */
const SYSTEM_TESTS = [
  "test/{algorithms,cli,examples}/**/*.test.ts",
  "test/drivers/{compiler,process,shortages,streams,wasm}.test.ts",
  "test/faults/compiling.test.ts",
];

/** Compiling takes most of a run, so the plain command runs a fixed share of these projects. Name one for all of it. */
const QUICK_SHARES: Record<string, string> = { cpu: "1/8", wasm: "1/4", system: "1/4" };
const isQuick = !process.env.WHOLE_SUITE && !process.argv.some((word) => word.startsWith("--project"));
const shareOf = (name: string) => ({
  WARPWEFT_TEST_SHARE: process.env.WARPWEFT_TEST_SHARE ?? ((isQuick && QUICK_SHARES[name]) || "1/1"),
});

const GPU_TESTS = "test/gpu/streams.test.ts";

const SETUP_FILES: Record<string, string[]> = {
  debug: process.env.WARPWEFT_TEST_KERNELS ? ["test/gpu/collect.ts"] : [],
  cuda: ["test/cuda-double/no-refusals.ts"],
  hip: ["test/cuda-double/no-refusals.ts"],
};

// With `extends`, a project would ignore the command line's --maxWorkers, and get a cache of its own.
const project = (test: TestProjectInlineConfiguration["test"]): TestProjectInlineConfiguration => ({
  resolve: {
    alias: [{ find: /^warpweft(\/\w+)?$/, replacement: fileURLToPath(new URL("src$1/index.ts", import.meta.url)) }],
  },
  test: { testTimeout: 180_000, hookTimeout: 180_000, ...test },
});

export default defineConfig({
  test: {
    globalSetup: ["test/support/own-cache.ts"],
    // Workers mostly wait for compilers, so no core need be kept for Vitest itself.
    maxWorkers: "100%",
    projects: [
      project({
        name: "unit",
        include: ["test/**/*.test.ts"],
        exclude: [
          COMPILER_TESTS,
          ...SYSTEM_TESTS,
          "test/{conformance,browser,platforms,toolchains,webgpu}/**",
          GPU_TESTS,
        ],
      }),
      project({
        name: "system",
        include: SYSTEM_TESTS,
        setupFiles: "test/support/only-share.ts",
        env: shareOf("system"),
      }),
      // Loading the library anew for each file, and warming it up, would take longer than most of these files do.
      project({ name: "compiler", include: [COMPILER_TESTS], isolate: false }),
      ...[...BACK_ENDS, ...GPU_BACK_ENDS].map((name) =>
        project({
          name,
          include: [
            "test/conformance/**/*.test.ts",
            ...(GPU_BACK_ENDS.includes(name) ? [GPU_TESTS] : []),
            ...(name === "webgpu" ? ["test/webgpu/*.test.ts"] : []),
          ],
          isolate: false,
          setupFiles: SETUP_FILES[name],
          env: { WARPWEFT_DEVICE: name, ...shareOf(name) },
        }),
      ),
    ],
  },
});
