// All pairs of bodies, read from the view or through shared tiles.
import { Body, gravity, SOFTENING, TILE, tiledGravity, Vector } from "../../examples/nbody/gravity.ts";
import { asObjects, plainGravity, randomBodies } from "../../examples/nbody/plain.ts";
import { cArray, cFunction, OPENMP, openMpPeer } from "../openmp.ts";
import { javaScriptPeer, type Peer, type Workload, warpweftPeer } from "../workload.ts";

export const nbody =
  (style: "plain" | "tiled"): Workload =>
  ({ device, queue, quick }) => {
    const count = quick ? 300 : 8192;
    const data = randomBodies(count);
    const out = new Float32Array(3 * count);

    const [bodies, accelerations] = [device.alloc(Body, count), device.alloc(Vector, count)];
    queue.copy(bodies, asObjects(data));
    const enqueue = {
      plain: () => queue.launch(gravity, { elements: count }, accelerations, bodies),
      tiled: () =>
        queue.launch(tiledGravity, { blocks: Math.ceil(count / TILE), threads: TILE }, accelerations, bodies),
    };
    const read = async (): Promise<number[]> => (await queue.read(accelerations)).flatMap(({ x, y, z }) => [x, y, z]);

    const cPeer = (name: string, flags: string[]): Peer => {
      const inC = cFunction("workloads/nbody.c", "void gravity(void *, void *, int, float)", flags);
      const input = cArray(data);
      return openMpPeer(out, (result) => inC(result, input, count, SOFTENING), name);
    };

    return {
      size: `${count} bodies`,
      tolerance: 1e-4,
      peers: [
        warpweftPeer(queue, enqueue[style], read),
        cPeer(OPENMP, []),
        cPeer("C, omp simd", ["-DREORDER_SUMS"]),
        javaScriptPeer(out, () => plainGravity(out, data)),
      ],
    };
  };
