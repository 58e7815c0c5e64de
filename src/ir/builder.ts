import type { Site } from "../core/source.ts";
import type { Axis, Carried, Combiner, Label, Loop, Operand, Position, Statement, Type, Variable } from "./nodes.ts";
import { type Operation, resultType } from "./operations.ts";
import { constant, variable } from "./types.ts";

/** An operand, or a number that takes the type of the operand beside it. */
export type Term = Operand | number | bigint;

export type Conversion = "convert" | "wrap" | "saturate" | "bitcast";

/** Writes statements for a pass. All of them get one site: that of the statement which they replace. */
export class Builder {
  statements: Statement[] = [];
  readonly site: Site;

  constructor(site: Site) {
    this.site = site;
  }

  add(statements: readonly Statement[]): void {
    for (const statement of statements) this.statements.push(statement);
  }

  compute(operation: Operation, ...terms: Term[]): Variable {
    const { type } = terms.findLast((term) => typeof term === "object") as Operand;
    const operands = terms.map((term) => (typeof term === "object" ? term : constant(type, term)));
    const result = variable(resultType(operation, type));
    this.statements.push({ kind: "compute", site: this.site, result, operation, operands });
    return result;
  }

  cast(operation: Conversion, type: Type, value: Operand): Operand {
    if (value.type === type) return value;
    const result = variable(type);
    this.statements.push({ kind: "compute", site: this.site, result, operation, operands: [value] });
    return result;
  }

  position(of: Position["of"], axis: Axis = 0): Variable {
    const result = variable("i32", of);
    this.statements.push({ kind: "position", site: this.site, result, of, axis });
    return result;
  }

  /** The value of the warp's active lanes, combined. */
  acrossWarp(combiner: Combiner, value: Operand): Variable {
    const result = variable(value.type);
    this.statements.push({ kind: "warpCombine", site: this.site, result, mode: "reduce", combiner, value });
    return result;
  }

  if(condition: Operand, whenTrue: () => void, expected?: boolean): void {
    const arm = this.collect(whenTrue);
    this.statements.push({ kind: "if", site: this.site, condition, expected, whenTrue: arm, whenFalse: [] });
  }

  block(types: readonly Type[], body: (exit: (...values: Operand[]) => void) => void): Variable[] {
    const { site } = this;
    const label: Label = { name: "done" };
    const results = types.map((type) => variable(type));
    const inner = this.collect(() => body((...values) => this.statements.push({ kind: "exit", site, label, values })));
    this.statements.push({ kind: "block", site, label, results, body: inner });
    return results;
  }

  /** `body` gets the carried values and returns their next ones. `blocks` has an entry for each, if any is a long sum. */
  loop(
    initial: readonly Operand[],
    body: (current: Variable[]) => readonly Operand[],
    blocks: readonly Carried["blocks"][] = [],
  ): void {
    const current = initial.map(({ type }) => variable(type));
    let carried: Carried[] = [];
    const inner = this.collect(() => {
      carried = body(current).map((next, n) => ({
        variable: current[n],
        initial: initial[n],
        next,
        blocks: blocks[n],
      }));
    });
    this.statements.push({ kind: "loop", site: this.site, carried, body: inner });
  }

  /** `for (index = begin; index < end; index += step)`. `turn` gives the next carried values, and this their last. */
  count(
    begin: Operand,
    end: Operand,
    initial: readonly Operand[],
    turn: (index: Variable, current: Variable[]) => readonly Operand[],
    { step = 1, inLanes = false } = {},
  ): Variable[] {
    const types = initial.map(({ type }) => type);
    return this.block(types, (exit) => {
      this.loop([begin, ...initial], ([index, ...current]) => {
        this.if(this.compute("le", end, index), () => exit(...current));
        const next = turn(index, current);
        return [this.compute("add", index, step), ...next];
      });
      if (inLanes) this.markLoop({ inLanes });
    });
  }

  /** Gives hints to the loop that was just written. */
  markLoop(hints: Pick<Loop, "inLanes" | "rarelyRepeats">): void {
    this.statements.push({ ...(this.statements.pop() as Loop), ...hints });
  }

  /** Gives the statements that `write` adds, in place of keeping them. */
  collect(write: () => void): Statement[] {
    const outer = this.statements;
    const inner: Statement[] = [];
    this.statements = inner;
    write();
    this.statements = outer;
    return inner;
  }
}
