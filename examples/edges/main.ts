// Finds the edges in a picture: npm run edges -- [photo.png [out.png]]
import { openDevice } from "warpweft";
import { check, commandLine, fail, medianMilliseconds, milliseconds } from "../support.ts";
import { choosePicture } from "./files.ts";
import { edgeFilter } from "./filter.ts";
import { plainEdgeFilter } from "./plain.ts";
import { readPng, writePng } from "./png.ts";

const device = await openDevice().catch((error) => fail(error.message));
const queue = device.createQueue();
const { size, files } = commandLine(device, { usual: 1920, debug: 64 }, 2);
const { input, output } = await choosePicture(queue, size, files, "edges");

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
