// From the IR's statements to C's, with the masks of warp operations tracked through branches, loops and exits.

import { counterOf } from "../../ir/analysis/loops.ts";
import { analyseUniformity, type Uniformity } from "../../ir/analysis/uniformity.ts";
import { definitionsOf } from "../../ir/analysis/use-def.ts";
import { containsEffect, Effect, hasEffect } from "../../ir/effects.ts";
import type {
  Barrier,
  Block,
  Carried,
  CheckIndex,
  If,
  Label,
  Loop,
  Operand,
  Require,
  Statement,
} from "../../ir/nodes.ts";
import type { Report } from "../../ir/reports.ts";
import { bodiesOf, escapesOf, forEachStatement, operandsOf, someStatement, valuesIn } from "../../ir/walk.ts";
import { reportedValues } from "../gpu/records.ts";
import {
  assign,
  atom,
  binary,
  call,
  type Expression,
  type GotoLabel,
  type Node,
  not,
  perform,
  type Slot,
  slot,
  unary,
  when,
} from "../gpu/syntax.ts";
import { Accesses } from "./accesses.ts";
import { Collectives } from "./collectives.ts";
import type { Environment } from "./environment.ts";
import { type Assumptions, expressionOf, toBits } from "./expressions.ts";
import type { CNames } from "./names.ts";
import { Sequence } from "./reconvergence.ts";
import { hasFaulted, reportFunction } from "./reporting.ts";
import type { TranslationUnit } from "./translation-unit.ts";
import { Values } from "./values.ts";

export interface Setting {
  readonly unit: TranslationUnit;
  readonly environment: Environment;
  readonly names: CNames;
  readonly assumptions: Assumptions;
  /** The C for a variable that the body does not define. */
  given(operand: Operand): Expression;
}

/** A loop that may be waiting for a thread that has faulted looks at its launch's record once in so many turns. */
const TURNS_PER_LOOK = 256;

/** Whether every turn only looks at the same words again. Without a pause, that would slow down whoever is to write them. */
function onlyPolls(loop: Loop): boolean {
  const { body } = loop;
  const definitions = definitionsOf([loop]);
  const polls = (one: Statement): boolean =>
    one.kind === "atomic" && one.operation === "load" && !operandsOf(one).some((index) => definitions.has(index));
  const works = (one: Statement): boolean =>
    !polls(one) && hasEffect(one, Effect.reads | Effect.writes | Effect.repeats | Effect.meetsBlock);
  return someStatement(body, polls) && !someStatement(body, works) && !counterOf(loop, definitions);
}

export class CWriter {
  readonly reports: Report[] = [];
  readonly collectives: Collectives;
  readonly values: Values;
  readonly #setting: Setting;
  readonly #body: readonly Statement[];
  readonly #accesses: Accesses;
  readonly #mayFault: boolean;
  /** Who must be converged somewhere in a statement. */
  readonly #convergence = new Map<Statement, "block" | "warp">();
  /** Absent where there is no warp operation, as only masks need it. */
  readonly #uniformity: Uniformity | undefined;
  readonly #exits = new Map<Label, { readonly target: GotoLabel; readonly slots: readonly Slot[] }>();
  readonly #carriedSlots = new Map<Operand, Slot>();

  constructor(setting: Setting, body: readonly Statement[], results: readonly Operand[] = []) {
    const { unit, environment, names, given } = setting;
    this.#setting = setting;
    this.#body = body;
    this.values = new Values(unit, names, body, results, given);
    this.collectives = new Collectives(unit, environment.thread());
    this.#accesses = new Accesses(unit, environment, this.values, names);
    this.#mayFault = containsEffect(body, Effect.faults);
    for (const statement of body) this.#findConvergence(statement);
    if ([...this.#convergence.values()].includes("warp")) this.#uniformity = analyseUniformity({ body });
  }

  write(): Node[] {
    return this.#list(this.#body, this.collectives.everyLane()).nodes;
  }

  #findConvergence(statement: Statement): "block" | "warp" | undefined {
    const inner = bodiesOf(statement).flatMap((list) => list.map((one) => this.#findConvergence(one)));
    const isOfWarp = hasEffect(statement, Effect.meetsWarp);
    const isOfBlock = hasEffect(statement, Effect.meetsBlock) || inner.includes("block");
    if (isOfBlock || isOfWarp || inner.includes("warp")) this.#convergence.set(statement, isOfBlock ? "block" : "warp");
    return this.#convergence.get(statement);
  }

  #list(body: readonly Statement[], mask: Expression, first: readonly Node[] = []): Sequence {
    const sequence = new Sequence(this.collectives, this.#setting.names, mask);
    sequence.nodes.push(...first);
    const checks: CheckIndex[] = [];
    for (const [n, statement] of body.entries()) {
      if (statement.kind === "checkIndex") {
        checks.push(statement);
        if (body[n + 1]?.kind !== "checkIndex") this.#check(checks.splice(0), sequence.nodes);
        continue;
      }
      const scope = this.#convergence.get(statement);
      if (scope === "block") this.values.settle("loads", sequence.nodes);
      const hasVoted = scope !== undefined && sequence.reconverge(scope);
      // The vote on faults was a barrier already.
      if (!hasVoted || statement.kind !== "barrier" || statement.vote) this.#statement(statement, sequence);
    }
    return sequence;
  }

  #statement(statement: Statement, sequence: Sequence): void {
    const { values, collectives } = this;
    const { unit, environment, assumptions } = this.#setting;
    const { nodes, mask } = sequence;
    switch (statement.kind) {
      case "compute":
        values.define(
          statement.result,
          expressionOf(unit, statement, statement.operands.map(values.take), assumptions),
          nodes,
        );
        break;
      case "position": {
        const { result, of } = statement;
        if (result.name && !result.name.startsWith(of)) values.define(result, environment.position(statement), nodes);
        else values.alias(result, environment.position(statement));
        break;
      }
      case "load":
        this.#accesses.load(statement, nodes);
        break;
      case "store":
        this.#accesses.store(statement, nodes);
        break;
      case "atomic":
        this.#accesses.atomic(statement, nodes);
        break;
      case "require":
        this.#check([statement], nodes);
        break;
      case "print":
        nodes.push(this.#tell(statement, nodes)[0]);
        break;
      case "if":
        this.#if(statement, sequence);
        break;
      case "block":
        this.#block(statement, sequence);
        break;
      case "exit": {
        const { target, slots } = this.#exits.get(statement.label)!;
        values.assignAll(
          statement.values.map((value, n) => [slots[n], values.take(value)]),
          nodes,
        );
        nodes.push({ kind: "jump", target, divergent: this.#uniformity?.divergenceAt(statement) !== undefined });
        break;
      }
      case "loop":
        this.#loop(statement, sequence);
        break;
      case "barrier":
        this.#barrier(statement, nodes);
        break;
      case "fence":
        values.settle("loads", nodes);
        nodes.push(
          perform(statement.scope === "warp" ? collectives.sync(mask) : atom(unit.dialect.fences[statement.scope])),
        );
        break;
      case "warpVote":
        values.compute(statement.result, collectives.vote(statement.of, mask, values.take(statement.predicate)), nodes);
        break;
      case "shuffle": {
        const { result, value, selector, width } = statement;
        values.compute(result, collectives.shuffle(statement, mask, [value, selector, width].map(values.take)), nodes);
        break;
      }
      case "warpCombine":
        values.compute(statement.result, collectives.combine(statement, mask, values.take(statement.value)), nodes);
        break;
      default:
        throw new Error(`A ${statement.kind} statement was not lowered.`);
    }
  }

  /** The call that makes a report, and its values, which may be read again. */
  #tell(report: Report, nodes: Node[]): [tell: Node, values: Expression[]] {
    const { unit, environment } = this.#setting;
    const buffer = report.kind === "print" ? "log" : "fault";
    const all = report.kind === "checkIndex" ? [report.index, report.extent] : valuesIn(report.message);
    const held = all.map((operand) => this.values.hold(operand, nodes));
    const types = reportedValues(report).map(({ type }) => type);
    const id = environment.parameter({ of: "kernelId", type: "u32" }, "kernel_id");
    const index = atom(`${this.reports.push(report) - 1}u`);
    const name = reportFunction(unit, buffer, types);
    return [perform(call(name, environment.reportBuffer(buffer), id, index, ...held.slice(0, types.length))), held];
  }

  /** Checks that follow each other, with one branch for all. */
  #check(checks: readonly (CheckIndex | Require)[], nodes: Node[]): void {
    const { unit } = this.#setting;
    const cases = checks.map((check) => {
      const [tell, [index, extent]] = this.#tell(check, nodes);
      if (check.kind === "require") return { tell, condition: not(this.values.take(check.condition)) };
      return { tell, condition: binary(toBits(unit, check.index.type, index), ">=", toBits(unit, "i32", extent)) };
    });
    const anyFails = cases.map(({ condition }) => condition).reduce((a, b) => binary(a, "||", b));
    const tellFirst = cases
      .slice(0, -1)
      .reduceRight<Node>(
        (otherwise, { condition, tell }) => ({ kind: "if", condition, whenTrue: [tell], whenFalse: [otherwise] }),
        cases.at(-1)!.tell,
      );
    nodes.push(when(call("__builtin_expect", anyFails, atom("0")), tellFirst, { kind: "fail" }));
  }

  #barrier({ vote }: Barrier, nodes: Node[]): void {
    if (!vote) {
      nodes.push(this.collectives.barrier());
      return;
    }
    const predicate = this.values.take(vote.predicate);
    const count = this.collectives.blockVote(
      vote.of === "count" ? "count" : "any",
      vote.of === "all" ? not(predicate) : predicate,
      nodes,
    );
    const result = vote.of === "count" ? count : binary(count, vote.of === "all" ? "==" : "!=", atom("0"));
    this.values.compute(vote.result, result, nodes);
  }

  #if(statement: If, { nodes, mask }: Sequence): void {
    const parts = this.#convergence.has(statement) && this.#uniformity?.varies(statement.condition);
    const condition = parts ? this.values.hold(statement.condition, nodes) : this.values.take(statement.condition);
    this.values.settle("all", nodes);
    let masks = [mask, mask];
    if (parts) {
      const taken = slot(this.collectives.maskType, this.#setting.names.fresh("taken"));
      nodes.push(assign(taken, this.collectives.ballot(mask, condition)));
      masks = [taken, binary(mask, "&", unary("~", taken))];
    }
    const whenTrue = this.#list(statement.whenTrue, masks[0]).nodes;
    nodes.push({ kind: "if", condition, whenTrue, whenFalse: this.#list(statement.whenFalse, masks[1]).nodes });
  }

  #block({ label, results, body }: Block, { nodes, mask }: Sequence): void {
    this.values.settle("all", nodes);
    // A result that is always the same variable of the block's loop is that variable, as the loop left it.
    const last = body.at(-1);
    let sources: (Operand | undefined)[] | undefined;
    if (last?.kind === "loop") {
      forEachStatement(body, (exit) => {
        if (exit.kind !== "exit" || exit.label !== label) return;
        sources = exit.values.map((value, n) => (!sources || sources[n] === value ? value : undefined));
      });
    }
    const slots = results.map((result, n) => {
      const carried = last?.kind === "loop" && last.carried.find(({ variable }) => variable === sources?.[n]);
      if (!carried) return this.values.newSlot(result);
      this.values.alias(result, this.#slotOf(carried));
      return this.#slotOf(carried);
    });
    const target = { name: this.#setting.names.fresh(`after_${label.name}`) };
    this.#exits.set(label, { target, slots });
    nodes.push({ kind: "block", target, body: this.#list(body, mask).nodes });
  }

  #slotOf({ variable }: Carried): Slot {
    if (!this.#carriedSlots.has(variable)) this.#carriedSlots.set(variable, this.values.newSlot(variable));
    return this.#carriedSlots.get(variable)!;
  }

  #loop(loop: Loop, { nodes, mask }: Sequence): void {
    const { values } = this;
    const { names, unit } = this.#setting;
    const scope = this.#convergence.get(loop);
    // The variable that the loop first computes with is most likely its counter. A `for` wants it last.
    const test = loop.body[0]?.kind === "compute" ? loop.body[0].operands : [];
    const carried = loop.carried.toSorted(
      (a, b) => Number(test.includes(a.variable)) - Number(test.includes(b.variable)),
    );
    const initial = carried.map((one) => assign(this.#slotOf(one), values.take(one.initial)));
    values.settle("all", nodes);

    const escapes = escapesOf(loop.body);
    const parts = (exit: Statement): boolean =>
      exit.kind === "exit" && escapes.has(exit.label) && this.#uniformity?.divergenceAt(exit) !== undefined;
    const looping =
      scope === "warp" && someStatement(loop.body, parts) && slot(this.collectives.maskType, names.fresh("looping"));
    if (looping) nodes.push(assign(looping, mask));
    const look = this.#lookForFaults(loop, nodes);
    nodes.push(...initial);

    const sequence = this.#list(loop.body, looping || mask, look);
    values.assignAll(
      carried.map((one) => [this.#slotOf(one), values.take(one.next)]),
      sequence.nodes,
    );
    if (scope) sequence.reconverge(scope);
    if (looping) values.assignAll([[looping, sequence.mask]], sequence.nodes);
    if (unit.dialect.tuned.ww_pause && onlyPolls(loop)) {
      sequence.nodes.push(perform(call(unit.function("ww_pause", "void", [], () => ""))));
    }
    nodes.push({ kind: "loop", body: sequence.nodes });
  }

  /** What each turn starts with if the loop may be waiting for another block, which may have faulted. */
  #lookForFaults({ body }: Loop, nodes: Node[]): Node[] {
    const listens = (inner: Statement): boolean =>
      inner.kind === "atomic" ? this.values.isUsed(inner.result) : inner.kind === "fence" && inner.scope === "device";
    if (!this.#mayFault || !someStatement(body, listens)) return [];
    const turns = slot("u32", this.#setting.names.fresh("turns"));
    nodes.push(assign(turns, atom("0u")));
    const isDue = binary(binary(turns, "%", atom(`${TURNS_PER_LOOK}u`)), "==", atom("0u"));
    const faulted = binary(
      hasFaulted(this.#setting.unit, this.#setting.environment.reportBuffer("fault")),
      "!=",
      atom("0u"),
    );
    return [assign(turns, binary(turns, "+", atom("1"))), when(binary(isDue, "&&", faulted), { kind: "fail" })];
  }
}
