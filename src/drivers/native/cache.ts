/**
 * Files that are costly to make, kept between runs. Each has its checksum in a second file. Both are written under
 * another name and then renamed, so that processes can share the folder. Whatever goes wrong is a miss.
 */

import { createHash } from "node:crypto";
import * as fs from "node:fs";
import { homedir } from "node:os";
import { isAbsolute, join, resolve } from "node:path";
import { attempt } from "../../core/errors.ts";
import { wallTime } from "../../core/timers.ts";

const MOST_BYTES = 256 * 2 ** 20;
/** Looking at every file takes a while, so of small writes only one in this many does, chosen by its key. */
const WRITES_PER_TRIM = 16;
const TOUCH_AFTER_MILLISECONDS = 3_600_000;
const CHECKSUM = ".sha256";
/** An entry, its checksum, or a draft of either. The user names the folder, and nothing else in it may be deleted. */
const OWN_FILE = /^[0-9a-f]{64}(\.(so|json))?(\.sha256|\.\d+-\w*\.part)?$/;
const SECTIONS = ["cpu", "wasm", "cuda", "hip"];

export function digest(...parts: readonly (string | Uint8Array)[]): string {
  const hash = createHash("sha256");
  for (const part of parts) hash.update(`${part.length}:`).update(part);
  return hash.digest("hex");
}

function defaultFolder({ WARPWEFT_CACHE_DIR, XDG_CACHE_HOME }: NodeJS.ProcessEnv): string {
  if (WARPWEFT_CACHE_DIR) return resolve(WARPWEFT_CACHE_DIR);
  if (XDG_CACHE_HOME && isAbsolute(XDG_CACHE_HOME)) return join(XDG_CACHE_HOME, "warpweft");
  return join(homedir(), process.platform === "darwin" ? "Library/Caches" : ".cache", "warpweft");
}

function ownFilesIn(folder: string): { path: string; bytes: number; used: number }[] {
  return (attempt(() => fs.readdirSync(folder)) ?? []).flatMap((name) => {
    const path = join(folder, name);
    const stats = OWN_FILE.test(name) ? attempt(() => fs.lstatSync(path)) : undefined;
    return stats?.isFile() ? [{ path, bytes: Math.max(stats.size, stats.blocks * 512), used: stats.mtimeMs }] : [];
  });
}

export interface CacheContents {
  /** Absent if the user has no home folder and names none. It need not exist. */
  readonly folder: string | undefined;
  readonly entries: number;
  /** On the disk. */
  readonly bytes: number;
}

const filesOfAll = (folder: string | undefined): ReturnType<typeof ownFilesIn> =>
  folder === undefined ? [] : SECTIONS.flatMap((section) => ownFilesIn(join(folder, section)));

/** What all back ends have cached. It makes no folder. */
export function describeCache(folder = attempt(() => defaultFolder(process.env))): CacheContents {
  const files = filesOfAll(folder);
  const entries = files.filter(({ path }) => !path.endsWith(CHECKSUM) && !path.endsWith(".part")).length;
  return { folder, entries, bytes: files.reduce((sum, { bytes }) => sum + bytes, 0) };
}

/** Deletes all that it can, which is safe while other processes use the cache, and gives what is left. */
export function clearCache(folder = attempt(() => defaultFolder(process.env))): CacheContents {
  for (const { path } of filesOfAll(folder)) attempt(() => fs.unlinkSync(path));
  return describeCache(folder);
}

export class DiskCache {
  readonly #folder: string | undefined;
  readonly #mostBytes: number;

  /** Each back end has a `section`, which is a folder with a size limit of its own. */
  constructor(section: string, folder = attempt(() => defaultFolder(process.env)), mostBytes = MOST_BYTES) {
    this.#folder = folder && join(folder, section);
    this.#mostBytes = mostBytes;
  }

  /** The folder, if it exists or can be made. Its code gets run, so nobody else may be able to write there. */
  folder(): string | undefined {
    const folder = this.#folder;
    if (folder === undefined) return undefined;
    return attempt(() => {
      fs.mkdirSync(folder, { recursive: true, mode: 0o700 });
      const { uid, mode } = fs.statSync(folder);
      return uid === process.geteuid?.() && (mode & 0o022) === 0 ? folder : undefined;
    });
  }

  isWritable(): boolean {
    const folder = this.folder();
    return folder !== undefined && attempt(() => fs.accessSync(folder, fs.constants.W_OK) ?? true) === true;
  }

  read(key: string): { readonly path: string; readonly contents: Buffer } | undefined {
    const folder = this.folder();
    if (folder === undefined) return undefined;
    const path = join(folder, key);
    const contents = attempt(() => fs.readFileSync(path));
    if (!contents || attempt(() => fs.readFileSync(path + CHECKSUM, "utf8")) !== digest(key, contents))
      return undefined;
    attempt(() => {
      const now = new Date(wallTime());
      if (now.getTime() - fs.statSync(path).mtimeMs < TOUCH_AFTER_MILLISECONDS) return;
      for (const file of [path, path + CHECKSUM]) fs.utimesSync(file, now, now);
    });
    return { path, contents };
  }

  /** Gives the entry's path if it could be written. A key is a `digest`, perhaps with `.so` or `.json` after it. */
  write(key: string, contents: Uint8Array): string | undefined {
    const folder = this.folder();
    if (folder === undefined) return undefined;
    const isLarge = contents.length * WRITES_PER_TRIM ** 2 > this.#mostBytes;
    if (isLarge || Number.parseInt(key.slice(0, 2), 16) % WRITES_PER_TRIM === 0) this.#trim(folder, contents.length);
    const path = join(folder, key);
    const draft = `${path}.${process.pid}-${Math.random().toString(36).slice(2)}.part`;
    const place = (target: string, data: Uint8Array | string): void => {
      fs.writeFileSync(draft, data, { mode: 0o600, flag: "wx" });
      fs.renameSync(draft, target);
    };
    try {
      place(path, contents);
      place(path + CHECKSUM, digest(key, contents));
      return path;
    } catch {
      attempt(() => fs.unlinkSync(draft));
      return undefined;
    }
  }

  /** Deletes the files that were used longest ago, until the rest fit along with so many more bytes. */
  #trim(folder: string, moreBytes: number): void {
    let total = moreBytes;
    for (const { path, bytes } of ownFilesIn(folder).sort((a, b) => b.used - a.used)) {
      total += bytes;
      if (total > this.#mostBytes) attempt(() => fs.unlinkSync(path));
    }
  }
}
