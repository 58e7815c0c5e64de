import { fileURLToPath } from "node:url";
import { defineConfig } from "vitest/config";
import { ISOLATING_HEADERS } from "../test/support/find-program.ts";

export default defineConfig({
  // Relative addresses, so that the site works in any folder of a host.
  base: "./",
  // The built package, through its manifest, as any other project gets it.
  resolve: { alias: { warpweft: fileURLToPath(new URL("..", import.meta.url)) } },
  worker: { format: "es" },
  build: { chunkSizeWarningLimit: 1000, reportCompressedSize: false },
  preview: { host: "127.0.0.1", headers: ISOLATING_HEADERS },
  test: { testTimeout: 180_000, hookTimeout: 180_000, expect: { poll: { timeout: 90_000 } } },
});
