// Combines the lanes of a vector into one scalar. Several vectors take their later steps together, in one register.
import { identityOf } from "../../ir/analysis/updates.ts";
import type { Operand, Reducer, Statement } from "../../ir/nodes.ts";
import { bitsOf, constant } from "../../ir/types.ts";
import { bodiesOf, resultsOf } from "../../ir/walk.ts";
import type { Input } from "../vector-ir/instructions.ts";
import type { Context } from "./context.ts";

/** A statement's need for the lanes of a value, combined. */
export interface Reduction {
  readonly combiner: Reducer;
  readonly value: Operand;
}

/** So far ahead a partner is looked for, which keeps the search linear. */
const MOST_STATEMENTS_APART = 64;

/** Each value's active lanes, combined. The order, and so the rounding, is the same however many values there are. */
export function reduceLanes(
  { out, layout, machine }: Pick<Context, "out" | "layout" | "machine">,
  combiner: Reducer,
  values: readonly Input[],
  mask: Input,
): readonly Input[] {
  if (layout.width === 1) return values;
  const { type } = values[0];
  const lanes = out.sources((lane) => lane);
  let partials: Input[] = values.map((one) =>
    out.asVector(out.compute("select", mask, one, identityOf(combiner, type))),
  );
  const places = values.map((_, vector) => ({ vector, lane: 0 }));
  for (let step = layout.width / 2; step >= 1; step /= 2) {
    const partners = lanes.map((lane) => lane ^ step);
    const alone = (one: Input): Input => out.compute(combiner, one, out.permute(one, partners));
    // Folding one register onto another takes no shuffle, so there is none to share.
    if (step * bitsOf(type) >= 8 * machine.registerBytes) {
      partials = partials.map(alone);
      continue;
    }
    const pairs = partials.flatMap((first, n) => (n % 2 === 0 ? [[first, partials.at(n + 1)] as const] : []));
    partials = pairs.map(([first, second]) => {
      if (!second) return alone(first);
      const from = (sources: readonly number[]): Input =>
        out.merge(
          first,
          second,
          sources.map((source, lane) => source + (lane & step ? out.lanes : 0)),
        );
      return out.compute(combiner, from(lanes), from(partners));
    });
    for (const place of places)
      [place.vector, place.lane] = [place.vector >> 1, place.lane + (place.vector & 1) * step];
  }
  return places.map(({ vector, lane }) => out.extract(partials[vector], constant("i32", lane)));
}

/** The reductions of one list of statements. Each is made with the like ones after it whose values are known by then. */
export class Reductions {
  readonly #context: Context;
  readonly #list: readonly Statement[];
  readonly #reductionOf: (statement: Statement) => Reduction | undefined;
  readonly #totals = new Map<Statement, Input>();

  constructor(context: Context, list: readonly Statement[], reductionOf: (one: Statement) => Reduction | undefined) {
    this.#context = context;
    this.#list = list;
    this.#reductionOf = reductionOf;
  }

  /** Nothing if the statement at this place of the list has no reduction. */
  totalAt(place: number, mask: Input): Input | undefined {
    const statement = this.#list[place];
    const first = this.#reductionOf(statement);
    if (!first || this.#totals.has(statement)) return this.#totals.get(statement);
    const { values, schedule } = this.#context;
    const [joined, later] = [new Map([[statement, first.value]]), new Set<Operand>(resultsOf(statement))];
    for (const other of this.#list.slice(place + 1, place + MOST_STATEMENTS_APART)) {
      // After a branch, other lanes may be on.
      if (joined.size >= schedule.mostJoinedReductions || bodiesOf(other).length > 0) break;
      const next = this.#totals.has(other) ? undefined : this.#reductionOf(other);
      const isAlike = next?.combiner === first.combiner && next.value.type === first.value.type;
      if (isAlike && !later.has(next.value)) joined.set(other, next.value);
      for (const result of resultsOf(other)) later.add(result);
    }
    const totals = reduceLanes(this.#context, first.combiner, [...joined.values()].map(values.lanesOf), mask);
    for (const [n, one] of [...joined.keys()].entries()) this.#totals.set(one, totals[n]);
    return totals[0];
  }
}
