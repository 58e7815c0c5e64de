// Kernel text with which the threads of a block combine their values in order. It needs `combine`, `neutral` and `Held`.
import type { Symmetry } from "../language/symmetry.ts";
import type { Block } from "./strategy.ts";

const WARP_OPERATIONS: readonly Symmetry["operation"][] = ["add", "min", "max", "and", "or", "xor"];

export function powersBelow(limit: number): string {
  let list = "";
  for (let power = 1; 2 * power <= limit; power *= 2) list += list ? `, ${power}` : power;
  return `[${list}]`;
}

/** Defines `thread`, `warp`, `lane`, `THREADS`, `LANES` and `WARPS`. */
export const blockText = ({ threads, warpSize, warps }: Block): string => `
  const THREADS = ${threads}, LANES = ${warpSize}, WARPS = ${warps};
  const thread = acc.threadIdx.x, { warp } = acc, { lane } = warp;`;

/** Defines `reduceWarp`, whose result is the first lane's. The operator sees only neighbouring runs. */
export const reduceWarpText = ({ warpSize }: Block): string => `
  const reduceWarp = (own) => {
    let value = own;
    for (const distance of ${powersBelow(warpSize)}) {
      const next = warp.shflDown(value, distance);
      if ((lane & (2 * distance - 1)) === 0) value = combine(value, next);
    }
    return value;
  };`;

/** Defines `reduceBlock`, whose result is the first thread's. */
export const reduceBlockText = (block: Block): string => `${reduceWarpText(block)}
  const reduceBlock = (own) => {
    let value = reduceWarp(own);
    if (WARPS === 1) return value;
    const totals = acc.shared(Held, WARPS);
    if (lane === 0) totals[warp.index] = value;
    acc.syncBlock();
    if (thread === 0) for (let other = 1; other < WARPS; other++) value = combine(value, totals[other]);
    acc.syncBlock();
    return value;
  };`;

/** Defines `scanWarp`, which is inclusive. `operation` is what `combine` does, if that is known. */
export function scanWarpText({ warpSize }: Block, operation: Symmetry["operation"]): string {
  if (WARP_OPERATIONS.includes(operation)) return `\n  const scanWarp = (own) => warp.scan(own, "${operation}");`;
  return `
  const scanWarp = (own) => {
    let value = own;
    for (const distance of ${powersBelow(warpSize)}) {
      const earlier = warp.shflUp(value, distance);
      if (lane >= distance) value = combine(earlier, value);
    }
    return value;
  };`;
}

/** Defines `scanBlock`, which is exclusive. A barrier must stand between two turns of a loop that calls it. */
export const scanBlockText = (
  block: Block,
  operation: Symmetry["operation"],
): string => `${scanWarpText(block, operation)}
  const scanBlock = (own) => {
    const totals = acc.shared(Held, WARPS);
    const inclusive = scanWarp(own);
    const earlier = warp.shflUp(inclusive, 1);
    if (lane === LANES - 1) totals[warp.index] = inclusive;
    acc.syncBlock();
    let before = neutral;
    for (let other = 0; other < WARPS - 1; other++) if (other < warp.index) before = combine(before, totals[other]);
    return lane === 0 ? before : combine(before, earlier);
  };`;
