// A matrix in compressed sparse rows, times a vector: gathers.
import { kernel, readonlyView, view } from "warpweft";
import { fillRandom, ONE_WAY, powerOfTwo, queued, workload } from "../workload.ts";

const PER_ROW = 16;

const sparseProduct = kernel(
  [view("f32"), readonlyView("i32"), readonlyView("i32"), readonlyView("f32"), readonlyView("f32")],
  (acc, y, starts, columns, values, x) => {
    for (const row of acc.elements(y.length)) {
      let sum = 0;
      for (let k = starts[row]; k < starts[row + 1]; k++) sum += values[k] * x[columns[k]];
      y[row] = sum;
    }
  },
  { name: "sparseProduct" },
);

function plainProduct(y: Float32Array, starts: Int32Array, columns: Int32Array, values: Float32Array, x: Float32Array) {
  for (let row = 0; row < y.length; row++) {
    let sum = 0;
    for (let k = starts[row]; k < starts[row + 1]; k++) sum += values[k] * x[columns[k]];
    y[row] = sum;
  }
}

export const sparse = workload({
  title: (rows) => `Sparse matrix times vector, ${powerOfTwo(rows)} rows of ${PER_ROW}`,
  sizes: { usual: 2 ** 20, quick: 2 ** 10 },
  target: { over: "c", ratio: 0.9 },
  tolerance: 1e-5,
  indexes: true,
  input: (rows) => ({
    starts: new Int32Array(rows + 1).map((_, row) => row * PER_ROW),
    columns: fillRandom(new Int32Array(rows * PER_ROW), 0, rows),
    values: fillRandom(new Float32Array(rows * PER_ROW)),
    x: fillRandom(new Float32Array(rows)),
  }),
  output: (rows) => new Float32Array(rows),
  warpweft(queue, { starts, columns, values, x }) {
    const { device } = queue;
    const y = device.alloc("f32", x.length);
    const views = [device.from(starts), device.from(columns), device.from(values), device.from(x)] as const;
    return queued(
      queue,
      () => queue.launch(sparseProduct, { elements: y.length }, y, ...views),
      () => queue.read(y),
    );
  },
  native: {
    source: "sparse",
    prototype: "void sparse_product(void *, void *, void *, void *, void *, int)",
    arguments: ({ starts, columns, values, x }) => [starts, columns, values, x, x.length],
    ways: { c: ONE_WAY, ispc: [[], ["LANE_FOR_EACH_ROW"]] },
  },
  javaScript: (out, { starts, columns, values, x }) => plainProduct(out, starts, columns, values, x),
});
