// The heat equation on two devices in one process: npm run heat-two-devices -- [--size N] [DEVICE DEVICE]
import { createView, openDevice } from "warpweft";
import { commandLine, milliseconds } from "../support.ts";
import { fingerprint, Slab } from "./slab.ts";
import { Wave } from "./wave.ts";

const usual = await openDevice();
const { size, files: names } = commandLine(usual, { usual: 256, debug: 24 }, 2);
const devices = [names[0] ? await openDevice(names[0]) : usual, await openDevice(names[1])];
const wave = new Wave(size);
const { points, steps } = wave;

const cut = Math.floor((points - 2) / 2);
const upper = new Slab(devices[0], wave.rows(0, cut + 2), points);
const lower = new Slab(devices[1], wave.rows(cut, points - cut), points);

const time = await milliseconds(async () => {
  for (let step = 0; step < steps; step++) {
    const [upperEdge, upperStepped] = [upper.row(upper.height), upper.stepped];
    // Events alone keep the devices in step: neither can overwrite an edge before the other has copied it.
    upper.step(undefined, (queue) => {
      queue.waitFor(lower.stepped);
      queue.copy(upper.row(upper.height + 1), lower.row(1));
    });
    lower.step((queue) => {
      queue.waitFor(upperStepped);
      queue.copy(lower.row(0), upperEdge);
    }, undefined);
  }
  await Promise.all([upper.queue.wait(), lower.queue.wait()]);
});

const result = new Float64Array((points - 2) * points);
const whole = createView(result, [points - 2, points]);
upper.queue.copy(whole.subView([0, 0], upper.ownRows.shape), upper.ownRows);
upper.queue.copy(whole.subView([cut, 0], lower.ownRows.shape), lower.ownRows);
await upper.queue.wait();

console.log(`${steps} steps on ${points} x ${points} points in ${time.toFixed(0)} ms, compiling included`);
for (const device of devices) console.log(`Device: ${device.backend}, ${device.name}`);
console.log(`Fingerprint: ${fingerprint(result)}`);
wave.check(result, 1);
