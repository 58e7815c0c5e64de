import { availableParallelism } from "node:os";
import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    include: ["test/docs/*.check.ts"],
    globalSetup: ["test/support/own-cache.ts"],
    maxConcurrency: availableParallelism(),
    testTimeout: 180_000,
    // It lists each block that was not run, with the reason.
    reporters: ["tree"],
  },
});
