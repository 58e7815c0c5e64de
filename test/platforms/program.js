// A user's program, which runs as it stands in a page and under every runtime.
import { kernel, openDevice, readonlyView, transform, view } from "warpweft";

const addScaled = kernel([view("f32"), readonlyView("f32"), "f32"], (acc, y, x, scale) => {
  for (const i of acc.elements(y.length)) y[i] += scale * x[i];
});

export async function run(name) {
  const device = await openDevice(name, { threads: 2 });
  const queue = device.createQueue();
  const size = name === "debug" ? 100 : 2 ** 20;
  const x = device.from(Float32Array.from({ length: size }, (_, i) => i % 100));
  const y = device.alloc("f32", size, { memory: "unified" });
  transform(queue, y, (value) => Math.sqrt(value * value) + Math.exp(value - value), x);
  queue.launch(addScaled, { elements: size }, y, x, 2);
  const isRight = (await queue.read(y)).every((value, i) => value === 3 * (i % 100) + 1);
  queue.launch(addScaled, { elements: size }, y, x.subView(0, 7), 2);
  const fault = await queue.wait().catch((error) => error.code);
  return { backend: device.backend, name: device.name, isRight, fault };
}
