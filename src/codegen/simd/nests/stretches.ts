// Strip mining: a loop that counts up by one becomes a loop over stretches of its turns.
import type { CountedLoop } from "../../../ir/analysis/loops.ts";
import type { Builder } from "../../../ir/builder.ts";
import type { Loop, Operand, Variable } from "../../../ir/nodes.ts";
import { inline } from "../../../ir/rewrite.ts";

interface Manner {
  readonly inLanes?: boolean;
  /** Stands for the loop's own turn, from the carried values to their next ones. */
  readonly turn?: (held: readonly Operand[]) => readonly Operand[];
}

/** Takes up to `most` turns, a `u32`, from these carried values on, and gives those after them. */
type Take = (held: readonly Operand[], most: Operand, manner?: Manner) => readonly Operand[];

/** Adds what stands for the loop. `stretch` gets the carried values and the counter, and must take at least one turn. */
export function inStretches(
  build: Builder,
  { carried }: Loop,
  { counter, hoisted, turn: body, exit }: CountedLoop,
  stretch: (held: readonly Operand[], start: Operand, take: Take) => readonly Operand[],
): void {
  const parameters = carried.map(({ variable }) => variable);
  const at = parameters.indexOf(counter.variable);
  const ownTurn: Manner["turn"] = (held) =>
    inline(build, { parameters, body, results: carried.map(({ next }) => next) }, held);
  build.add(hoisted);
  const end = build.compute("add", counter.limit, Number(counter.reachesLimit));

  const take: Take = (starts, most, { inLanes, turn = ownTurn } = {}) => {
    const left = build.cast("convert", "u32", build.compute("sub", end, starts[at]));
    const stop = build.compute("add", starts[at], build.cast("convert", "i32", build.compute("min", left, most)));
    const types = starts.map(({ type }) => type);
    return build.block(types, (leave) => {
      const step = (held: Variable[]): readonly Operand[] => {
        build.if(build.compute("le", stop, held[at]), () => leave(...held));
        return turn(held);
      };
      const blocks = carried.map((one) => one.blocks);
      build.loop(starts, step, blocks);
      build.markLoop({ inLanes });
    });
  };

  const initial = carried.map((one) => one.initial);
  build.loop(initial, (held) => {
    const values = exit.values.map((value) => held[parameters.indexOf(value as Variable)] ?? value);
    build.if(build.compute("le", end, held[at]), () => build.add([{ ...exit, values }]));
    return stretch(held, held[at], take);
  });
}
