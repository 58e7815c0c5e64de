import { fileURLToPath } from "node:url";
import { defineConfig } from "vitest/config";

export default defineConfig({
  resolve: { alias: { warpweft: fileURLToPath(new URL("../../src/index.ts", import.meta.url)) } },
  test: { include: ["test/faults/*.check.ts"], globalSetup: ["test/support/own-cache.ts"], testTimeout: 180_000 },
});
