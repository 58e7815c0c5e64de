import { fileURLToPath } from "node:url";
import { defineConfig } from "vitest/config";

export default defineConfig({
  resolve: { alias: { warpweft: fileURLToPath(new URL("../../src/index.ts", import.meta.url)) } },
  test: {
    include: ["test/mpi/*.check.ts"],
    globalSetup: ["test/support/own-cache.ts"],
    // Launchers mostly sleep, as they start and end a job.
    maxConcurrency: 3,
    testTimeout: 180_000,
  },
});
