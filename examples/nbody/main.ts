// The pull of every body on every other, with and without shared tiles: npm run nbody -- [--size N]
import { openDevice } from "warpweft";
import { check, commandLine, medianMilliseconds } from "../support.ts";
import { Body, gravity, TILE, tiledGravity, Vector } from "./gravity.ts";
import { asObjects, plainGravity, randomBodies } from "./plain.ts";

const device = await openDevice();
const queue = device.createQueue();
const { size } = commandLine(device, { usual: 8192, debug: 70 });
console.log(`Device: ${device.backend}, ${device.name}`);

const data = randomBodies(size);
const expected = new Float32Array(3 * size);
plainGravity(expected, data);

const bodies = device.alloc(Body, size);
queue.copy(bodies, asObjects(data));

for (const [title, kernel, grid] of [
  ["From the view", gravity, { elements: size }],
  ["In shared tiles", tiledGravity, { blocks: Math.ceil(size / TILE), threads: TILE }],
] as const) {
  const accelerations = device.alloc(Vector, size);
  queue.launch(kernel, grid, accelerations, bodies);
  const result = (await queue.read(accelerations)).flatMap(({ x, y, z }) => [x, y, z]);

  const time = await medianMilliseconds(() => {
    queue.launch(kernel, grid, accelerations, bodies);
    return queue.wait();
  });
  console.log(`${title}: ${size} bodies in ${time.toFixed(2)} ms`);
  check(result, expected, 1e-3, "plain JavaScript");
}
