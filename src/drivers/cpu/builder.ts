import { readFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { DeviceError } from "../../core/errors.ts";
import { type DiskCache, digest } from "../native/cache.ts";
import { inTurn, runCompiler } from "./run-compiler.ts";
import { TemporaryFolder } from "./temporary-folder.ts";
import type { Toolchain } from "./toolchain.ts";

const LIBRARIES = process.platform === "linux" ? ["-lm", "-ldl"] : ["-lm"];
const LEAST_SECONDS = 45;
const CHARACTERS_PER_SECOND = 2000;
/** What gcc and clang say when they fail by a fault of their own, or lack memory. Slow code is better than none. */
const OPTIMISER_CRASH = /internal compiler error|PLEASE submit a bug report|Killed signal|out of memory/;
const DISK_FULL = /No space left on device|quota exceeded/i;

/** Loading a library that is cut short ends the process. An ELF file ends in its table of sections. */
function checkWhole(image: Buffer): Buffer {
  const isElf = image.length >= 64 && image.toString("latin1", 0, 5) === "\x7fELF\x02";
  const end = isElf ? Number(image.readBigUInt64LE(40)) + image.readUInt16LE(58) * image.readUInt16LE(60) : 0;
  if (image.length < end) throw new Error(`it is cut short, at ${image.length} of ${end} bytes`);
  return image;
}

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
    const folder = await inTurn(() => this.#compile(source, flags, key));
    const built = join(folder.path, key);
    let cached: string | undefined;
    try {
      cached = this.cache.write(key, checkWhole(readFileSync(built)));
      return await load(built);
    } catch (cause) {
      const failure = new DeviceError(
        "load-failed",
        `What \`${this.toolchain.command.join(" ")}\` built does not load: ${(cause as Error).message}. Check that it ` +
          "builds for this machine, and that TMPDIR or WARPWEFT_CACHE_DIR names a folder whose files may be run.",
        { cause },
      );
      if (cached === undefined) throw failure;
      // The temporary folder may forbid running code where the cache does not.
      return (async () => load(cached))().catch(() => Promise.reject(failure));
    } finally {
      folder.remove();
    }
  }

  /** Gives a folder that holds the library under that name. The cache's stands in if the system's is unusable or full. */
  async #compile(source: string, flags: readonly string[], name: string): Promise<TemporaryFolder> {
    let cause: unknown;
    for (const parent of [tmpdir(), this.cache.folder()]) {
      let folder: TemporaryFolder | undefined;
      try {
        if (parent === undefined) continue;
        folder = new TemporaryFolder(parent);
        await this.#compileIn(folder.path, source, flags, name);
        return folder;
      } catch (error) {
        folder?.remove();
        if (folder && !DISK_FULL.test((error as Error).message)) throw error;
        cause ??= folder ? new Error(`${parent} is full`, { cause: error }) : error;
      }
    }
    throw new DeviceError(
      "no-temporary-folder",
      `There is no folder to compile in (${(cause as Error).message}). Name a writable one with room in TMPDIR.`,
      { cause },
    );
  }

  async #compileIn(folder: string, source: string, flags: readonly string[], name: string): Promise<void> {
    const { command, userFlags, seconds = LEAST_SECONDS + source.length / CHARACTERS_PER_SECOND } = this.toolchain;
    const all = [...flags, "-pipe", ...userFlags, "-x", "c", "-", "-o", join(folder, name), ...LIBRARIES];
    await runCompiler({ command, flags: all, source, seconds, folder }).catch((error: DeviceError) => {
      if (!OPTIMISER_CRASH.test(error.message)) throw error;
      return runCompiler({ command, flags: [...all, "-O0"], source, seconds, folder });
    });
  }
}
