// What one turn of a nest costs with the lanes on this loop or that, in scalar statements. It is the same for all machines.
import { roundUp } from "../../../core/element-types.ts";
import { counterOf } from "../../../ir/analysis/loops.ts";
import { type Definitions, definitionsOf, dependsOn } from "../../../ir/analysis/use-def.ts";
import { memoised } from "../../../ir/maps.ts";
import type { Loop, Operand, Program, Statement } from "../../../ir/nodes.ts";
import { bodiesOf } from "../../../ir/walk.ts";
import type { LaunchFacts } from "../../facts.ts";
import { sizeWithPrelude } from "../../lower/numbers.ts";
import { type Fold, type Hazard, hazardsOf, reductionsOf } from "./independence.ts";
import { searchOf } from "./searches.ts";
import { isRegular, type Strides, stridesIn } from "./strides.ts";

export const LANES = 16;
/** Another way must cost less than this share of the usual one, as the estimates are rough. */
export const CLEAR_GAIN = 0.7;
const VECTOR_STATEMENT = 2 / LANES;
const GATHER = 5;
/** Of a load whose rows are transposed by squares. */
const TRANSPOSING = 1;
const SCATTER = 7;
const MASKING = 2;
/** Of combining the lanes of one value after a loop. A selection takes three such. */
const COMBINING = 25;
/** The guess for a loop whose length is an argument, and for one whose length is loaded, as a sparse row's is. */
const LONG_TURNS = 128;
const RAGGED_TURNS = 8;

export const statementsOf = (body: readonly Statement[]): number =>
  sizeWithPrelude(body, { hasFma: true, fast: false });

export function turnsBetween(first: Operand, end: Operand): number {
  const isKnown = first.kind === "constant" && end.kind === "constant";
  return isKnown ? Math.max(1, Math.abs(Number(end.value) - Number(first.value))) : LONG_TURNS;
}

/** An inner loop in lanes. */
interface Spread {
  readonly perTurn: number;
  readonly overhead: number;
  readonly hazards: readonly Hazard[];
  readonly selections?: number;
  /** It is a search, which ends at another turn for each row. */
  readonly endsEarly?: boolean;
}

/** What scalar code costs, with the loops in it that are better in lanes. */
interface Choice {
  readonly cost: number;
  readonly loops: readonly Loop[];
}

export class NestCosts {
  readonly definitions: Definitions;
  readonly along: (index: Operand) => Strides;
  readonly counterOf = memoised((loop: Loop) => counterOf(loop, this.definitions));
  /** Nothing for a loop that cannot run in lanes. */
  readonly spreadOf: (loop: Loop) => Spread | undefined;
  readonly #raggedTurns: number;
  readonly #isLoaded: (operand: Operand) => boolean;

  constructor(program: Program, facts: LaunchFacts) {
    const definitions = definitionsOf(program.body);
    this.definitions = definitions;
    this.#raggedTurns = facts.raggedTurns ?? RAGGED_TURNS;
    this.along = stridesIn(program, facts, definitions);
    // What is read from a fixed place is a size, as an argument would be.
    this.#isLoaded = dependsOn(definitions, (operand) => {
      const load = definitions.get(operand);
      return load?.kind === "load" && load.place.indices.some(({ kind }) => kind === "variable");
    });
    this.spreadOf = memoised((loop: Loop) => {
      const search = searchOf(loop);
      if (search) {
        const perTurn = this.inLanes(search.turn, search.counter.variable);
        return { hazards: [], overhead: 2 * COMBINING, perTurn, endsEarly: true };
      }
      const reductions = reductionsOf(loop, program.math);
      const hazards = reductions && hazardsOf(loop, reductions, definitions, facts.aliased);
      // What runs in order gives JavaScript's doubles to the last bit.
      const regroups = ({ carried, combiner }: Fold): boolean => combiner === "add" && carried.variable.type === "f64";
      if (!hazards || (program.isInOrder && reductions.folds.some(regroups))) return undefined;
      const selections = reductions.selections.length;
      const overhead = COMBINING * Math.max(reductions.folds.length + 3 * selections, 1);
      return { hazards, overhead, selections, perTurn: this.inLanes(loop.body, reductions.counter.variable) };
    });
  }

  /** Whether the data decide how long it is. */
  isRagged(loop: Loop): boolean {
    const counter = this.counterOf(loop);
    return !counter || [counter.initial, counter.limit].some(this.#isLoaded);
  }

  turnsOf(loop: Loop): number {
    const counter = this.counterOf(loop)!;
    return this.isRagged(loop) ? this.#raggedTurns : turnsBetween(counter.initial, counter.limit);
  }

  /** What a loop costs more for having other turns in each lane, as over a triangle. */
  #maskingOf(loop: Loop, index: Operand): number {
    if (this.isRagged(loop)) return 1;
    const { initial, limit } = this.counterOf(loop)!;
    const { ofValue } = this.along(index);
    return ofValue(initial) === ofValue(limit) ? 1 : MASKING;
  }

  /** With the lanes on the values of `index`. */
  inLanes(body: readonly Statement[], index: Operand, inSquares?: ReadonlySet<Statement>): number {
    let cost = 0;
    for (const statement of body) {
      const stride = "place" in statement ? this.along(index).ofPlace(statement.place) : 0;
      if (inSquares?.has(statement)) cost += TRANSPOSING;
      else if (!isRegular(stride)) cost += statement.kind === "load" ? GATHER : SCATTER;
      else
        cost += VECTOR_STATEMENT * (statement.kind === "compute" ? statementsOf([statement]) : Math.abs(stride!) || 1);
      const turns = statement.kind === "loop" ? this.turnsOf(statement) * this.#maskingOf(statement, index) : 1;
      for (const inner of bodiesOf(statement)) cost += turns * this.inLanes(inner, index, inSquares);
    }
    return cost;
  }

  inScalars(body: readonly Statement[], maySpread: boolean): Choice {
    const choices = body.flatMap((statement): Choice[] => {
      if (statement.kind === "compute") return [{ cost: statementsOf([statement]), loops: [] }];
      const inner = bodiesOf(statement).map((list) => this.inScalars(list, maySpread));
      if (statement.kind !== "loop") return [{ cost: 1, loops: [] }, ...inner];
      const turns = this.turnsOf(statement);
      const plain = { ...inner[0], cost: turns * inner[0].cost };
      const spread = maySpread && this.spreadOf(statement);
      if (!spread) return [plain];
      const cost = spread.overhead + roundUp(turns, LANES) * spread.perTurn;
      return [cost < plain.cost ? { cost, loops: [statement] } : plain];
    });
    return { cost: choices.reduce((sum, { cost }) => sum + cost, 0), loops: choices.flatMap(({ loops }) => loops) };
  }
}
