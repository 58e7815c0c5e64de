import type { SimdMachine } from "../vector-ir/instructions.ts";
import type { ROW_SQUARES } from "./nests/row-squares.ts";
import type { PREFETCHING } from "./passes/prefetch.ts";

/** A machine, with the passes that only some gain from. Its target brings those, so that a page need not fetch them. */
export interface Machine extends SimdMachine {
  readonly prefetching?: typeof PREFETCHING;
  readonly rowSquares?: typeof ROW_SQUARES;
}
