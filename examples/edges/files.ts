import { statSync } from "node:fs";
import { parse, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import type { Queue } from "warpweft";
import { fail } from "../support.ts";
import { writePng } from "./png.ts";
import { drawWeave } from "./weave.ts";

const OUT_FOLDER = process.env.EDGES_OUT_FOLDER ?? fileURLToPath(new URL("../../out", import.meta.url));

/** Sees through links and other spellings of a path. */
function isSameFile(path: string, other: string): boolean {
  try {
    const [a, b] = [statSync(path, { bigint: true }), statSync(other, { bigint: true })];
    return a.dev === b.dev && a.ino === b.ino;
  } catch {
    return false;
  }
}

/** The files of the command line. Without an input, it draws one of this width; the output's name ends in `suffix`. */
export async function choosePicture(queue: Queue, width: number, files: readonly string[], suffix: string) {
  // npm runs scripts in the package's folder, and keeps the user's own in INIT_CWD.
  const [named, chosenOutput] = files.map((file) => resolve(process.env.INIT_CWD ?? "", file));
  const input = named ?? resolve(OUT_FOLDER, "weave.png");
  const output = chosenOutput ?? resolve(OUT_FOLDER, `${parse(input).name}-${suffix}.png`);
  if (isSameFile(input, output)) fail(`${output} is the input. Name another file for the output.`);
  if (!named) {
    const weave = await drawWeave(queue, width);
    writePng(input, weave.shape, weave.pixels);
  }
  return { input, output };
}
