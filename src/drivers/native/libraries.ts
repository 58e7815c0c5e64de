// Finding shared libraries, and binding their functions.
import { readdirSync, statSync } from "node:fs";
import { delimiter, join, resolve } from "node:path";
import { DeviceError } from "../../core/errors.ts";
import type { Koffi } from "./ffi.ts";

/** C prototypes as koffi reads them, each under the name that our code calls it by. */
export type Prototypes = Readonly<Record<string, string>>;
export type Argument = number | bigint | string | readonly string[] | ArrayBufferView | null;
export type Bound<P extends Prototypes> = {
  readonly [Name in keyof P]: (...values: Argument[]) => P[Name] extends `const char *${string}` ? string : number;
};

export interface Library<P extends Prototypes> {
  /** What was given to the loader, which may be a bare file name. */
  readonly path: string;
  readonly functions: Bound<P>;
}

export interface Search<P extends Prototypes> {
  /** What users call it, such as "NVRTC". */
  readonly title: string;
  readonly prototypes: P;
  /** The environment variable that names its file or folder. If it is set, no other place is tried. */
  readonly override: string;
  /** File names, best first. */
  readonly names: readonly string[];
  /** Where to look after the loader's own path. */
  folders(): Iterable<string>;
  /** How to install it. */
  readonly advice: string;
}

/** koffi unloads a library that has become garbage, which one that runs threads does not survive, nor does Bun. */
const loaded = new Map<string | null, ReturnType<Koffi["load"]>>();

/** `RTLD_LAZY | RTLD_LOCAL`. */
const OPEN_FLAGS = process.platform === "darwin" ? 5 : 1;
let open: ((path: string, flags: number) => unknown) | undefined;

/** koffi also unloads libraries as its thread ends, though their threads run on and libc may be patched to call them. */
function keepForGood(koffi: Koffi, path: string): void {
  if (process.platform === "win32") return;
  open ??= loadLibrary(koffi, null).func("uintptr_t dlopen(const char *, int)");
  open(path, OPEN_FLAGS);
}

/** `null` is the process itself. */
export function loadLibrary(koffi: Koffi, path: string | null): ReturnType<Koffi["load"]> {
  if (!loaded.has(path)) {
    loaded.set(path, koffi.load(path));
    if (path !== null) keepForGood(koffi, path);
  }
  return loaded.get(path)!;
}

function kindOf(path: string): "file" | "folder" | undefined {
  try {
    const stats = statSync(path, { throwIfNoEntry: false });
    return stats && (stats.isDirectory() ? "folder" : "file");
  } catch {
    return undefined;
  }
}

/** The entries of `parent` whose names match, highest version first. */
export function foldersIn(parent: string, pattern: RegExp): string[] {
  try {
    return readdirSync(parent)
      .filter((name) => pattern.test(name))
      .sort((a, b) => b.localeCompare(a, "en", { numeric: true }))
      .map((name) => join(parent, name));
  } catch {
    return [];
  }
}

/** The folders that these environment variables name. */
export const foldersFrom = (...variables: readonly string[]): string[] =>
  variables.flatMap((variable) => (process.env[variable] ?? "").split(delimiter).filter(Boolean));

function* candidates({ override, names, folders }: Search<Prototypes>): Iterable<string> {
  const chosen = process.env[override] && resolve(process.env[override]);
  if (chosen && kindOf(chosen) !== "folder") return yield chosen;
  if (!chosen) yield* names;
  for (const folder of chosen ? [chosen] : new Set(folders())) {
    for (const name of names) if (kindOf(join(folder, name)) === "file") yield resolve(folder, name);
  }
}

/**
 * The first library that loads, has every function, and to which `objection` has none. An objection is the end of
 * a sentence about the library, such as "is too old".
 */
export function findLibrary<P extends Prototypes>(
  koffi: Koffi,
  search: Search<P>,
  objection: (library: Library<P>) => string | undefined = () => undefined,
): Library<P> {
  const { title, prototypes, override, names, advice } = search;
  const refusals: string[] = [];
  for (const path of candidates(search)) {
    try {
      const handle = loadLibrary(koffi, path);
      const entries = Object.entries(prototypes).map(([name, prototype]) => [name, handle.func(prototype)]);
      const library: Library<P> = { path, functions: Object.fromEntries(entries) };
      const refusal = objection(library);
      if (refusal === undefined) return library;
      refusals.push(`${path} ${refusal}.`);
    } catch (error) {
      const { message } = error as Error;
      const isAbsent = names.includes(path) && !loaded.has(path) && saysNotFound(message);
      if (!isAbsent) refusals.push(`${path} ${loaded.has(path) ? "is too old" : "does not load"} (${message}).`);
    }
  }
  const where = process.env[override] ? ` where ${override} points` : "";
  const what =
    refusals.length > 0
      ? `No usable ${title} was found${where}. ${refusals.join(" ")}`
      : `${title} (${names.join(" or ")}) was not found${where}.`;
  throw new DeviceError(
    refusals.length > 0 ? "unusable-library" : "missing-library",
    `${what} ${advice} The environment variable ${override} can name its file or folder.`,
  );
}

/** On Linux the loader's words tell a missing library from one whose own dependency is missing. */
const saysNotFound = (message: string): boolean =>
  process.platform !== "linux" ||
  (message.includes("No such file") && !message.includes("needed by") && !/\.so\S*: cannot/.test(message));

/** The text before the first zero byte. */
export function textIn(bytes: Uint8Array): string {
  const end = bytes.indexOf(0);
  return Buffer.from(bytes.subarray(0, end < 0 ? bytes.length : end)).toString();
}
