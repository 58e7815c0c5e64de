import { join } from "node:path";
import { fileURLToPath } from "node:url";

// The benchmark's own processes run from bundles in another folder, and inherit the variable.
process.env.WARPWEFT_BENCH_ROOT ??= fileURLToPath(new URL("..", import.meta.url));

/** A path in the checkout. */
export const inRoot = (...parts: string[]): string => join(process.env.WARPWEFT_BENCH_ROOT as string, ...parts);

/** A path among the benchmark's build products. */
export const inOutput = (...parts: string[]): string => inRoot("out", "bench", ...parts);
