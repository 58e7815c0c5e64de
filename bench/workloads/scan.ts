// An inclusive prefix sum, against a serial loop in C.
import { scan } from "warpweft";
import { cArray, cFunction, openMpPeer } from "../openmp.ts";
import { fillRandom, javaScriptPeer, type Workload, warpweftPeer } from "../workload.ts";

function plainScan(sums: Int32Array, values: Int32Array): void {
  let sum = 0;
  for (let i = 0; i < values.length; i++) {
    sum = (sum + values[i]) | 0;
    sums[i] = sum;
  }
}

export const prefixSum: Workload = ({ device, queue, quick }) => {
  const n = quick ? 2 ** 16 : 2 ** 25;
  const data = fillRandom(new Int32Array(n), -1000, 1000);
  const out = new Int32Array(n);
  const [sums, values] = [device.alloc("i32", n), device.from(data)];
  const inC = cFunction("workloads/scan.c", "void scan(void *, void *, int)");
  const input = cArray(data);

  return {
    size: `2^${Math.log2(n)} i32`,
    tolerance: 0,
    peers: [
      warpweftPeer(
        queue,
        () => scan(queue, sums, values, (a, b) => a + b, 0),
        () => queue.read(sums),
      ),
      openMpPeer(out, (result) => inC(result, input, n), "serial C"),
      javaScriptPeer(out, () => plainScan(out, data)),
    ],
  };
};
