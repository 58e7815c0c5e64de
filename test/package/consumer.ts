// A user's program. scripts/check-package.sh compiles and runs it against the installed package.
import { kernel, openDevice, readonlyView, stencil, transform, view } from "warpweft";

const addScaled = kernel([view("f32"), readonlyView("f32"), "f32"], (acc, y, x, scale) => {
  for (const i of acc.elements(y.length)) y[i] = y[i]! + scale * x[i]!;
});

const device = await openDevice();
const queue = device.createQueue();
const x = device.from(Float32Array.of(1, 2, 4, 8));
const y = device.alloc("f32", 4);

transform(
  queue,
  y,
  stencil((u) => u.at(1) - u.at(0), { border: "wrap" }),
  x,
);
queue.launch(addScaled, { elements: y.length }, y, x, 10);

export function neverCalled(): void {
  // @ts-expect-error: the declarations know the kernel's element types.
  queue.launch(addScaled, { elements: 4 }, device.alloc("i32", 4), x, 10);
}

const result = (await queue.read(y)).join();
if (result !== "11,22,44,73") throw new Error(`${device.backend} gave ${result}`);
console.log(`${device.backend} works`);
