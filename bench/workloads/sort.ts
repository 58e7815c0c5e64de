// Sorting floats, against the typed array's own method. All first copy the unsorted keys, and that is timed too.
import { sort } from "warpweft";
import { fillRandom, powerOfTwo, queued, workload } from "../workload.ts";

export const floatSort = workload({
  title: (n) => `Sort, ${powerOfTwo(n)} f32`,
  sizes: { usual: 2 ** 22, quick: 2 ** 12 },
  target: { over: "js", ratio: 10 },
  tolerance: 0,
  input: (n) => fillRandom(new Float32Array(n), -1e6, 1e6),
  output: (n) => new Float32Array(n),
  warpweft(queue, input) {
    const [keys, unsorted] = [queue.device.alloc("f32", input.length), queue.device.from(input)];
    function enqueue(): void {
      queue.copy(keys, unsorted);
      sort(queue, keys);
    }
    return queued(queue, enqueue, () => queue.read(keys));
  },
  native: {
    source: "sort",
    prototype: "void sort(void *, void *, void *, int)",
    arguments: (keys) => [keys, new Float32Array(keys.length), keys.length],
    ways: { ispc: [["BITS=8"], ["BITS=11"]] },
  },
  javaScript(out, keys) {
    out.set(keys);
    out.sort();
  },
});
