// The packed package under users' build tools. .ci/package.sh installs what this needs, and runs it.
import { fileURLToPath } from "node:url";
import { defineConfig } from "vitest/config";

export default defineConfig({
  // For the fuzzer alone. The project gets the package from its tarball.
  resolve: { alias: { warpweft: fileURLToPath(new URL("../../src/index.ts", import.meta.url)) } },
  test: {
    include: ["*.test.ts"],
    globalSetup: ["install.ts"],
    maxWorkers: "100%",
    maxConcurrency: 2,
    testTimeout: 600_000,
  },
});
