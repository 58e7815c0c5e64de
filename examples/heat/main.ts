// The heat equation on one device: npm run heat -- [--size N]
import { openDevice } from "warpweft";
import { commandLine, milliseconds } from "../support.ts";
import { heatStep } from "./step.ts";
import { RATE, Wave } from "./wave.ts";

const device = await openDevice(undefined, { requires: ["f64"] });
const queue = device.createQueue();
const wave = new Wave(commandLine(device, { usual: 256, debug: 24 }).size);
const { points, steps } = wave;

let current = device.from(wave.rows(0, points), [points, points]);
let next = device.alloc("f64", [points, points]);

const time = await milliseconds(async () => {
  for (let step = 0; step < steps; step++) {
    heatStep(queue, next, current, RATE);
    [current, next] = [next, current];
  }
  await queue.wait();
});

console.log(`${steps} steps on ${points} x ${points} points in ${time.toFixed(0)} ms, compiling included`);
console.log(`Device: ${device.backend}, ${device.name}`);
wave.check(await queue.read(current));
