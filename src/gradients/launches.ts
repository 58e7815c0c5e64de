// A launch on a tape: which of its adjoint programs the backward pass needs, and on what they run.
import { BoundedMap } from "../core/bounded-map.ts";
import { sameType, sizeOf } from "../core/element-types.ts";
import { CompileError, UsageError } from "../core/errors.ts";
import { elementCount } from "../core/shapes.ts";
import { Effect, hasEffect } from "../ir/effects.ts";
import { type Adjoint, type AdjointProgram, KernelDerivative, type Mode } from "../ir/gradients/kernel.ts";
import { type Flattening, flattenViews } from "../ir/gradients/prepare.ts";
import type { Program } from "../ir/nodes.ts";
import { shareOut } from "../ir/passes/share-out.ts";
import { countUses, someStatement } from "../ir/walk.ts";
import { type Access, isRead, isWritten } from "../runtime/contents.ts";
import type { Context } from "../runtime/context.ts";
import { type ReadyLaunch, ReadyTask } from "../runtime/launch.ts";
import { distance, overlaps, overlapsItself, sameElements } from "../runtime/overlap.ts";
import { TaskQueue } from "../runtime/queue.ts";
import { traitsOf } from "../runtime/requirements.ts";
import { type Arguments, argumentFor, overlapsAmong, type Placement } from "../runtime/sharing.ts";
import type { StridedView } from "../runtime/view.ts";
import type { Backward, Entry } from "./entry.ts";
import { compact, hasFloats, repeatsOf } from "./layouts.ts";

/** A launch of one thread logs its stores in buffers, of so many entries for each element of its largest view. */
const LOG_ENTRIES_PER_ELEMENT = 4;
const LEAST_LOG_ENTRIES = 2 ** 16;
const MOST_LOG_ENTRIES = 2 ** 24;
const LAYOUTS_KEPT = 64;

interface Derivative {
  readonly program: Program;
  readonly derivative: KernelDerivative;
}

const derivatives = new WeakMap<Program, BoundedMap<string, Derivative>>();
const repeatable = new WeakMap<Program, boolean>();
const inexact = new WeakMap<Program, Program>();

/** It would print twice, or its threads could come in another order and leave something else. */
function isRepeatable(program: Program): boolean {
  if (!repeatable.has(program)) {
    const uses = countUses(program.body);
    const differs = someStatement(program.body, (one) =>
      one.kind === "atomic"
        ? uses.has(one.result) || !["add", "sub", "min", "max", "and", "or", "xor"].includes(one.operation)
        : hasEffect(one, Effect.prints),
    );
    repeatable.set(program, !differs);
  }
  return repeatable.get(program)!;
}

/** How the views of one launch share memory. Each group that matters becomes one view. */
class Aliases {
  readonly views: StridedView[];
  readonly accesses: Access[];
  /** For each view, the one that stands for all views of the very same elements. */
  readonly sameAs: number[];
  /** Views that overlap in part are reached through a further view, of rank 1, that spans them. */
  readonly flattenings: Flattening[] = [];
  /** Two views of different types overlap, and one is written. */
  isTangled = false;

  constructor({ given: { views }, accesses }: ReadyLaunch) {
    this.views = [...views];
    this.accesses = [...accesses];
    this.sameAs = [...views.keys()];
    const used = this.sameAs.filter((n) => accesses[n] !== "none");
    const clash = (a: number, b: number): boolean =>
      a !== b && (isWritten(accesses[a]) || isWritten(accesses[b])) && overlaps(views[a], views[b]);
    const left = new Set(used);
    for (const first of left) {
      const group = new Set([first]);
      for (const member of group) for (const other of used) if (clash(member, other)) group.add(other);
      for (const member of group) left.delete(member);
      if (group.size > 1 || overlapsItself(isWritten(accesses[first]) ? views[first] : compact(views[first]))) {
        this.#join([...group]);
      }
    }
  }

  #join(group: readonly number[]): void {
    const { views, accesses } = this;
    const [first] = group.map((n) => views[n]);
    const size = sizeOf(first.type);
    const gaps = group.map((n) => distance(first, views[n], undefined)!);
    const isAligned = [...gaps, ...group.flatMap((n) => views[n].pitches)].every((bytes) => bytes % size === 0);
    const access = group.some((n) => isWritten(accesses[n])) ? "update" : "read";
    if (!group.every((n) => sameType(views[n].type, first.type) && views[n].storage === first.storage)) {
      this.isTangled = true;
    } else if (group.every((n) => sameElements(views[n], first)) && !overlapsItself(first)) {
      for (const n of group) [this.sameAs[n], accesses[n]] = [group[0], access];
    } else if (isAligned) {
      const start = Math.min(...gaps);
      const length = (Math.max(...group.map((n, k) => gaps[k] + views[n].span)) - start) / size;
      const strides = (n: number): number[] => views[n].pitches.map((pitch) => pitch / size);
      this.flattenings.push(
        group.map((view, k) => ({ view, first: (gaps[k] - start) / size, strides: strides(view) })),
      );
      this.sameAs.push(views.push(first.relaid(first.byteOffset + start, [length], [size])) - 1);
      accesses.push(access);
    } else {
      this.isTangled = true;
    }
  }
}

export class LaunchEntry implements Entry {
  readonly name: string;
  readonly views: readonly StridedView[];
  readonly accesses: readonly Access[];
  readonly repeat: Entry["repeat"];
  readonly #launch: ReadyLaunch;
  readonly #aliases: Aliases;
  #known: Derivative | undefined;
  #needed: ReadonlySet<number> | undefined;

  constructor(launch: ReadyLaunch) {
    const { given, written } = launch;
    this.name = `kernel ${written.name}`;
    this.#launch = launch;
    this.#aliases = new Aliases(launch);
    this.views = this.#aliases.views;
    this.accesses = this.#aliases.accesses;
    if (!isRepeatable(written)) return;
    this.repeat = (queue, views) =>
      queue.enqueue(new ReadyTask({ ...launch, given: { ...given, views: views.slice(0, given.views.length) } }));
  }

  needs(view: number): boolean {
    this.#needed ??= this.#findNeeds();
    return this.#needed.has(view);
  }

  spread(varied: readonly boolean[]): readonly boolean[] {
    if (this.#aliases.isTangled) return varied.map(() => varied.includes(true));
    return this.#derivative.derivative.spread(varied);
  }

  reverse(pass: Backward): void {
    if (this.#aliases.isTangled) {
      throw new UsageError(
        "no-gradient",
        `The loss depends on ${this.name}, which wrote a view that overlaps an argument of another type. Pass the ` +
          "memory once, or as views of one type.",
      );
    }
    const { mode, programs } = this.#adjointFor(pass);
    for (const program of programs) this.#enqueue(program, mode, pass);
  }

  get #derivative(): Derivative {
    if (this.#known) return this.#known;
    const { written } = this.#launch;
    const { sameAs, flattenings } = this.#aliases;
    if (!derivatives.has(written)) derivatives.set(written, new BoundedMap(LAYOUTS_KEPT));
    this.#known = derivatives.get(written)!.getOrMake(JSON.stringify([sameAs, flattenings]), () => {
      const program = flattenings.reduce(flattenViews, written);
      return { program, derivative: new KernelDerivative(program, sameAs) };
    });
    return this.#known;
  }

  #adjointFor({ varied, useful, spent }: Pick<Backward, "varied" | "useful" | "spent">): Adjoint {
    const { placement, given } = this.#launch;
    const { program, derivative } = this.#derivative;
    const { views } = this;
    return derivative.adjointFor({
      varied,
      useful,
      spent,
      repeats: views.map(repeatsOf),
      isAliased: views.some((a, n) => varied[n] && views.some((b, m) => m < n && overlaps(a, b))),
      isSingle: elementCount(placement.gridDim) * elementCount(placement.program.blockDim) === 1,
      argument: (operand) => argumentFor(operand, program, { ...given, views: [...views] }),
    });
  }

  /** Nobody has said yet what the gradient is by, so this assumes all floats. */
  #findNeeds(): ReadonlySet<number> {
    if (this.#aliases.isTangled) return new Set();
    try {
      const floats = this.views.map(({ type }) => hasFloats(type));
      const spent = this.accesses.map((access) => access === "overwrite");
      const { programs } = this.#adjointFor({ varied: floats, useful: this.accesses.map(isWritten), spent });
      return new Set(
        programs.flatMap(({ bindings }) => bindings.flatMap((one) => (one.of === "value" ? one.view : []))),
      );
    } catch (error) {
      // The part that has no gradient may turn out not to matter.
      if (!(error instanceof CompileError)) throw error;
      return new Set([...this.accesses.keys()].filter((n) => isRead(this.accesses[n])));
    }
  }

  #enqueue({ program, bindings, extents }: AdjointProgram, mode: Mode, pass: Backward): void {
    const { queue } = pass;
    const most = Math.max(...this.views.map(({ size }) => size));
    const entries = Math.min(Math.max(LOG_ENTRIES_PER_ELEMENT * most, LEAST_LOG_ENTRIES), MOST_LOG_ENTRIES);
    const views = bindings.map((binding, n) => {
      if (binding.of === "log") return pass.temporary(binding.type, [entries]);
      const value = binding.of === "adjoint" ? pass.adjointOf(binding.view) : pass.before(binding.view);
      // A spent adjoint may be one element that stands for all.
      const isOwn = binding.of === "adjoint" && !(pass.spent[binding.view] && repeatsOf(value).length > 0);
      if (isOwn || !program.views[n].writable) return value;
      const copy = pass.temporary(value.type, value.shape);
      queue.copy(copy, value);
      return copy;
    });
    const scalars = [...this.#launch.given.scalars, ...extents.map(({ view, axis }) => this.views[view].shape[axis])];
    const given: Arguments = { scalars, constants: [], views, writes: program.views.map(({ writable }) => writable) };
    const context = TaskQueue.contextOf(queue);
    const placement = this.#place(program, mode, given, context);
    const accesses = traitsOf(placement.program).views.map(({ access }) => access);
    const isAliased = overlapsAmong(given, context).length > 0;
    queue.enqueue(new ReadyTask({ placement, written: program, given, accesses, isAliased, isLibrary: true }));
  }

  #place(program: Program, mode: Mode, given: Arguments, context: Context): Placement {
    const { gridDim, sweep } = this.#launch.placement;
    const on = (final: Program): Placement => ({
      program: final,
      gridDim,
      sweep: traitsOf(final).ignoresGridShape ? sweep : undefined,
    });
    if (mode === "serial") return { program, gridDim: [1, 1, 1], sweep: undefined };
    if (mode === "threads") return on(program);
    // Under `math: "exact"`, sums that turns share must keep their order, where `shareOut` would refuse them.
    const isExact = program.math === "exact";
    if (isExact && !inexact.has(program)) inexact.set(program, { ...program, math: "default" });
    const circumstances = {
      overlaps: overlapsAmong(given, context),
      hasAtomic64: context.device.features.has("atomic64"),
      argument: (operand: Parameters<typeof argumentFor>[0]) => argumentFor(operand, program, given),
    };
    const isSingle = isExact && shareOut(inexact.get(program)!, { ...circumstances, isSingle: false }).costs.length > 0;
    const sharing = shareOut(program, { ...circumstances, isSingle });
    return sharing.isInOrder ? { program: sharing.program, gridDim: [1, 1, 1], sweep: undefined } : on(sharing.program);
  }
}
