/**
 * Constant folding, common-subexpression elimination, store forwarding and if-conversion, and then dead code.
 *
 *     a = load x[i]; b = load x[i]; c = b * 1; if (true) store y[i], a + c   =>   a = load x[i]; store y[i], a + a
 */
import { containsEffect, Effect, hasEffect } from "../effects.ts";
import { numbering, ScopedMap } from "../maps.ts";
import type { Block, Compute, If, Load, Operand, Place, Routine, Statement } from "../nodes.ts";
import { mapOperands, mapStatement } from "../rewrite.ts";
import { constant } from "../types.ts";
import { fallsThrough, forEachStatement } from "../walk.ts";
import { reduce } from "./algebra.ts";
import { removeDeadCode } from "./dead-code.ts";
import { flatten, MOST_SPECULATED } from "./if-conversion.ts";

export function simplify(
  body: readonly Statement[],
  options: { readonly aliased: boolean },
  mostSpeculated?: number,
): Statement[] {
  return simplifyRoutine({ parameters: [], body, results: [] }, options.aliased, mostSpeculated).body;
}

function countBranches(body: readonly Statement[]): number {
  let count = 0;
  forEachStatement(body, ({ kind }) => (kind === "if" || kind === "block") && count++);
  return count;
}

export function simplifyRoutine(
  routine: Routine,
  aliased = false,
  mostSpeculated = MOST_SPECULATED,
): Routine & { readonly body: Statement[] } {
  // A uniform load that became the varying value just stored there could put a barrier under divergent control.
  const forwardsStores = !containsEffect(routine.body, Effect.meetsBlock);
  function once({ parameters, body, results }: Routine): Routine & { readonly body: Statement[] } {
    const simplifier = new Simplifier(aliased, forwardsStores, mostSpeculated);
    const [simplified, kept] = [simplifier.list(body), results.map(simplifier.use)];
    return { parameters, body: removeDeadCode(simplified, kept), results: kept };
  }
  const first = once(routine);
  // A flattened block's statements meet those around them, and a lost branch frees its condition, only in a second round.
  return countBranches(first.body) < countBranches(routine.body) ? once(first) : first;
}

/** What a table holds at constant indices. */
function entryAt({ memory, indices }: Place): Operand | undefined {
  if (memory.space !== "table") return undefined;
  let at = 0;
  for (const [axis, index] of indices.entries()) {
    const n = index.kind === "constant" ? Number(index.value) : -1;
    if (n < 0 || n >= memory.shape[axis]) return undefined;
    at = at * memory.shape[axis] + n;
  }
  return constant(memory.element, memory.values[at]);
}

class Simplifier {
  readonly #mostSpeculated: number;
  readonly #aliased: boolean;
  readonly #forwardsStores: boolean;
  readonly #replaced = new Map<Operand, Operand>();
  readonly #definitions = new Map<Operand, Compute>();
  readonly #available = new ScopedMap<string, Operand>();
  readonly #number = numbering();
  /** How often each memory may have changed so far. A load is reused only while these counts stand. */
  readonly #writes = new Map<string, number>();
  #synchronisations = 0;

  constructor(aliased: boolean, forwardsStores: boolean, mostSpeculated: number) {
    this.#mostSpeculated = mostSpeculated;
    this.#forwardsStores = forwardsStores;
    this.#aliased = aliased;
  }

  readonly list = (body: readonly Statement[]): Statement[] =>
    this.#available.scope(() => {
      const out: Statement[] = [];
      this.#append(body, out);
      return out;
    });

  readonly use = (operand: Operand): Operand => {
    const replacement = this.#replaced.get(operand);
    return replacement ? this.use(replacement) : operand;
  };

  #append(body: readonly Statement[], out: Statement[]): void {
    for (const statement of body) {
      if (statement.kind === "compute") {
        this.#compute(statement, out);
        continue;
      }
      if (statement.kind === "if") this.#if(statement, out);
      else if (statement.kind === "block") this.#block(statement, out);
      else this.#other(statement, out);
      if (!fallsThrough(out)) return;
    }
  }

  #if(statement: If, out: Statement[]): void {
    const condition = this.use(statement.condition);
    if (condition.kind === "constant") {
      this.#append(condition.value ? statement.whenTrue : statement.whenFalse, out);
      return;
    }
    const [whenTrue, whenFalse] = [this.list(statement.whenTrue), this.list(statement.whenFalse)];
    const inner = this.#definitions.get(condition);
    if (inner?.operation !== "not") {
      out.push({ ...statement, condition, whenTrue, whenFalse });
      return;
    }
    const expected = statement.expected === undefined ? undefined : !statement.expected;
    out.push({ ...statement, condition: inner.operands[0], expected, whenTrue: whenFalse, whenFalse: whenTrue });
  }

  #block(statement: Block, out: Statement[]): void {
    const block = { ...statement, body: this.list(statement.body) };
    const flat = flatten(block, this.#mostSpeculated);
    for (const inner of flat?.statements ?? [block]) out.push(inner);
    for (const [n, value] of (flat?.results ?? []).entries()) this.#replaced.set(block.results[n], value);
  }

  readonly #definitionOf = (operand: Operand): Compute | undefined => this.#definitions.get(operand);

  #compute(old: Compute, out: Statement[]): void {
    let statement = mapOperands(old, this.use);
    const { site, result } = statement;
    for (;;) {
      const reduction = reduce(statement, this.#definitionOf);
      if (!reduction) break;
      if ("kind" in reduction) return void this.#replaced.set(result, reduction);
      statement = { kind: "compute", site, result, operation: reduction.operation, operands: reduction.operands };
    }
    this.#definitions.set(result, statement);
    const key = `${statement.operation} ${result.type} ${this.#operandsKey(statement.operands)}`;
    if (this.#isNew(key, result)) out.push(statement);
  }

  /** If it is not, the earlier value stands for it from here on. */
  #isNew(key: string, result: Operand): boolean {
    const earlier = this.#available.get(key);
    if (earlier) this.#replaced.set(result, earlier);
    else this.#available.set(key, result);
    return !earlier;
  }

  #other(old: Statement, out: Statement[]): void {
    // What a loop writes late in one turn, it has written before the next.
    if ("carried" in old) forEachStatement(old.body, this.#noteEffects);
    else this.#noteEffects(old);
    let statement = mapStatement(old, this.use, this.list);
    if ("carried" in statement && !fallsThrough(statement.body)) {
      statement = { ...statement, carried: statement.carried.map((one) => ({ ...one, next: one.variable })) };
    }
    if (statement.kind === "require") {
      const { condition } = statement;
      const key = `require ${this.#operandsKey([condition])}`;
      if ((condition.kind === "constant" && condition.value) || this.#available.get(key)) return;
      this.#available.set(key, condition);
    }
    const entry = statement.kind === "load" ? entryAt(statement.place) : undefined;
    if (entry) {
      this.#replaced.set((statement as Load).result, entry);
      return;
    }
    if (statement.kind === "checkIndex") {
      const key = `check ${this.#operandsKey([statement.index, statement.extent])}`;
      if (this.#available.get(key)) return;
      this.#available.set(key, statement.index);
    }
    if (statement.kind === "position" && !this.#isNew(`${statement.of} ${statement.axis}`, statement.result)) return;
    if (statement.kind === "load" && !this.#isNew(this.#placeKey(statement.place), statement.result)) return;
    if (this.#forwardsStores && statement.kind === "store" && statement.place.type === statement.value.type) {
      this.#available.set(this.#placeKey(statement.place), statement.value);
    }
    out.push(statement);
  }

  /** Equal for places that may be the same bytes. Two fields of one view of structs never are. */
  #aliasClass({ memory, offset }: Pick<Place, "memory" | "offset">): string {
    return this.#aliased && memory.space === "argument" ? "arguments" : `${this.#number(memory)} ${offset}`;
  }

  readonly #noteEffects = (statement: Statement): void => {
    if (!hasEffect(statement, Effect.synchronises | Effect.writes)) return;
    const place =
      statement.kind === "store" || (statement.kind === "atomic" && statement.table !== undefined)
        ? statement.place
        : statement.kind === "clear" && { memory: statement.memory, offset: 0 };
    if (place) this.#writes.set(this.#aliasClass(place), (this.#writes.get(this.#aliasClass(place)) ?? 0) + 1);
    else this.#synchronisations++;
  };

  #placeKey({ memory, indices, type, offset }: Place): string {
    const age = `${this.#synchronisations} ${this.#writes.get(this.#aliasClass({ memory, offset }))}`;
    return `load ${this.#number(memory)} ${type} ${offset} ${age} ${this.#operandsKey(indices)}`;
  }

  #operandsKey(operands: readonly Operand[]): string {
    let key = "";
    for (let n = 0; n < operands.length; n++) {
      const operand = operands[n];
      if (operand.kind === "variable") key += `${this.#number(operand)},`;
      else key += `${operand.type}:${Object.is(operand.value, -0) ? "-0" : operand.value},`;
    }
    return key;
  }
}
