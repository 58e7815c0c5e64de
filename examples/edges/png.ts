import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { getSystemErrorMap } from "node:util";
import { inflateSync } from "node:zlib";
import { PNG } from "pngjs";
import { fail } from "../support.ts";

export interface Picture {
  shape: [height: number, width: number];
  /** Red, green, blue and alpha, from the lowest byte up. */
  pixels: Uint32Array;
}

const SIGNATURE = Buffer.from("\x89PNG\r\n\x1a\n", "latin1");
const CHANNELS: Record<number, number> = { 0: 1, 2: 3, 3: 1, 4: 2, 6: 4 };

function orFail<T>(what: string, work: () => T): T {
  try {
    return work();
  } catch (error) {
    const { errno = 0, message, syscall } = error as NodeJS.ErrnoException;
    return fail(`${what}: ${(syscall && getSystemErrorMap().get(errno)?.[1]) ?? message}.`);
  }
}

/**
 * The file up to the end of its last chunk, once it is known to hold all its pixels. pngjs would make up missing ones
 * from unwritten memory, and refuses the bytes that some programs leave after the end.
 */
function completePng(bytes: Buffer): Buffer {
  const packed: Buffer[] = [];
  let end = SIGNATURE.length;
  for (let name = ""; name !== "IEND"; ) {
    const start = end;
    end += 12 + (start + 4 <= bytes.length ? bytes.readUInt32BE(start) : 0);
    if (end > bytes.length) throw new Error("the file is cut short");
    name = bytes.toString("latin1", start + 4, start + 8);
    if (name === "IDAT") packed.push(bytes.subarray(start + 8, end - 4));
  }
  const [width, height, depth, colorType] = [bytes.readUInt32BE(16), bytes.readUInt32BE(20), bytes[24], bytes[25]];
  const size = height * (1 + Math.ceil((width * depth * CHANNELS[colorType]) / 8));
  if (width * height === 0 || inflateSync(Buffer.concat(packed)).length < size) throw new Error("pixels are missing");
  return bytes.subarray(0, end);
}

/** Reads any kind of PNG as 8-bit RGBA. */
export function readPng(path: string): Picture {
  const bytes = orFail(`cannot read ${path}`, () => readFileSync(path));
  if (!SIGNATURE.equals(bytes.subarray(0, SIGNATURE.length))) fail(`${path} is not a PNG file.`);
  const png = orFail(`${path} is a damaged PNG`, () => PNG.sync.read(completePng(bytes)));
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
