import { createRequire } from "node:module";
import { dirname, join } from "node:path";

// Not relative to this file, as it also runs from bundles in another folder.
const ROOT = dirname(createRequire(import.meta.url).resolve("warpweft/package.json"));

/** A path in the checkout. */
export const inRoot = (...parts: string[]): string => join(ROOT, ...parts);

/** A path among the benchmark's build products. */
export const inOutput = (...parts: string[]): string => inRoot("out", "bench", ...parts);
