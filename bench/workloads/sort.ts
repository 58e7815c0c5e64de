// Sorting floats, against the typed array's own method. Both first copy the unsorted keys, and that is timed too.
import { sort } from "warpweft";
import { fillRandom, javaScriptPeer, type Workload, warpweftPeer } from "../workload.ts";

export const floatSort: Workload = ({ device, queue, quick }) => {
  const n = quick ? 2 ** 12 : 2 ** 22;
  const data = fillRandom(new Float32Array(n), -1e6, 1e6);
  const out = new Float32Array(n);
  const [keys, unsorted] = [device.alloc("f32", n), device.from(data)];

  function onDevice(): void {
    queue.copy(keys, unsorted);
    sort(queue, keys);
  }
  function inJavaScript(): void {
    out.set(data);
    out.sort();
  }

  return {
    size: `2^${Math.log2(n)} f32`,
    tolerance: 0,
    peers: [warpweftPeer(queue, onDevice, () => queue.read(keys)), javaScriptPeer(out, inJavaScript)],
  };
};
