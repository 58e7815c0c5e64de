// Finds the edges in a picture: npm run edges -- [photo.png [out.png]]
import { statSync } from "node:fs";
import { parse, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { openDevice } from "warpweft";
import { check, commandLine, fail, medianMilliseconds, milliseconds } from "../support.ts";
import { edgeFilter } from "./filter.ts";
import { plainEdgeFilter } from "./plain.ts";
import { readPng, writePng } from "./png.ts";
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

const device = await openDevice().catch((error) => fail(error.message));
const queue = device.createQueue();
const { size, files } = commandLine(device, { usual: 1920, debug: 64 }, 2);

// npm runs scripts in the package's folder, and keeps the user's own in INIT_CWD.
const [named, chosenOutput] = files.map((file) => resolve(process.env.INIT_CWD ?? "", file));
const input = named ?? resolve(OUT_FOLDER, "weave.png");
const output = chosenOutput ?? resolve(OUT_FOLDER, `${parse(input).name}-edges.png`);
if (isSameFile(input, output)) fail(`${output} is the input. Name another file for the output.`);
if (!named) {
  const weave = await drawWeave(queue, size);
  writePng(input, weave.shape, weave.pixels);
}

const { shape, pixels } = readPng(input);
console.log(`Device:   ${device.backend}, ${device.name}`);
console.log(`Picture:  ${input}, ${shape[1]} x ${shape[0]}`);

// Both versions are timed from one host array to another, so the copies to and from the device count.
const edges = new Uint8ClampedArray(pixels.length);
const pixelsOnDevice = device.alloc("u32", shape);
const edgesOnDevice = device.alloc("u8clamped", shape);
const filter = edgeFilter(device, shape);
async function findEdges(): Promise<void> {
  queue.copy(pixelsOnDevice, pixels);
  filter(queue, edgesOnDevice, pixelsOnDevice);
  queue.copy(edges, edgesOnDevice);
  await queue.wait();
}
const firstTime = await milliseconds(findEdges);
const time = await medianMilliseconds(findEdges);

const expected = new Uint8ClampedArray(pixels.length);
const plainFilter = plainEdgeFilter(shape);
plainFilter(expected, pixels);
const plainTime = await medianMilliseconds(() => plainFilter(expected, pixels));

console.log(`Compile:  ${Math.max(0, firstTime - time).toFixed(0)} ms, for the first run only`);
console.log(`Filter:   ${time.toFixed(2)} ms, against ${plainTime.toFixed(2)} ms in plain JavaScript`);
console.log(`Speed-up: ${(plainTime / time).toFixed(1)}x`);
// The kernels compute in f32 and JavaScript in f64, so a value may round to the next gray level.
check(edges, expected, 1, "plain JavaScript");
writePng(output, shape, edges);
console.log(`Wrote ${output}`);
