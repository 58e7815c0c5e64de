// The cost of one small launch, against that of one parallel region.
import { kernel, readonlyView, transform, view } from "warpweft";
import { fillRandom, ONE_WAY, queued, workload } from "../workload.ts";

const LENGTH = 64;

export const scale = kernel(
  [view("f32"), readonlyView("f32"), "f32"],
  (acc, y, x, factor) => {
    for (const i of acc.elements(y.length)) y[i] = factor * x[i];
  },
  { name: "scale" },
);

function plainScale(y: Float32Array, x: Float32Array, factor: number): void {
  for (let i = 0; i < y.length; i++) y[i] = factor * x[i];
}

const STYLES = {
  queued: { title: "Small launch, queued", target: { microseconds: 5 } },
  waited: { title: "Small launch and wait", target: { microseconds: 50 } },
  transform: { title: "Small transform, queued", target: undefined },
};

export const launches = (style: keyof typeof STYLES) =>
  workload({
    title: (count) => `${STYLES[style].title}, each of ${count.toLocaleString("en")}`,
    sizes: { usual: 10_000, quick: 100 },
    target: STYLES[style].target,
    tolerance: 0,
    timesOneCall: true,
    input: (count) => ({ count, values: fillRandom(new Float32Array(LENGTH)) }),
    output: () => new Float32Array(LENGTH),
    warpweft(queue, { count, values }) {
      const [y, x] = [queue.device.alloc("f32", LENGTH), queue.device.from(values)];
      const enqueue = async (): Promise<void> => {
        for (let launch = 0; launch < count; launch++) {
          if (style === "transform") transform(queue, y, (value, factor) => factor * value, x, launch);
          else queue.launch(scale, { elements: LENGTH }, y, x, launch);
          if (style === "waited") await queue.wait();
        }
      };
      return queued(queue, enqueue, () => queue.read(y));
    },
    native: {
      source: "launch",
      prototype: "void launches(void *, void *, int, int)",
      arguments: ({ count, values }) => [values, LENGTH, count],
      ways: { c: ONE_WAY },
    },
    javaScript(out, { count, values }) {
      for (let launch = 0; launch < count; launch++) plainScale(out, values, launch);
    },
  });
