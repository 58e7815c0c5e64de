// A sum by warp shuffles, with one atomic addition a block: npm run warp-sum -- [--size N]
import { openDevice } from "warpweft";
import { check, commandLine, medianMilliseconds, randomFloats } from "../support.ts";
import { sumInto } from "./sum.ts";

const device = await openDevice();
const queue = device.createQueue();
const { size } = commandLine(device, { usual: 2 ** 24, debug: 1000 });

const data = randomFloats(size);
const values = device.from(data);
const total = device.alloc("f32", 1);

sumInto(queue, total, values);
const [sum] = await queue.read(total);

const time = await medianMilliseconds(() => {
  sumInto(queue, total, values);
  return queue.wait();
});
console.log(`${size} values add up to ${sum} in ${time.toFixed(2)} ms, by warps of ${device.warpSize}`);
console.log(`Device: ${device.backend}, ${device.name}`);

const expected = data.reduce((a, b) => a + b);
check([sum], [expected], 1e-5 * expected, "plain JavaScript");
