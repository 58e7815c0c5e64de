import type { Source } from "../core/source.ts";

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
    const root = /^(.*[\\/])language[\\/]origin\.[jt]s/.exec(own)?.[1];
    const isOwn = (file: string): boolean =>
      root ? file.startsWith(root) && /^(language|algorithms|runtime)[\\/]/.test(file.slice(root.length)) : false;
    // In a bundle the library has no files of its own, and only the count of frames is left to go by.
    return frames.slice(depth).find(({ file }) => !isOwn(file));
  };
}
