// Histogram equalisation of a picture: npm run equalise -- [photo.png [out.png]]
import { openDevice } from "warpweft";
import { choosePicture } from "../edges/files.ts";
import { readPng, writePng } from "../edges/png.ts";
import { check, commandLine, fail, medianMilliseconds } from "../support.ts";
import { brightness, equalise } from "./equalise.ts";

function plainEqualise(pixels: Uint32Array): Uint8ClampedArray {
  const counts = new Float64Array(256);
  for (const pixel of pixels) counts[brightness(pixel)]++;
  let darker = 0;
  const changes = counts.map((count, level) => {
    darker += count;
    return Math.round((255 * (darker - count / 2)) / pixels.length) - level;
  });
  const bytes = new Uint8ClampedArray(pixels.buffer);
  return bytes.map((byte, n) => (n % 4 === 3 ? byte : byte + changes[brightness(pixels[n >> 2])]));
}

const device = await openDevice().catch((error) => fail(error.message));
const queue = device.createQueue();
const { size, files } = commandLine(device, { usual: 1920, debug: 64 }, 2);
const { input, output } = await choosePicture(queue, size, files, "equalised");

const { shape, pixels } = readPng(input);
const [before, after] = [device.from(pixels, shape), device.alloc("u32", shape)];
function run(): Promise<void> {
  equalise(queue, after, before);
  return queue.wait();
}
await run();
const time = await medianMilliseconds(run);
const result = await queue.read(after);

console.log(`Device:  ${device.backend}, ${device.name}`);
console.log(`Picture: ${input}, ${shape[1]} x ${shape[0]}, equalised in ${time.toFixed(2)} ms`);
// The kernel computes in f32 and JavaScript in f64, so a value may round to the next level.
check(new Uint8Array(result.buffer), plainEqualise(pixels), 1, "plain JavaScript");
writePng(output, shape, result);
console.log(`Wrote ${output}`);
