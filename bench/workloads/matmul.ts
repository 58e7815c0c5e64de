// A matrix product in shared tiles, against the loops in i, k, j order.
import { multiply } from "../../examples/matmul/multiply.ts";
import { plainMultiply } from "../../examples/matmul/plain.ts";
import { cArray, cFunction, openMpPeer } from "../openmp.ts";
import { fillRandom, javaScriptPeer, type Workload, warpweftPeer } from "../workload.ts";

export const matmul: Workload = ({ device, queue, quick }) => {
  const size = quick ? 48 : 1024;
  const matrix = (): Float32Array => new Float32Array(size * size);
  const [out, left, right] = [matrix(), fillRandom(matrix()), fillRandom(matrix())];
  const [c, a, b] = [out, left, right].map((array) => device.from(array, [size, size]));
  const inC = cFunction("workloads/matmul.c", "void multiply(void *, void *, void *, long)");
  const inputs = [left, right].map(cArray);

  return {
    size: `${size}² f32`,
    tolerance: 1e-5,
    peers: [
      warpweftPeer(
        queue,
        () => multiply(queue, c, a, b),
        () => queue.read(c),
      ),
      openMpPeer(out, (result) => inC(result, ...inputs, size)),
      javaScriptPeer(out, () => plainMultiply(out, left, right, size)),
    ],
  };
};
