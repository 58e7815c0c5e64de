import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { getSystemErrorMap } from "node:util";
import { PNG } from "pngjs";
import { fail } from "../support.ts";

export interface Picture {
  shape: [height: number, width: number];
  /** Red, green, blue and alpha, from the lowest byte up. */
  pixels: Uint32Array;
}

const SIGNATURE = Buffer.from("\x89PNG\r\n\x1a\n", "latin1");
const END_CHUNK = Buffer.from("\0\0\0\0IEND\xae\x42\x60\x82", "latin1");

function orFail<T>(what: string, work: () => T): T {
  try {
    return work();
  } catch (error) {
    const { errno = 0, message, syscall } = error as NodeJS.ErrnoException;
    return fail(`${what}: ${(syscall && getSystemErrorMap().get(errno)?.[1]) ?? message}.`);
  }
}

/** Reads any kind of PNG as 8-bit RGBA. */
export function readPng(path: string): Picture {
  const bytes = orFail(`cannot read ${path}`, () => readFileSync(path));
  if (!SIGNATURE.equals(bytes.subarray(0, SIGNATURE.length))) fail(`${path} is not a PNG file.`);
  // Some programs leave bytes after the last chunk, and pngjs refuses those.
  const end = bytes.indexOf(END_CHUNK);
  if (end < 0) fail(`${path} is cut short: the end of the PNG is missing.`);
  const png = orFail(`${path} is a damaged PNG`, () => PNG.sync.read(bytes.subarray(0, end + END_CHUNK.length)));
  if (png.data.length === 0) fail(`${path} has no pixels.`);
  return { shape: [png.height, png.width], pixels: new Uint32Array(new Uint8Array(png.data).buffer) };
}

/** Writes 32-bit pixels as colour, and bytes as gray. */
export function writePng(path: string, [height, width]: Picture["shape"], pixels: Uint32Array | Uint8ClampedArray) {
  const colorType = pixels instanceof Uint32Array ? 6 : 0;
  const png = { height, width, data: Buffer.from(pixels.buffer, pixels.byteOffset, pixels.byteLength) } as PNG;
  orFail(`cannot write ${path}`, () => {
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, PNG.sync.write(png, { colorType, inputColorType: colorType, filterType: 4 }));
  });
}
