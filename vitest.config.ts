import { fileURLToPath } from "node:url";
import { defineConfig } from "vitest/config";

const BACK_ENDS = ["debug", "cpu", "wasm"];

export default defineConfig({
  resolve: { alias: { warpweft: fileURLToPath(new URL("src/index.ts", import.meta.url)) } },
  test: {
    globalSetup: ["test/support/own-cache.ts"],
    testTimeout: 60_000,
    hookTimeout: 60_000,
    projects: [
      { extends: true, test: { name: "unit", include: ["test/**/*.test.ts"], exclude: ["test/conformance/**"] } },
      ...BACK_ENDS.map((name) => ({
        extends: true as const,
        test: { name, include: ["test/conformance/**/*.test.ts"], env: { WARPWEFT_DEVICE: name } },
      })),
    ],
  },
});
