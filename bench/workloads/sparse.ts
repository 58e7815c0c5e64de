// A matrix in compressed sparse rows, times a vector: gathers.
import { kernel, readonlyView, view } from "warpweft";
import { cArray, cFunction, openMpPeer } from "../openmp.ts";
import { fillRandom, javaScriptPeer, type Workload, warpweftPeer } from "../workload.ts";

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

export const sparse: Workload = ({ device, queue, quick }) => {
  const rows = quick ? 2 ** 10 : 2 ** 20;
  const starts = Int32Array.from({ length: rows + 1 }, (_, row) => row * PER_ROW);
  const columns = fillRandom(new Int32Array(rows * PER_ROW), 0, rows);
  const values = fillRandom(new Float32Array(rows * PER_ROW));
  const x = fillRandom(new Float32Array(rows));
  const out = new Float32Array(rows);

  const y = device.alloc("f32", rows);
  const views = [device.from(starts), device.from(columns), device.from(values), device.from(x)] as const;
  const inC = cFunction("workloads/sparse.c", "void sparse_product(void *, void *, void *, void *, void *, int)");
  const inputs = [starts, columns, values, x].map(cArray);

  return {
    size: `2^${Math.log2(rows)} rows of ${PER_ROW}`,
    tolerance: 1e-5,
    peers: [
      warpweftPeer(
        queue,
        () => queue.launch(sparseProduct, { elements: rows }, y, ...views),
        () => queue.read(y),
      ),
      openMpPeer(out, (result) => inC(result, ...inputs, rows)),
      javaScriptPeer(out, () => plainProduct(out, starts, columns, values, x)),
    ],
  };
};
