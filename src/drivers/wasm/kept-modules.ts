// The compile cache's section for WebAssembly. It needs Node, so only `system` imports it.
import { DiskCache } from "../native/cache.ts";
import { keptIn } from "../native/generated-code.ts";
import type { Generate } from "./kernels.ts";

export const keptOnDisk = (generate: Generate): Generate => keptIn(new DiskCache("wasm"), generate);
