// The cost of one small launch, against that of one parallel region.
import { kernel, readonlyView, transform, view } from "warpweft";
import { cArray, cFunction, openMpPeer } from "../openmp.ts";
import { fillRandom, javaScriptPeer, type Workload, warpweftPeer } from "../workload.ts";

const LENGTH = 64;

const scale = kernel(
  [view("f32"), readonlyView("f32"), "f32"],
  (acc, y, x, factor) => {
    for (const i of acc.elements(y.length)) y[i] = factor * x[i];
  },
  { name: "scale" },
);

function plainScale(y: Float32Array, x: Float32Array, factor: number): void {
  for (let i = 0; i < y.length; i++) y[i] = factor * x[i];
}

export const launches =
  (style: "queued" | "waited" | "transform"): Workload =>
  ({ device, queue, quick }) => {
    const count = quick ? 100 : 10_000;
    const data = fillRandom(new Float32Array(LENGTH));
    const out = new Float32Array(LENGTH);

    const [y, x] = [device.alloc("f32", LENGTH), device.from(data)];
    const enqueue = async (): Promise<void> => {
      for (let launch = 0; launch < count; launch++) {
        if (style === "transform") transform(queue, y, (value, factor) => factor * value, x, launch);
        else queue.launch(scale, { elements: LENGTH }, y, x, launch);
        if (style === "waited") await queue.wait();
      }
    };

    const inC = cFunction("workloads/launch.c", "void launches(void *, void *, int, int)");
    const input = cArray(data);

    return {
      size: `each of ${count}`,
      operations: count,
      tolerance: 0,
      peers: [
        warpweftPeer(queue, enqueue, () => queue.read(y)),
        openMpPeer(out, (result) => inC(result, input, LENGTH, count)),
        javaScriptPeer(out, () => {
          for (let launch = 0; launch < count; launch++) plainScale(out, data, launch);
        }),
      ],
    };
  };
