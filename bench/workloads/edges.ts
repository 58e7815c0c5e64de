// Grayscale, blur and Sobel: stencils with clamped borders, and narrow stores.
import { edgeFilter } from "../../examples/edges/filter.ts";
import { plainEdgeFilter } from "../../examples/edges/plain.ts";
import { fillRandom, ONE_WAY, queued, workload } from "../workload.ts";

const widthOf = (height: number): number => (height * 16) / 9;

export const edges = workload({
  title: (height) => `Edge filter, ${widthOf(height)} x ${height}`,
  sizes: { usual: 2160, quick: 90 },
  tolerance: 0,
  // A value next to a half may round the other way in f32 than in JavaScript's f64.
  outliers: 0.001,
  indexes: true,
  input(height) {
    const shape: [number, number] = [height, widthOf(height)];
    const pixels = fillRandom(new Uint32Array(height * widthOf(height)), 0, 2 ** 32);
    return { shape, pixels, plainFilter: plainEdgeFilter(shape) };
  },
  output: (height) => new Uint8ClampedArray(height * widthOf(height)),
  warpweft(queue, { shape, pixels }) {
    const [picture, found] = [queue.device.from(pixels, shape), queue.device.alloc("u8clamped", shape)];
    const filter = edgeFilter(queue.device, shape);
    return queued(
      queue,
      () => filter(queue, found, picture),
      () => queue.read(found),
    );
  },
  native: {
    source: "edges",
    prototype: "void edges(void *, void *, void *, void *, void *, int, int)",
    arguments: ({ shape, pixels }) => [pixels, ...[0, 1, 2].map(() => new Float32Array(pixels.length)), ...shape],
    ways: { c: ONE_WAY, ispc: ONE_WAY },
  },
  javaScript: (out, { pixels, plainFilter }) => plainFilter(out, pixels),
});
