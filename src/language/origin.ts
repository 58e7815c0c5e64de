import type { Position, Site, Source } from "../core/source.ts";

export type Origin = Source["origin"];

// V8 writes "at name (file:1:2)" or "at file:1:2", and the other engines "name@file:1:2".
const FRAME = /^(?:\s*at (?:async )?(?:.*? \()?|[^@]*@)(.+?):(\d+):\d+\)?$/;

function framesOf(error: Error): NonNullable<Origin>[] {
  return String(error.stack)
    .split("\n")
    .flatMap((line) => {
      const match = FRAME.exec(line);
      return match && !match[1].startsWith("node:") ? [{ file: match[1], line: Number(match[2]) }] : [];
    });
}

function plainPath(file: string): string {
  return file.startsWith("file://") ? decodeURIComponent(file.slice("file://".length)) : file;
}

/**
 * Notes who called into the library, and returns a function that tells. Formatting a stack costs far more than
 * capturing it, so that waits until an error asks. `depth` is the least number of the library's own frames.
 */
export function captureOrigin(depth: number): () => Origin {
  const error = new Error();
  return () => {
    const frames = framesOf(error).map(({ file, line }) => ({ file: plainPath(file), line }));
    const own = frames[0]?.file ?? "";
    const root = /^(.*[\\/])(?:language[\\/]origin\.ts|core\.js)/.exec(own)?.[1];
    const isOwn = (file: string): boolean =>
      root ? file.startsWith(root) && /^(language|algorithms|runtime|core)[\\/.]/.test(file.slice(root.length)) : false;
    // In a bundle the library has no files of its own, and only the count of frames is left to go by.
    return frames.slice(depth).find(({ file }) => !isOwn(file));
  };
}

interface Host {
  readonly process?: { getBuiltinModule?(id: "fs"): { readFileSync(file: string, encoding: "utf8"): string } };
}

function contentsOf(file: string): string | undefined {
  try {
    return (globalThis as Host).process?.getBuiltinModule?.("fs").readFileSync(file, "utf8");
  } catch {
    // Code from `eval` or a server has no file, and an error about it must still be shown.
    return undefined;
  }
}

/** Leaves out what transpilers lay out in their own way, but not the ends of lines. */
const squeezed = (text: string): string => text.replace(/[^\S\n]+|[;,()'"]/g, "");
const joined = (text: string): string => squeezed(text).replaceAll("\n", "");

/** Enough of a span to tell it from others, and little enough to have no type annotation in it. */
const SNIPPET_LENGTH = 24;

/**
 * Looks for a site in the file of a call that was given its function. A transpiler may have rewritten the text. Then
 * the site's own words are looked for after the call, if `isInline` says that the function is likely to stand there.
 */
export function findSite(
  { source: { text }, start, end }: Site,
  call: Origin,
  isInline: boolean,
): Position | undefined {
  const lines = call && contentsOf(call.file)?.split("\n").map(squeezed);
  if (!call || !lines) return undefined;
  let length = 0;
  const ends = lines.map((line) => (length += line.length));
  const [all, from] = [lines.join(""), ends[call.line - 2] ?? 0];
  const positionOf = (offset: number): Position => ({ ...call, line: ends.findIndex((last) => last > offset) + 1 });

  const [whole, before] = [joined(text), joined(text.slice(0, start))];
  const [next, previous] = [all.indexOf(whole, from), all.lastIndexOf(whole, from)];
  if (next >= 0 || previous >= 0) return positionOf((next >= 0 ? next : previous) + before.length);

  const snippet = joined(text.slice(start, end)).slice(0, SNIPPET_LENGTH);
  if (!isInline || snippet === "") return undefined;
  const after = all.slice(from).split(snippet);
  const skipped = before.split(snippet).length;
  return skipped < after.length ? positionOf(from + after.slice(0, skipped).join(snippet).length) : undefined;
}
