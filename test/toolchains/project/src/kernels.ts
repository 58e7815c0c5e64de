import { kernel, readonlyView, struct, view } from "warpweft";
import meet, { clamped, Parity, same, square, TILE, WEIGHTS } from "./geometry.js";

const HALF = 7 / 2;

/** Blurs each tile as a ring, and adds up the squares of all the results. */
export const blurTiles = kernel(
  [view("i32"), view("i32"), readonlyView("i32")],
  (acc, out, total, input) => {
    const tile = acc.shared("i32", TILE);
    const { x: thread } = acc.threadIdx;
    tile[thread] = same(input[acc.globalIdx.x]!);
    meet(acc);
    let sum = 0;
    for (let tap = 0; tap < WEIGHTS.length; tap++) sum += WEIGHTS[tap]! * tile[(thread + tap) % TILE]!;
    const blurred = clamped((sum / 16) | 0);
    out[acc.globalIdx.x] = blurred;
    const ofWarp = acc.warp.reduce(square(blurred), "add");
    if (acc.warp.lane === 0) acc.atomicAdd(total, 0, ofWarp);
  },
  { uses: () => ({ meet, clamped, same, square, TILE, WEIGHTS }) },
);

export const Sample = struct({ steps: "i32", peak: "i32", wave: "f64", bell: "f32" });

/** Control flow that minifiers rewrite, and the float functions that the library itself has in the kernel language. */
export const sample = kernel(
  [view(Sample), readonlyView("i32")],
  (acc, out, input) => {
    const halve = (value: number, by = 2): number => (value / by) | 0;
    for (const i of acc.elements(out.length)) {
      let [value, steps, peak] = [Math.abs(input[i]!) + 1, 0, 0];
      climbing: while (true) {
        if (value > peak) peak = value;
        switch (value & 1) {
          case Parity.Even:
            value = halve(value);
            break;
          default:
            if (value === 1) break climbing;
            value = 3 * value + 1;
        }
        steps += value > 100 ? 1 : 0;
      }
      const x = input[i]! / 1000.0;
      const [φ, 𝑏] = [HALF * x, 2 + x];
      const wave = Math.sin(φ) + Math.log(𝑏) + Math.min(Infinity, 𝑏 ** x) + Math.atan2(x, 2);
      out[i] = { steps, peak, wave, bell: Math.exp(-acc.f32(x * x)) };
    }
  },
  { uses: () => ({ HALF, Parity }) },
);
