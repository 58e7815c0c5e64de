// The heat equation on the unit square, with its rim held at 0: npm run heat -- [--size N]
import { openDevice } from "warpweft";
import { check, commandLine, milliseconds } from "../support.ts";
import { heatStep } from "./step.ts";

const device = await openDevice();
const queue = device.createQueue();
const { size } = commandLine(device, { usual: 256, debug: 24 });

const points = size + 1;
const spacing = 1 / size;
const rate = 0.2; // The time step over the spacing squared. Above 0.25 the scheme is unstable.
const timeStep = rate * spacing ** 2;
const steps = Math.ceil(0.01 / timeStep);

/** A wave that keeps its form as it fades. */
const closedForm = (time: number): Float64Array =>
  Float64Array.from({ length: points * points }, (_, i) => {
    const [y, x] = [Math.floor(i / points) * spacing, (i % points) * spacing];
    return Math.exp(-5 * Math.PI ** 2 * time) * Math.sin(Math.PI * x) * Math.sin(2 * Math.PI * y);
  });

let current = device.from(closedForm(0), [points, points]);
let next = device.alloc("f64", [points, points]);

const time = await milliseconds(async () => {
  for (let step = 0; step < steps; step++) {
    heatStep(queue, next, current, rate);
    [current, next] = [next, current];
  }
  await queue.wait();
});

console.log(`${steps} steps on ${points} x ${points} points in ${time.toFixed(0)} ms, compiling included`);
console.log(`Device: ${device.backend}, ${device.name}`);
// The scheme's own error falls with the square of the spacing.
check(await queue.read(current), closedForm(steps * timeStep), spacing ** 2, "the closed form");
