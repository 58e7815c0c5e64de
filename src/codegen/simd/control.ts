import { Effect, hasOnly } from "../../ir/effects.ts";
import type {
  Atomic,
  Block,
  Carried,
  Exit,
  If,
  Label,
  Loop,
  Operand,
  Position,
  Statement,
  Variable,
} from "../../ir/nodes.ts";
import { isCheap } from "../../ir/passes/if-conversion.ts";
import { constant } from "../../ir/types.ts";
import { fallsThrough, resultsOf, someStatement } from "../../ir/walk.ts";
import { FALSE } from "../vector-ir/builder.ts";
import type { Input, JumpLabel, Register } from "../vector-ir/instructions.ts";
import { emitLoad, emitStore } from "./accesses.ts";
import { emitAtomic, emitScatteredUpdates, isScatteredUpdate, reductionOfUpdate } from "./atomics.ts";
import { emitIndexCheck, emitPrint, emitRequire } from "./checks.ts";
import type { Context } from "./context.ts";
import { wanders } from "./cost.ts";
import { type Reduction, Reductions } from "./reductions.ts";
import { emitWarpOperation, vote } from "./warps.ts";

/** Those of a vector in space with its weight. Each holds registers while it waits. */
const MOST_JOINED_UPDATES = 4;

interface Result {
  readonly variable: Variable;
  readonly held: Register;
  /** It starts with what `bareExit` gives, which that exit then need not select. */
  readonly isPreset: boolean;
  /** Set once all the lanes have taken one exit together, with consecutive values. */
  readonly consecutive?: { readonly first: Register; readonly guard: Register; isPossible: boolean };
}

/** A block or an arm of a varying branch that is being written. */
interface Scope {
  readonly target: JumpLabel;
  /** Lanes may be waiting at its end. */
  readonly gathers: boolean;
  readonly label?: Label;
  readonly entering?: Input;
  readonly results?: readonly Result[];
  readonly bareExit?: Exit;
  /** The lanes that have reached its end, where those may not be all that entered. */
  readonly arrived?: Register;
}

export function positionOf({ frame, blockIdx, warpIndex }: Context, { of, axis }: Position): Input {
  if (of === "gridDim") return frame.gridDim[axis];
  if (of === "blockIdx") return blockIdx[axis];
  return of === "warpIndex" ? warpIndex : constant("i32", 0);
}

/** Gives carried values their next ones, all at once. */
export function advanceCarried({ out, values }: Context, carried: readonly (readonly [Carried, Register])[]): void {
  const next = carried.map(([one, held]) => out.mutable(values.heldAs(one.variable, one.next), held.vector));
  for (const [n, [, held]] of carried.entries()) out.move(held, next[n]);
}

/** A loop that reads atomics may be waiting for a block that has faulted, and so must notice that. */
export function emitFaultPoll({ out, uses }: Context, loop: Loop, abandon: JumpLabel): void {
  if (!someStatement(loop.body, (inner) => inner.kind === "atomic" && uses.has(inner.result))) return;
  out.rarely(out.given("bool", { of: "faulted" }), () => out.jump(abandon));
}

/** The exit that ends the block, or that is all of one arm of its last branch. */
function bareExitOf({ body, label }: Block): Exit | undefined {
  const last = body.at(-1);
  const candidates = last?.kind === "if" ? [last.whenFalse[0], last.whenTrue[0]] : [last];
  return candidates.find((one): one is Exit => one?.kind === "exit" && one.label === label);
}

/**
 * Translates statements for one warp. A mask says which lanes are on, and at least one always is: code is skipped as
 * soon as none is. Each method returns the mask after its statement, or nothing if no lane gets there.
 */
export class WarpWriter {
  readonly #context: Context;
  readonly #abandon: JumpLabel;
  readonly #scopes: Scope[] = [];

  /** A jump to `abandon` ends the call. */
  constructor(context: Context, abandon: JumpLabel) {
    this.#context = context;
    this.#abandon = abandon;
  }

  list(body: readonly Statement[], entering: Input): Input | undefined {
    let mask: Input | undefined = entering;
    const waiting: Atomic[] = [];
    const flush = (): void => emitScatteredUpdates(this.#context, waiting.splice(0), mask!);
    const reductions = new Reductions(this.#context, body, this.#reductionOf);
    for (const [place, statement] of body.entries()) {
      const waits = statement.kind === "atomic" && isScatteredUpdate(this.#context, statement);
      const mustFlush = waits
        ? waiting.length === MOST_JOINED_UPDATES
        : !hasOnly(statement, Effect.reads | Effect.faults);
      if (mustFlush && waiting.length > 0) flush();
      if (waits) waiting.push(statement);
      else mask = this.#statement(statement, mask, reductions.totalAt(place, mask));
      if (!mask) return undefined;
    }
    if (waiting.length > 0) flush();
    return mask;
  }

  readonly #reductionOf = (statement: Statement): Reduction | undefined => {
    if (statement.kind === "atomic") return reductionOfUpdate(this.#context, statement);
    return statement.kind === "warpCombine" && statement.mode === "reduce" ? statement : undefined;
  };

  #statement(statement: Statement, mask: Input, total?: Input): Input | undefined {
    const context = this.#context;
    const { out, values } = context;
    out.site = statement.site;
    switch (statement.kind) {
      case "if":
        if (context.divergence.strideOf(statement.condition) === 0) return this.#uniformIf(statement, mask);
        return this.#varyingIf(statement, mask);
      case "block":
        return this.#block(statement, mask);
      case "loop":
        return this.#loop(statement, mask);
      case "exit":
        return this.#exit(statement, mask);
      case "compute":
        values.compute(statement);
        break;
      case "position":
        values.bind(statement.result, positionOf(context, statement));
        break;
      case "load":
        emitLoad(context, statement, mask);
        break;
      case "store":
        emitStore(context, statement, mask);
        break;
      case "atomic":
        emitAtomic(context, statement, mask, total);
        break;
      case "checkIndex":
        emitIndexCheck(context, statement, mask);
        break;
      case "require":
        emitRequire(context, statement, mask);
        break;
      case "print":
        emitPrint(context, statement, mask);
        break;
      case "warpVote":
      case "shuffle":
      case "warpCombine":
        emitWarpOperation(context, statement, mask, total);
        break;
      case "fence":
        if (statement.scope === "device") out.add({ kind: "fence" });
        break;
      case "barrier": {
        // Barriers come here only when this warp is the whole block.
        const ballot = statement.vote;
        if (ballot) values.bind(ballot.result, vote(out, ballot.of, values.lanesOf(ballot.predicate), mask));
        break;
      }
      default:
        throw new Error(`The vectoriser was given a ${statement.kind} statement.`);
    }
    return mask;
  }

  /** Where to go on when no lane is on: the nearest place, at or inside `limit`, where some may be waiting. */
  #nextGathering(limit?: Scope): JumpLabel {
    return (this.#scopes.findLast((scope) => scope.gathers || scope === limit) as Scope).target;
  }

  #arrive(arrived: Register | undefined, mask: Input | undefined): void {
    const { out } = this.#context;
    if (arrived && mask) out.move(arrived, out.compute("or", arrived, mask));
  }

  #within(scope: Scope, body: readonly Statement[], mask: Input): void {
    this.#scopes.push(scope);
    this.#arrive(scope.arrived, this.list(body, mask));
    this.#scopes.pop();
  }

  #arrivalsFor(statement: Statement): Register | undefined {
    const { out, divergence } = this.#context;
    return divergence.parts(statement) ? out.mutable(FALSE, true, "active") : undefined;
  }

  #goOnWith(arrived: Register): Register {
    const { out } = this.#context;
    out.jumpUnless(out.any(arrived), this.#nextGathering());
    return arrived;
  }

  #uniformIf(statement: If, mask: Input): Input | undefined {
    const { out, values } = this.#context;
    const arrived = this.#arrivalsFor(statement);
    const [whenTrue, whenFalse] = [statement.whenTrue, statement.whenFalse].map(
      (arm) => () => this.#arrive(arrived, this.list(arm, mask)),
    );
    out.if(values.lanesOf(statement.condition), whenTrue, whenFalse, statement.expected);
    return fallsThrough([statement]) ? (arrived ?? mask) : undefined;
  }

  /** Whether it costs little, and does nothing, with every lane off. */
  readonly #mayRunIdle = (statement: Statement): boolean => {
    if (statement.kind !== "atomic") return isCheap(statement) || statement.kind === "exit";
    const isOneCell = statement.place.indices.every((index) => this.#context.divergence.strideOf(index) === 0);
    return statement.accumulator !== undefined && isOneCell;
  };

  #varyingIf(statement: If, mask: Input): Input | undefined {
    const { out, values, schedule } = this.#context;
    const condition = out.asVector(values.lanesOf(statement.condition));
    const arrived = this.#arrivalsFor(statement);
    for (const holds of [true, false]) {
      const arm = holds ? statement.whenTrue : statement.whenFalse;
      const armMask = out.compute("and", mask, holds ? condition : out.compute("not", condition));
      const isHarmless = arm.length <= schedule.mostUntestedStatements && arm.every(this.#mayRunIdle);
      out.block("skip", (target) => {
        if (!isHarmless) out.jumpUnless(out.any(armMask), target);
        this.#within({ target, gathers: true, arrived }, arm, armMask);
      });
    }
    if (fallsThrough([statement])) return arrived ? this.#goOnWith(arrived) : mask;
    out.jump(arrived ? this.#nextGathering() : this.#abandon);
    return undefined;
  }

  #block(statement: Block, mask: Input): Input {
    const { out, values, divergence } = this.#context;
    const { label } = statement;
    const gathers = divergence.gathers(label);
    const bareExit = gathers ? bareExitOf(statement) : undefined;
    const made = new Set<Operand>(bareExit && statement.body.flatMap(resultsOf));
    const results = statement.results.map((variable, n): Result => {
      const zero = constant(variable.type, 0);
      const isVarying = divergence.strideOf(variable) === undefined;
      const isPreset = isVarying && bareExit !== undefined && !made.has(bareExit.values[n]);
      const held = out.mutable(isPreset ? values.lanesOf(bareExit.values[n]) : zero, isVarying, variable.name);
      if (!held.vector || variable.type !== "i32") return { variable, held, isPreset };
      return {
        variable,
        held,
        isPreset,
        consecutive: { first: out.mutable(zero, false), guard: out.mutable(FALSE, false), isPossible: false },
      };
    });
    const arrived = this.#arrivalsFor(statement);
    out.block(label.name, (target) =>
      this.#within({ target, label, entering: mask, results, bareExit, arrived, gathers }, statement.body, mask),
    );
    for (const { variable, held, consecutive } of results) {
      values.bind(variable, held, consecutive?.isPossible ? { ...consecutive, stride: 1, cost: 0 } : undefined);
    }
    return arrived ? this.#goOnWith(arrived) : mask;
  }

  #exit(exit: Exit, mask: Input): undefined {
    const { label, values: given } = exit;
    const { out, values } = this.#context;
    const scope = this.#scopes.findLast((one) => one.label === label) as Scope;
    for (const [n, { variable, held, isPreset, consecutive }] of (scope.results ?? []).entries()) {
      if (!isPreset || exit !== scope.bareExit) {
        const value = values.heldAs(variable, given[n]);
        out.move(held, scope.gathers ? out.compute("select", mask, value, held) : value);
      }
      const { pattern } = values.of(given[n]);
      if (!consecutive || pattern?.stride !== 1) continue;
      const isTogether = out.compute("and", pattern.guard, vote(out, "all", mask, scope.entering as Input));
      out.move(consecutive.first, out.compute("select", isTogether, pattern.first, consecutive.first));
      out.move(consecutive.guard, out.compute("or", isTogether, consecutive.guard));
      consecutive.isPossible = true;
    }
    this.#arrive(scope.arrived, mask);
    out.jump(this.#nextGathering(scope));
    return undefined;
  }

  #loop(statement: Loop, entering: Input): undefined {
    const context = this.#context;
    const { out, values, divergence } = context;
    const carried = statement.carried.map((one) => [one, values.registerFor(one.variable)] as const);
    for (const [one, held] of carried) out.move(held, values.heldAs(one.variable, one.initial));
    const looping = divergence.parts(statement) ? out.mutable(entering, true, "looping") : undefined;
    out.loop(
      () => {
        for (const [one, held] of carried) values.bind(one.variable, held);
        emitFaultPoll(context, statement, this.#abandon);
        const remaining = this.list(statement.body, looping ?? entering);
        if (!remaining) return;
        advanceCarried(context, carried);
        if (looping) out.move(looping, remaining);
      },
      {
        rarelyRepeats: statement.rarelyRepeats,
        copies: statement.copies,
        parts: !!looping,
        wanders: wanders(statement, divergence),
      },
    );
    return undefined;
  }
}
