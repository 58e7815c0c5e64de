/**
 * Makes a kernel that never asks which thread it is give the result of its loops run in order, on a grid of any size.
 *
 *     counts[key[i]]++           =>   an atomic, as turns may meet there
 *     if (x > v[k]) v[k] = x     =>   an atomic maximum, for the same reason
 *     total[0] = n               =>   stored by one thread, if it stands outside every `elements` loop
 *     x[i] = x[i - 1] + y[i]     =>   the whole kernel runs on one thread
 *     if (i >= n) return         =>   `continue`, as the later turns would do nothing
 *
 * Accesses that only the data can make collide stay as they are, for `debug` to watch.
 */
import { BoundedMap } from "../../core/bounded-map.ts";
import { sizeOf } from "../../core/element-types.ts";
import { CompileError } from "../../core/errors.ts";
import { excerpt, type Site } from "../../core/source.ts";
import type { Verdict } from "../analysis/constraints.ts";
import { type Access, areOtherFields, Dependences, type Overlap, overlapOf } from "../analysis/dependence.ts";
import { isKeyedChange, isTested } from "../analysis/keyed-changes.ts";
import { type Paths, type Point, parameterValues, tracePaths } from "../analysis/paths.ts";
import { extremeBy, type Update, updateBy } from "../analysis/updates.ts";
import { dependsOn } from "../analysis/use-def.ts";
import { Builder } from "../builder.ts";
import { containsEffect, Effect, hasEffect } from "../effects.ts";
import type { Distribute, Exit, Memory, Operand, Program, Scalar, Statement, Store } from "../nodes.ts";
import { mapBodies, rewrite } from "../rewrite.ts";
import { constant, isFloat, loadedType, variable } from "../types.ts";
import { countUses, escapesOf, someStatement } from "../walk.ts";
import { applyUpdate, writeAtomically, writeExtreme } from "./atomic-updates.ts";
import { removeDeadCode } from "./dead-code.ts";
import { nestGuardsOfStores } from "./thread-jumps.ts";

/** Why a kernel runs on one thread. */
export type Obstacle = "carried-value" | "early-exit" | "dependent-turns" | "ordered-update" | "unshared-loop";

export interface Cost {
  readonly kind: "atomic" | Obstacle;
  readonly site: Site;
}

export interface Sharing {
  readonly program: Program;
  /** Whether it must be launched as one block, which has one thread. */
  readonly isInOrder: boolean;
  readonly costs: readonly Cost[];
}

/** What a launch adds to its program. */
export interface Circumstances {
  readonly overlaps: readonly Overlap[];
  readonly hasAtomic64: boolean;
  /** The grid was meant as one thread, though it has a whole block. */
  readonly isSingle: boolean;
  /** The value of a scalar argument or an extent. Without a launch it is absent. */
  readonly argument?: (operand: Operand) => Scalar;
}

/** What two threads may do to each other. */
interface Hazard {
  verdictOf(dependences: Dependences): Verdict;
  /** What to do about it, unless the verdict is `never`. */
  settle(plan: Plan, verdict: Verdict, dependences: Dependences): void;
  /** No launch can change its verdict. */
  isSettledBy?(verdict: Verdict, dependences: Dependences): boolean;
  /** The plan already has all that it could ask for. */
  isCoveredBy?(plan: Plan): boolean;
}

interface Plan {
  readonly obstacles: Map<Statement, Obstacle>;
  readonly atomic: Set<Statement>;
  /** The stores that meet only others of the same value. */
  readonly agreeing: Set<Statement>;
}

/** Stands for every size where there is no launch. */
const USUAL_SIZE = 64;
const PLANS_KEPT = 256;

/** One program with one set of overlaps. Most are settled once, and the rest for each set of the sizes that matter. */
class Planner {
  readonly #paths: Paths;
  readonly #overlaps: readonly Overlap[];
  readonly #accesses: Access[] = [];
  readonly #updates = new Map<Statement, Update>();
  readonly #settled: Plan = { obstacles: new Map(), atomic: new Set(), agreeing: new Set() };
  /** What it would be if all the open collisions of updates came true. */
  readonly #feared: Plan = { obstacles: new Map(), atomic: new Set(), agreeing: new Set() };
  readonly #open: [Hazard, Verdict][] = [];
  readonly #general: Dependences;
  readonly #scatters = new WeakMap<Dependences, Set<Memory>>();
  /** Whether a value comes from memory, and may differ between turns. */
  readonly #isData: (operand: Operand) => boolean;
  /** The parameters that any answer has rested on. */
  readonly #consulted = new Set<Operand>();
  #byValues = new BoundedMap<string, Sharing>(PLANS_KEPT);
  readonly #made: Map<string, Sharing>;

  /** `made` has what any planner has made of this program, so that devices see few programs to compile. */
  constructor(program: Program, overlaps: readonly Overlap[], made: Map<string, Sharing>) {
    this.#overlaps = overlaps;
    this.#made = made;
    this.#paths = tracePaths(program, (a, b) => overlapOf(overlaps, program.views, a, b) !== undefined);
    this.#general = new Dependences(this.#paths, overlaps);
    const { definitions, isInvariant } = this.#paths;
    this.#isData = dependsOn(definitions, (one) => definitions.get(one)?.kind === "load" && !isInvariant(one));
    const uses = countUses(program.body);
    const statements = [...this.#paths.points.keys()];
    for (const statement of statements) {
      if (statement.kind === "load" || statement.kind === "store") this.#accesses.push(statement);
      const isShared = statement.kind === "store" && statement.place.memory.space === "argument";
      const update = isShared && updateBy(this.#paths, statement, uses);
      if (update) this.#updates.set(statement, update);
      const extreme = statement.kind === "if" && this.#at(statement).shared && extremeBy(this.#paths, statement, uses);
      if (extreme && extreme.store.place.memory.space === "argument") this.#updates.set(extreme.store, extreme);
    }
    const loops = statements.filter((statement) => statement.kind === "distribute");
    for (const loop of loops) {
      if (loop.carried.length > 0) this.#settled.obstacles.set(loop, "carried-value");
      this.#findExits(loop, statements);
      this.#findCarriedArrays(loop, statements);
    }
    if (loops.length > 0) this.#findCollisions();
    else for (const store of this.#loneStores()) this.#settled.obstacles.set(store, "unshared-loop");
  }

  /** Whether one answer holds for all arguments. */
  get isSettled(): boolean {
    return this.#open.length === 0 || this.#settled.obstacles.size > 0;
  }

  sharingFor(circumstances: Circumstances): Sharing {
    const { argument, hasAtomic64, isSingle } = circumstances;
    const known = parameterValues(
      this.#paths,
      (operand) => argument?.(operand) ?? constant(operand.type, USUAL_SIZE).value,
    );
    const keyNow = (): string => `${hasAtomic64} ${isSingle} ${!argument} ${Array.from(this.#consulted, known)}`;
    const remembered = this.#byValues.get(keyNow());
    if (remembered) return remembered;

    const before = this.#consulted.size;
    const { obstacles, atomic, agreeing } = this.#settled;
    const plan = { obstacles: new Map(obstacles), atomic: new Set(atomic), agreeing: new Set(agreeing) };
    const exact = new Dependences(this.#paths, this.#overlaps, (parameter) => {
      this.#consulted.add(parameter);
      return known(parameter);
    });
    for (const [hazard, general] of this.isSettled && argument ? [] : this.#open) {
      if (hazard.isCoveredBy?.(plan)) continue;
      const verdict = !argument && general === "surely" ? general : hazard.verdictOf(exact);
      if (verdict !== "never") hazard.settle(plan, verdict, exact);
    }
    if (this.#consulted.size > before) this.#byValues = new BoundedMap(PLANS_KEPT);
    const sharing = this.#carryOut(plan, circumstances);
    this.#byValues.set(keyNow(), sharing);
    return sharing;
  }

  #at(statement: Statement): Point {
    return this.#paths.points.get(statement)!;
  }

  #add(hazard: Hazard): void {
    if (hazard.isCoveredBy?.(this.#settled)) return;
    // A launch will most likely not have to ask.
    if (hazard.isCoveredBy?.(this.#feared)) return void this.#open.push([hazard, "perhaps"]);
    const verdict = hazard.verdictOf(this.#general);
    if (verdict === "never") return;
    if (hazard.isCoveredBy) hazard.settle(this.#feared, verdict, this.#general);
    if (hazard.isSettledBy?.(verdict, this.#general)) hazard.settle(this.#settled, verdict, this.#general);
    else this.#open.push([hazard, verdict]);
  }

  #loneStores(): Access[] {
    return this.#accesses.filter(
      (one) => one.kind === "store" && one.place.memory.space === "argument" && !this.#at(one).shared,
    );
  }

  /** A jump out of the loop is harmless if all that it skips would have done nothing, as after `if (i >= n) return`. */
  #findExits(loop: Distribute, statements: readonly Statement[]): void {
    const labels = escapesOf(loop.body);
    const at = this.#at(loop);
    const exits = statements.filter(
      (one): one is Exit => one.kind === "exit" && labels.has(one.label) && this.#at(one).shared === loop,
    );
    for (const exit of exits) {
      const block = this.#at(statements.find((one) => one.kind === "block" && one.label === exit.label)!);
      const settle = ({ obstacles }: Plan): unknown => obstacles.set(exit, "early-exit");
      if (exit.values.length > 0 || block.loops.length < at.loops.length) settle(this.#settled);
      const skipped = statements.filter((one) => {
        const { first } = this.#at(one);
        const leaves = one.kind === "exit" && this.#at(one).shared !== loop;
        return (
          first > at.first &&
          first <= block.last &&
          (leaves || hasEffect(one, Effect.writes | Effect.faults | Effect.prints))
        );
      });
      for (const one of new Map(skipped.map((other) => [this.#at(other).path, other])).values()) {
        this.#add({ verdictOf: (dependences) => dependences.skipping(exit, one), settle });
      }
    }
  }

  /** A local array from outside the loop carries values, unless each turn writes all that it reads there. */
  #findCarriedArrays(loop: Distribute, statements: readonly Statement[]): void {
    const at = this.#at(loop);
    const stores = this.#accesses.filter(
      (one): one is Store => one.kind === "store" && one.place.memory.space === "local",
    );
    const carried = new Set<Memory>(
      stores.filter((one) => this.#at(one).shared === loop).map(({ place }) => place.memory),
    );
    for (const one of statements) if (one.kind === "clear" && this.#at(one).shared === loop) carried.delete(one.memory);
    for (const load of this.#accesses) {
      const { memory } = load.place;
      if (load.kind !== "load" || !carried.has(memory) || (at.loops.length === 0 && this.#at(load).first < at.first))
        continue;
      const own = stores.filter(({ place }) => place.memory === memory);
      this.#add({
        verdictOf: (dependences) => dependences.exposure(load, own),
        settle: ({ obstacles }) => obstacles.set(load, "carried-value"),
      });
    }
  }

  #findCollisions(): void {
    const { program } = this.#paths;
    const inUpdates = new Set<Statement>(
      Array.from(this.#updates.values(), (one) => (one.isIsolated ? one.load : one.store)),
    );
    const accesses = this.#accesses.filter(
      (one) => one.place.memory.space === "argument" && (one.kind === "store" || !inUpdates.has(one)),
    );
    // Each store meets itself first: a scatter to a hundred places then need not ask about its thousands of pairs.
    for (const store of accesses)
      if (store.kind === "store" && this.#at(store).shared) this.#addCollision(store, store);
    for (const [n, store] of accesses.entries()) {
      if (store.kind !== "store") continue;
      const { place } = store;
      for (let m = 0; m < accesses.length; m++) {
        const other = accesses[m];
        if (other.kind === "store" && m <= n) continue;
        const { memory } = other.place;
        const mayMeet =
          memory === place.memory
            ? !areOtherFields(place, other.place)
            : overlapOf(this.#overlaps, program.views, place.memory, memory);
        // One thread does all the stores that stand outside the loops.
        if (!mayMeet || (other.kind === "store" && !(this.#at(store).shared || this.#at(other).shared))) continue;
        this.#addCollision(store, other);
      }
    }
  }

  /** Every turn takes both, at one element that the data alone pick. The solver could tell no more than that. */
  #isLeftToData(dependences: Dependences, store: Store, other: Access): boolean {
    const { placeKey } = this.#paths;
    const { path, shared } = this.#at(store);
    const isUnguarded = path?.kind === "loop" && path.loop === shared && !path.before && this.#at(other).path === path;
    return (
      isUnguarded &&
      placeKey(store.place) === placeKey(other.place) &&
      store.place.indices.some(this.#isData) &&
      dependences.isIndexedByData(store, this.#isData)
    );
  }

  /** Updates of one view that only the data index are taken to meet themselves if the first of them may. */
  #collision(dependences: Dependences, store: Store, other: Access): Verdict {
    const { memory, indices } = store.place;
    const isScattered = indices.every((index) => index.kind === "constant" || this.#isData(index));
    if (isScattered && this.#isLeftToData(dependences, store, other)) return "perhaps";
    if (store !== other || !isScattered || !this.#commute(store, store)) return dependences.collision(store, other);
    const scatters = this.#scatters.get(dependences) ?? new Set();
    const verdict = scatters.has(memory) ? "perhaps" : dependences.collision(store, store);
    if (verdict === "perhaps") this.#scatters.set(dependences, scatters.add(memory));
    return verdict;
  }

  #addCollision(store: Store, other: Access): void {
    this.#add({
      verdictOf: (dependences) => this.#collision(dependences, store, other),
      isCoveredBy: this.#commute(store, other) ? ({ atomic }) => atomic.has(store) && atomic.has(other) : undefined,
      settle: (plan, verdict, dependences) => this.#settleCollision(plan, store, other, verdict, dependences),
      isSettledBy: (verdict, dependences) =>
        !this.#isKeyedChange(store, other) &&
        (verdict === "perhaps" || (other === store && this.#updates.has(store))) &&
        [store, other].every((one) => dependences.isIndexedByData(one, this.#isData)),
    });
  }

  /** Whether both are updates in loops, which give the same in any order. */
  #commute(a: Access, b: Access): boolean {
    const first = this.#at(a).shared && this.#updates.get(a);
    const second = this.#at(b).shared && this.#updates.get(b);
    if (!first?.isIsolated || !second?.isIsolated || a.place.type !== b.place.type) return false;
    return first.kind !== undefined && first.kind === second.kind;
  }

  #isKeyedChange(store: Store, other: Access): boolean {
    return other.kind === "load" && isKeyedChange(this.#paths, store, other, this.#isData);
  }

  #settleCollision(plan: Plan, store: Store, other: Access, verdict: Verdict, dependences: Dependences): void {
    const { isInvariant, keyOf, placeKey } = this.#paths;
    const [update, second] = [this.#updates.get(store), this.#updates.get(other)];
    const [loop, otherLoop] = [this.#at(store).shared, this.#at(other).shared];
    const areAlike = store.place.type === other.place.type;
    const isChange = (one: Store): boolean => this.#updates.has(one) || isTested(this.#paths, one);
    if (update && second) {
      if (this.#commute(store, other)) plan.atomic.add(store).add(other);
      else plan.obstacles.set(store, "ordered-update");
    } else if (
      other.kind === "store" &&
      areAlike &&
      isInvariant(store.value) &&
      keyOf([store.value]) === keyOf([other.value])
    ) {
      plan.agreeing.add(store).add(other);
    } else if (verdict === "surely" || loop !== otherLoop || !loop) {
      plan.obstacles.set(store, "dependent-turns");
    } else if ((update || second) && placeKey(store.place) === placeKey(other.place)) {
      plan.obstacles.set(update ? store : other, "ordered-update");
    } else if (
      other.kind === "store" &&
      placeKey(store.place) !== placeKey(other.place) &&
      [store, other].every(isChange)
    ) {
      plan.obstacles.set(store, "ordered-update");
    } else if (this.#isKeyedChange(store, other)) {
      // A lone number for each key is more likely a tally, even if there are as many of those as turns.
      const rewritten = this.#accesses.filter((one) => one.kind === "store" && dependences.looksPermuted(one));
      const isRecord = rewritten.includes(store) && new Set(rewritten.map(({ place }) => placeKey(place))).size > 1;
      if (!isRecord) plan.obstacles.set(store, "ordered-update");
    } else if (dependences.passesToNeighbour(store, other, this.#isData)) {
      plan.obstacles.set(store, "dependent-turns");
    } else {
      // A guarded store to one fixed element, as in a search for the best, collides whenever it happens at all.
      const collidesIfReached = (a: Access, b: Access): boolean =>
        a.kind === "store" && a.place.indices.every(isInvariant) && dependences.collision(a, b, true) === "surely";
      if (collidesIfReached(store, other) || collidesIfReached(other, store))
        plan.obstacles.set(store, "dependent-turns");
    }
  }

  #carryOut({ obstacles, atomic, agreeing }: Plan, { hasAtomic64, isSingle }: Circumstances): Sharing {
    const { program } = this.#paths;
    for (const store of atomic) {
      if (!hasAtomic64 && sizeOf((store as Store).place.type) === 8) obstacles.set(store, "ordered-update");
    }
    const isInOrder = obstacles.size > 0 || (isSingle && atomic.size > 0 && program.math === "exact");
    const numbers = (statements: Iterable<Statement>): string =>
      Array.from(statements, (one) => this.#at(one).first)
        .sort()
        .join();
    const key = isInOrder ? `in order ${numbers(obstacles.keys())}` : `${numbers(atomic)} ${numbers(agreeing)}`;
    let sharing = this.#made.get(key);
    if (sharing) return sharing;
    if (isInOrder) {
      const costs = [...obstacles].filter(([one, kind]) => kind !== "unshared-loop" || this.#at(one).loops.length > 0);
      const alone = [...this.#made.values()].find((one) => one.isInOrder)?.program ?? {
        ...program,
        blockDim: [1, 1, 1],
        isInOrder,
      };
      sharing = { program: alone, isInOrder, costs: costs.map(([{ site }, kind]) => ({ kind, site })) };
    } else {
      const costs = Array.from(atomic, ({ site }): Cost => ({ kind: "atomic", site }));
      sharing = { program: this.#rewritten(atomic, agreeing), isInOrder, costs };
    }
    this.#made.set(key, sharing);
    return sharing;
  }

  #rewritten(atomic: ReadonlySet<Statement>, agreeing: ReadonlySet<Statement>): Program {
    const { program, keyOf } = this.#paths;
    const lone = new Set<Statement>(this.#loneStores());
    if (atomic.size + agreeing.size + lone.size === 0 && !someStatement(program.body, isLeftEarly)) return program;
    const replace = (statement: Statement): Statement[] => {
      if (isLeftEarly(statement)) return [mapBodies(statement, (turn) => continuing(turn.flatMap(replace)))];
      const extreme = statement.kind === "if" ? this.#updates.get(statement.whenTrue.at(-1)!) : undefined;
      if (extreme?.guard === statement && atomic.has(extreme.store)) {
        const build = new Builder(extreme.store.site);
        writeExtreme(build, extreme);
        return build.statements;
      }
      if (statement.kind !== "store") return [mapBodies(statement, (list) => list.flatMap(replace))];
      const { site, place } = statement;
      const build = new Builder(site);
      const update = this.#updates.get(statement);
      if (atomic.has(statement)) {
        checkExact(program, update!);
        writeAtomically(build, update!);
      } else if (lone.has(statement) && update?.isIsolated) {
        const result = variable(loadedType(place.type));
        build.add([{ kind: "load", site, place, result }]);
        build.add([{ ...statement, value: applyUpdate(build, update, result) }]);
      } else {
        build.add([agreeing.has(statement) ? { ...statement, agreed: keyOf([statement.value]) } : statement]);
      }
      if (!lone.has(statement)) return build.statements;
      const once = { indices: [variable("i32")], begin: [constant("i32", 0)], end: [constant("i32", 1)] };
      return [
        { kind: "distribute", site, over: "elements", ...once, carried: [], results: [], body: build.statements },
      ];
    };
    return { ...program, body: removeDeadCode(program.body.flatMap(replace)) };
  }
}

const isLeftEarly = (statement: Statement): boolean =>
  statement.kind === "distribute" && escapesOf(statement.body).size > 0;

/** With its jumps out of the loop going only to the end of the turn. Lanes then never leave a vector for good. */
function continuing(turn: readonly Statement[]): Statement[] {
  const [outer, label] = [escapesOf(turn), { name: "continue" }];
  const body = rewrite(turn, (exit, build) => {
    if (exit.kind !== "exit" || !outer.has(exit.label)) return undefined;
    build.add([{ ...exit, label }]);
    return [];
  });
  return [{ kind: "block", site: turn[0].site, label, results: [], body }];
}

function checkExact({ name, math }: Program, { store, kind }: Update): void {
  if (math !== "exact" || !isFloat(loadedType(store.place.type)) || kind === "min" || kind === "max") return;
  throw new CompileError(
    "unordered-update",
    `Kernel ${name}: several turns may update this float, in any order, so it cannot round as math: "exact" asks.\n` +
      `${excerpt(store.site)}\nLet each turn gather the terms of an element of its own, launch one thread, or drop the option.`,
  );
}

interface Known {
  readonly made: Map<string, Sharing>;
  /** By overlaps. A kernel that asks which thread it is has none, as it means what it says. */
  readonly planners?: BoundedMap<string, Planner>;
  /** The answer for all launches without overlaps, if that is one and the same. */
  usual?: Sharing;
  /** The program with `if (c && x > v[k])` as two branches, which shows a maximum. It is itself if it has none. */
  nested?: Program;
}

const known = new WeakMap<Program, Known>();

export const asItIs = (program: Program): Sharing => ({ program, isInOrder: false, costs: [] });

/** For a grid of more than one thread. */
export function shareOut(program: Program, circumstances: Circumstances): Sharing {
  let entry = known.get(program);
  if (!entry) {
    const asks = containsEffect(program.body, Effect.seesGrid | Effect.synchronises);
    entry = asks
      ? { made: new Map(), usual: asItIs(program) }
      : { made: new Map(), planners: new BoundedMap(PLANS_KEPT) };
    known.set(program, entry);
  }
  const { overlaps, isSingle } = circumstances;
  const { made, planners, usual } = entry;
  if (!planners || (usual && overlaps.length === 0)) return usual!;
  const key = overlaps.map(({ views, shift }) => `${views} ${shift ? JSON.stringify(shift) : ""}`).join();
  const planner = planners.getOrMake(key, () => new Planner(program, overlaps, made));
  const sharing = planner.sharingFor(circumstances);
  if (!key && planner.isSettled && sharing.costs.length === 0 && !isSingle) entry.usual = sharing;
  if (!sharing.isInOrder) return sharing;
  if (!entry.nested) {
    const body = nestGuardsOfStores(program.body);
    entry.nested = body === program.body ? program : { ...program, body };
  }
  const other = entry.nested === program ? sharing : shareOut(entry.nested, circumstances);
  return other.isInOrder ? sharing : other;
}
