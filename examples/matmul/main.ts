// A matrix product in shared tiles: npm run matmul -- [--size N]
import { openDevice } from "warpweft";
import { check, commandLine, medianMilliseconds, randomFloats } from "../support.ts";
import { multiply } from "./multiply.ts";
import { plainMultiply } from "./plain.ts";

const device = await openDevice();
const queue = device.createQueue();
const { size } = commandLine(device, { usual: 512, debug: 20 });

const [left, right] = [randomFloats(size * size), randomFloats(size * size)];
const a = device.from(left, [size, size]);
const b = device.from(right, [size, size]);
const c = device.alloc("f32", [size, size]);

multiply(queue, c, a, b);
const product = await queue.read(c);

const time = await medianMilliseconds(() => {
  multiply(queue, c, a, b);
  return queue.wait();
});
console.log(
  `${size} x ${size} matrices in ${time.toFixed(2)} ms, ${((2 * size ** 3) / time / 1e6).toFixed(1)} GFLOP/s`,
);
console.log(`Device: ${device.backend}, ${device.name}`);

const expected = new Float32Array(size * size);
plainMultiply(expected, left, right, size);
check(product, expected, 1e-5 * size, "plain JavaScript");
