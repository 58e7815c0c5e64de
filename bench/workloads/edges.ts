// Grayscale, blur and Sobel: stencils with clamped borders, and narrow stores.
import { edgeFilter } from "../../examples/edges/filter.ts";
import { plainEdgeFilter } from "../../examples/edges/plain.ts";
import { cArray, cFunction, openMpPeer } from "../openmp.ts";
import { fillRandom, javaScriptPeer, type Workload, warpweftPeer } from "../workload.ts";

export const edges: Workload = ({ device, queue, quick }) => {
  const shape: [number, number] = quick ? [90, 160] : [2160, 3840];
  const size = shape[0] * shape[1];
  const data = fillRandom(new Uint32Array(size), 0, 2 ** 32);
  const out = new Uint8ClampedArray(size);

  const [pixels, found] = [device.from(data, shape), device.alloc("u8clamped", shape)];
  const [filter, plainFilter] = [edgeFilter(device, shape), plainEdgeFilter(shape)];
  const inC = cFunction("workloads/edges.c", "void edges(void *, void *, void *, void *, void *, int, int)");
  const scratch = new Float32Array(size);
  const inputs = [data, scratch, scratch, scratch].map(cArray);

  return {
    size: `${shape[1]} x ${shape[0]}`,
    tolerance: 0,
    // A value next to a half may round the other way in f32 than in JavaScript's f64.
    outliers: 0.001,
    peers: [
      warpweftPeer(
        queue,
        () => filter(queue, found, pixels),
        () => queue.read(found),
      ),
      openMpPeer(out, (result) => inC(result, ...inputs, ...shape)),
      javaScriptPeer(out, () => plainFilter(out, data)),
    ],
  };
};
