// The program's own files and their source maps, read only to say where an error is. A browser has none to read.
import { attempt } from "../core/errors.ts";
import { hasNode } from "../core/platform.ts";
import type { Position } from "../core/source.ts";
import { builtIn, type SourceMap } from "./node.ts";

/** Lines and columns count from 1. */
export interface Frame extends Position {
  readonly column: number;
}

export const plainPath = (file: string): string =>
  file.startsWith("file:")
    ? (attempt(() => builtIn("url").fileURLToPath(file)) ?? decodeURIComponent(file.slice("file://".length)))
    : file;

const MAP_COMMENT = /\/\/# sourceMappingURL=(\S+)\s*(?:\/\/.*\s*)*$/;
const RELATIVE_IMPORT = /\b(?:from|import|require)[\s(]*["'`](\.\.?\/[^"'`\n]*)/g;
const MOST_FILES_SEARCHED = 32;

/** An error asks several times, and a bundle's map is large: so they are kept, but only until memory is collected. */
const opened = new Map<string, WeakRef<ProgramFile>>();

export function openFile(path: string): ProgramFile | undefined {
  if (!hasNode) return undefined;
  const file = opened.get(path)?.deref() ?? attempt(() => new ProgramFile(path));
  if (file) opened.set(path, new WeakRef(file));
  return file;
}

export class ProgramFile {
  readonly path: string;
  readonly text: string;
  /** As far as they have been asked for. Each kernel of a bundle asks once. */
  readonly #lineStarts = [0];
  #map: { readonly entries: SourceMap; readonly url: URL; readonly root: string } | null | undefined;

  constructor(path: string) {
    this.path = path;
    this.text = builtIn("fs").readFileSync(path, "utf8");
  }

  offsetOf({ line, column }: Frame): number {
    const starts = this.#lineStarts;
    for (let end = 0; starts.length < line && end >= 0; ) {
      end = this.text.indexOf("\n", starts[starts.length - 1]);
      if (end >= 0) starts.push(end + 1);
    }
    return (starts[line - 1] ?? this.text.length + 1) + column - 1;
  }

  frameAt(offset: number): Frame {
    const before = this.text.slice(0, offset).split("\n");
    return { file: this.path, line: before.length, column: before[before.length - 1].length + 1 };
  }

  /** Nothing unless a source map covers this place. */
  original({ line, column }: Frame): Frame | undefined {
    if (this.#map === undefined) this.#map = attempt(() => this.#readMap()) ?? null;
    const map = this.#map;
    const { originalSource, originalLine, originalColumn = 0 } = map?.entries.findEntry(line - 1, column - 1) ?? {};
    if (!map || !originalSource || originalLine === undefined) return undefined;
    // webpack names its sources from the project's folder, under a scheme of its own.
    const name = map.root + originalSource;
    const resolved = /^\w\w+:\/\//.test(name) ? name : (attempt(() => new URL(name, map.url).href) ?? name);
    const file = plainPath(resolved.replace(/^webpack:\/\/.*?\/(?=\.)/, ""));
    return { file, line: originalLine + 1, column: originalColumn + 1 };
  }

  /** This file, and then those that it imports by relative paths, nearest first. */
  *withImports(): Generator<ProgramFile> {
    // A Set's iterator also meets what is added on the way.
    const files = new Set<ProgramFile>([this]);
    for (const file of files) {
      yield file;
      for (const [, specifier] of file.text.matchAll(RELATIVE_IMPORT)) {
        const imported = files.size < MOST_FILES_SEARCHED && file.#imported(specifier);
        if (imported) files.add(imported);
      }
    }
  }

  #resolve(relative: string): URL {
    return new URL(relative, builtIn("url").pathToFileURL(this.path));
  }

  #imported(specifier: string): ProgramFile | undefined {
    const path = attempt(() => builtIn("url").fileURLToPath(this.#resolve(specifier)));
    const endings = [".ts", ".js", "/index.ts", "/index.js"];
    for (const name of path ? [path, path.replace(/js$/, "ts"), ...endings.map((end) => path + end)] : []) {
      const file = /\.[cm]?[jt]sx?$/.test(name) && openFile(name);
      if (file) return file;
    }
    return undefined;
  }

  #readMap(): { entries: SourceMap; url: URL; root: string } | undefined {
    const link = MAP_COMMENT.exec(this.text.slice(this.text.lastIndexOf("//# sourceMappingURL=")))?.[1];
    if (!link) return undefined;
    const isInline = link.startsWith("data:");
    const url = this.#resolve(isInline ? "" : link);
    const bytesOf = (base64: string): Uint8Array => Uint8Array.from(atob(base64), (byte) => byte.charCodeAt(0));
    const payload = JSON.parse(
      isInline ? new TextDecoder().decode(bytesOf(link.split(",")[1])) : builtIn("fs").readFileSync(url, "utf8"),
    );
    const root = payload.sourceRoot ? payload.sourceRoot.replace(/\/?$/, "/") : "";
    return { entries: new (builtIn("module").SourceMap)(payload), url, root };
  }
}
