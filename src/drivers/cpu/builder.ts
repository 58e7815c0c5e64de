import { readFileSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { DeviceError } from "../../core/errors.ts";
import { type Eventually, perform, type Steps, settled } from "../../core/steps.ts";
import { checkDescriptors } from "../../runtime/descriptors.ts";
import { type DiskCache, digest } from "../native/cache.ts";
import { inTurn, runCompiler } from "./run-compiler.ts";
import { TemporaryFolder } from "./temporary-folder.ts";
import type { Toolchain } from "./toolchain.ts";

const LIBRARIES = process.platform === "linux" ? ["-lm", "-ldl"] : ["-lm"];
/** To read the system's libraries is half of the linker's work. What gcc may still call, the process has loaded. */
const NO_LIBRARIES = ["-nodefaultlibs", "-lgcc"];
const LEAST_SECONDS = 45;
/**
 * What a pipe has no room for is fed only when the event loop turns. From a file, a long build runs while this thread
 * is still at work on the program's next kernels.
 */
const MOST_PIPED_CHARACTERS = 2 ** 16;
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

export interface Library<T> {
  readonly source: string;
  readonly flags: readonly string[];
  /** It names no function of the system's. */
  readonly standsAlone?: boolean;
  /** Set if nobody waits for it. Its compiler then keeps no process alive, and is stopped by this signal. */
  readonly background?: AbortSignal;
  /** Throws if it cannot load the file, which may be gone once it returns. */
  load(path: string): Eventually<T>;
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

  /** With a promise only if something has to be compiled, and never if `blocking`. */
  *build<T>(library: Library<T>, blocking: boolean): Steps<T> {
    return (yield* this.recall(library)) ?? (yield* this.buildAnew(library, blocking));
  }

  *recall<T>({ source, flags, load }: Library<T>): Steps<T | undefined> {
    const kept = this.cache.read(this.keyOf(source, flags));
    try {
      return kept && (yield* settled(load(kept.path)));
    } catch {
      // A miss like any other.
      return undefined;
    }
  }

  *buildAnew<T>(library: Library<T>, blocking: boolean): Steps<T> {
    const { source, flags, load } = library;
    const key = this.keyOf(source, flags);
    const compile = () => perform(this.#compile(library, key, blocking));
    // A build that waited for one in the background would not keep the process alive either.
    const folder = yield* settled(blocking || library.background ? compile() : inTurn(compile));
    const built = join(folder.path, key);
    let cached: string | undefined;
    try {
      cached = this.cache.write(key, checkWhole(readFileSync(built)));
      return yield* settled(load(built));
    } catch (cause) {
      checkDescriptors(cause);
      try {
        // The temporary folder may forbid running code where the cache does not.
        if (cached !== undefined) return yield* settled(load(cached));
      } catch {
        // The first failure tells as much.
      }
      throw new DeviceError(
        "load-failed",
        `What \`${this.toolchain.command.join(" ")}\` built does not load: ${(cause as Error).message}. Check that it ` +
          "builds for this machine, and that TMPDIR or WARPWEFT_CACHE_DIR names a folder whose files may be run.",
        { cause },
      );
    } finally {
      folder.remove();
    }
  }

  /** Gives a folder that holds the library under that name. The cache's stands in if the system's is unusable or full. */
  *#compile(library: Library<unknown>, name: string, blocking: boolean): Steps<TemporaryFolder> {
    let cause: unknown;
    for (const parent of [tmpdir(), this.cache.folder()]) {
      let folder: TemporaryFolder | undefined;
      try {
        if (parent === undefined) continue;
        folder = new TemporaryFolder(parent);
        yield* this.#compileIn(folder.path, library, name, blocking);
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

  *#compileIn(folder: string, library: Library<unknown>, name: string, blocking: boolean): Steps<void> {
    const { source, flags, background } = library;
    const {
      command,
      isClang,
      userFlags,
      seconds = LEAST_SECONDS + source.length / CHARACTERS_PER_SECOND,
    } = this.toolchain;
    const input = source.length > MOST_PIPED_CHARACTERS ? join(folder, "kernel.c") : "-";
    if (input !== "-") writeFileSync(input, source);
    // The user's flags may bring a library of their own, as those of a sanitiser do.
    const isAlone = library.standsAlone && process.platform === "linux" && !isClang && userFlags.length === 0;
    const output = ["-o", join(folder, name), ...(isAlone ? NO_LIBRARIES : LIBRARIES)];
    const all = [...flags, "-pipe", ...userFlags, "-x", "c", input, ...output];
    const invocation = {
      command,
      flags: all,
      source: input === "-" ? source : "",
      seconds,
      folder,
      blocking,
      background,
    };
    try {
      yield* runCompiler(invocation);
    } catch (error) {
      if (!OPTIMISER_CRASH.test((error as Error).message)) throw error;
      yield* runCompiler({ ...invocation, flags: [...all, "-O0"] });
    }
  }
}
