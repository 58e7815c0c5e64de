/**
 * Keeps the terms for an element of an adjoint in a register, for as long as more may come.
 *
 *     for j { dx[i] += f(j) }   =>   total = 0; for j { total += f(j) }; if (total != 0) dx[i] += total
 */
import { hoistCopy } from "../analysis/invariance.ts";
import { computationOf, definitionsOf } from "../analysis/use-def.ts";
import { memoised } from "../maps.ts";
import type { Atomic, Memory, Operand, Place, Statement } from "../nodes.ts";
import { constant, loadedType } from "../types.ts";
import { escapesOf, someStatement } from "../walk.ts";
import { replaceStatements } from "./prepare.ts";
import { int, placeIn, Writer } from "./writer.ts";

export const isAddition = (statement: Statement): statement is Atomic =>
  statement.kind === "atomic" && statement.operation === "add";

const ordersThreads = ({ kind }: Statement): boolean => kind === "barrier" || kind === "fence";

/** The sum of what is to be added to one element. It is a local array of one, which back ends make a value. */
export class PendingSum {
  readonly #place: Place;
  readonly #cell: Place;

  constructor(out: Writer, place: Place) {
    const type = loadedType(place.type);
    this.#place = place;
    this.#cell = placeIn(out.scratch("total", type, 1), int(0));
    out.store(this.#cell, constant(type, -0));
  }

  add(out: Writer, term: Operand): void {
    out.store(this.#cell, out.compute("add", out.load(this.#cell), term));
  }

  /** If no term has come, no check has shown that the element exists. */
  flush(out: Writer, isInView = false): void {
    const total = out.load(this.#cell);
    const add = (): void => void out.atomic("add", this.#place, total);
    if (isInView) add();
    else out.if(out.compute("ne", total, 0), add);
  }
}

/** For each loop, takes out the additions whose element is the same in all its turns. */
export const sumAcrossLoops = (body: readonly Statement[], isAdjoint: (memory: Memory) => boolean): Statement[] =>
  replaceStatements(body, (block) => {
    const isLoop = block.kind === "block" && block.body.length === 1 && block.body[0].kind === "loop";
    if (!isLoop || escapesOf([block]).size > 0 || someStatement([block], ordersThreads)) return [block];
    const [before, after] = [new Writer(block.site), new Writer(block.site)];
    const inside = definitionsOf([block]);
    const hoisted = memoised((operand: Operand): Operand | undefined => {
      const made = computationOf(operand, inside);
      return made ? hoistCopy(before, made, hoisted)?.[0] : inside.has(operand) ? undefined : operand;
    });
    const isOnlyAddedTo = memoised(
      (memory: Memory): boolean =>
        isAdjoint(memory) &&
        !someStatement([block], (one) => "place" in one && one.place.memory === memory && !isAddition(one)),
    );
    const loop = replaceStatements([block], (one) => {
      if (!isAddition(one) || !isOnlyAddedTo(one.place.memory)) return [one];
      const indices = one.place.indices.map(hoisted);
      if (!indices.every((index) => index !== undefined)) return [one];
      const [sum, out] = [new PendingSum(before, { ...one.place, indices }), new Writer(one.site)];
      sum.add(out, one.operands[0]);
      sum.flush(after);
      return out.statements;
    });
    return after.statements.length > 0 ? [...before.statements, ...loop, ...after.statements] : [block];
  });
