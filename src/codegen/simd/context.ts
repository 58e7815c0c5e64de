import type { MathMode, Operand } from "../../ir/nodes.ts";
import type { Report } from "../../ir/reports.ts";
import type { Divergence } from "./divergence.ts";
import type { Emitter } from "./emitter.ts";
import type { Frame } from "./frame.ts";
import type { Input, Register } from "./instructions.ts";
import type { SimdTarget, WarpLayout } from "./layout.ts";
import type { Values } from "./values.ts";

/** What the parts of the vectoriser share while they translate one program. */
export interface Context {
  readonly out: Emitter;
  readonly values: Values;
  readonly frame: Frame;
  readonly layout: WarpLayout;
  readonly target: SimdTarget;
  readonly divergence: Divergence;
  readonly math: MathMode;
  readonly uses: ReadonlyMap<Operand, number>;
  readonly blockIdx: readonly Register[];
  readonly warpIndex: Input;
  readonly reports: Report[];
}
