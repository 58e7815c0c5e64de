import { mkdtempSync, readFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { DeviceError } from "../../core/errors.ts";
import { type DiskCache, digest } from "../native/cache.ts";
import { runCompiler, withFolder } from "./run-compiler.ts";
import type { Toolchain } from "./toolchain.ts";

const LIBRARIES = process.platform === "linux" ? ["-lm", "-ldl"] : ["-lm"];
const LEAST_SECONDS = 45;
const CHARACTERS_PER_SECOND = 2000;
/** What gcc and clang say when they fail by a fault of their own. Slow code is better than none. */
const OPTIMISER_CRASH = /internal compiler error|PLEASE submit a bug report/;

/** Turns C source into a loaded library, by way of the disk cache. */
export class Builder {
  readonly toolchain: Toolchain;
  readonly cache: DiskCache;

  constructor(toolchain: Toolchain, cache: DiskCache) {
    this.toolchain = toolchain;
    this.cache = cache;
  }

  /** Equal keys mean equal machine code. The source stands for the IR and for this package's version. */
  keyOf(source: string, flags: readonly string[]): string {
    return `${digest(this.toolchain.identity, JSON.stringify([flags, LIBRARIES]), source)}.so`;
  }

  /** `load` throws if it cannot load the file, which may be gone once it returns. */
  async build<T>(source: string, flags: readonly string[], load: (path: string) => T | Promise<T>): Promise<T> {
    const key = this.keyOf(source, flags);
    const kept = this.cache.read(key);
    try {
      if (kept) return await load(kept.path);
    } catch {
      // A miss like any other.
    }
    const { command, userFlags, seconds = LEAST_SECONDS + source.length / CHARACTERS_PER_SECOND } = this.toolchain;
    const folder = this.#makeFolder();
    return withFolder(folder, async () => {
      const built = join(folder, key);
      const all = [...flags, "-pipe", ...userFlags, "-x", "c", "-", "-o", built, ...LIBRARIES];
      await runCompiler({ command, flags: all, source, seconds }).catch((error: DeviceError) => {
        if (!OPTIMISER_CRASH.test(error.message)) throw error;
        return runCompiler({ command, flags: [...all, "-O0"], source, seconds });
      });
      let cached: string | undefined;
      try {
        cached = this.cache.write(key, readFileSync(built));
        return await load(built);
      } catch (cause) {
        // The temporary folder may forbid running code where the cache does not.
        const failure = new DeviceError(
          "load-failed",
          `What \`${command.join(" ")}\` built does not load: ${(cause as Error).message}. Check that it builds for ` +
            "this machine, and that TMPDIR or WARPWEFT_CACHE_DIR names a folder whose files may be run.",
          { cause },
        );
        return (async () => load(cached ?? built))().catch(() => Promise.reject(failure));
      }
    });
  }

  #makeFolder(): string {
    let cause: unknown;
    for (const parent of [tmpdir(), this.cache.folder()]) {
      try {
        if (parent) return mkdtempSync(join(parent, "warpweft-"));
      } catch (error) {
        cause ??= error;
      }
    }
    const message = `There is no folder to compile in (${(cause as Error).message}). Name a writable one in TMPDIR.`;
    throw new DeviceError("no-temporary-folder", message, { cause });
  }
}
