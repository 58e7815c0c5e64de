/**
 * Makes the adjoint of a stencil a stencil. Its turns would add to their neighbours' elements, which takes atomics.
 * Here each element has a turn of its own, which runs those of its neighbours for the terms that they have for it.
 *
 *     for i { du[i + 1] += f(i) }   =>   for j { if (j - 1 is a turn) du[j] += f(j - 1) }
 *
 * The offsets are guesses, from the indices at a point inside the box. Where a term goes elsewhere, as at a clamped or
 * wrapped edge, the gather skips it and the original loop, which runs last, adds it. So a bad guess is only slow.
 */
import { sum, wrappingFormsOf } from "../analysis/affine.ts";
import { parameterValues } from "../analysis/paths.ts";
import { backwardSlice, type Definitions, definitionsOf } from "../analysis/use-def.ts";
import { Effect, hasEffect } from "../effects.ts";
import { memoised, numbering } from "../maps.ts";
import type { ArgumentMemory, Atomic, Distribute, Memory, Operand, Statement } from "../nodes.ts";
import { simplify } from "../passes/simplify.ts";
import { unrollShortLoops } from "../passes/unroll.ts";
import { inline, mapBodies } from "../rewrite.ts";
import { coerce, constant, variable } from "../types.ts";
import { bodiesOf, escapesOf, forEachStatement, memoriesOf, someStatement } from "../walk.ts";
import { type Location, locationOf, locationsIn } from "./activity.ts";
import { isAddition, PendingSum } from "./pending-sums.ts";
import { replaceStatements } from "./prepare.ts";
import { prune } from "./prune.ts";
import { int, Writer } from "./writer.ts";

type Point = readonly Operand[];

/** The turns of a gather, and the element that each has for its own. */
interface Frame {
  readonly begin: Point;
  readonly end: Point;
  /** Each turn's element lies in the view, also if nothing is added to it. */
  readonly isInView: boolean;
  elementAt(out: Writer, turn: Point): Point;
}

/** An addition whose element belongs, as a rule, to the turn that lies `offset` from its own. */
interface Neighbour {
  readonly addition: Atomic;
  readonly offset: Point;
  /** It is so in every turn. */
  readonly isExact: boolean;
}

const UNROLLING = { mostUnrolledTurns: 9, mostUnrolledStatements: 2000, mostUnrolledLoads: 128 };
/** Each offset repeats a turn's code. */
const MOST_OFFSETS = 49;
/** How far to look for an offset, where the view's indices are not the loop's. */
const REACH = 3;
/** For each of two trials, a turn's index, and a size that is well above it. */
const TRIALS = [
  { index: 301, size: 1009 },
  { index: 443, size: 1381 },
];

/** Whether a turn may load from a view where it has stored before, which a gather's copy of that turn would miss. */
export function readsOwnWrites(body: readonly Statement[], written = new Set<Location>()): boolean {
  return body.some((statement) => {
    if ("place" in statement) {
      const location = locationOf(statement.place);
      const reads = statement.kind === "load" || (statement.kind === "atomic" && !isAddition(statement));
      if (reads && written.has(location)) return true;
      if (statement.kind !== "load" && location.memory.space === "argument") written.add(location);
      return false;
    }
    // A loop's second turn sees what its first has written.
    const lists = statement.kind === "loop" ? [[...statement.body, ...statement.body]] : bodiesOf(statement);
    const after = lists.map(() => new Set(written));
    const does = lists.some((list, n) => readsOwnWrites(list, after[n]));
    for (const location of after.flatMap((some) => [...some])) written.add(location);
    return does;
  });
}

class Stencil {
  readonly #loop: Distribute;
  readonly #definitions: Definitions;
  readonly #inside: Definitions;
  readonly #number = numbering();
  /** What computes the offsets that only the launch knows. It stands before each loop. */
  readonly setUp: Writer;

  constructor(loop: Distribute, body: readonly Statement[]) {
    this.#loop = loop;
    this.#definitions = definitionsOf(body);
    this.#inside = definitionsOf([loop]);
    this.setUp = new Writer(loop.site);
  }

  /** The additions to the view that a gather can take over, if any of them goes to another turn's element. */
  plan(view: ArgumentMemory): { frame: Frame; neighbours: Neighbour[] } | undefined {
    const { body, indices } = this.#loop;
    const additions: Atomic[] = [];
    const others = new Set<Location>();
    const visit = (list: readonly Statement[], isRepeated: boolean): void => {
      for (const one of list) {
        for (const inner of bodiesOf(one)) visit(inner, isRepeated || one.kind === "loop");
        if (!("place" in one) || one.place.memory !== view) continue;
        if (!isAddition(one)) others.add(locationOf(one.place));
        else if (!isRepeated && this.#elementOf(one).every(this.#followsFromTurn)) additions.push(one);
      }
    };
    visit(body, false);
    const sites = additions.filter(({ place }) => !others.has(locationOf(place)));
    if (sites.length === 0 || view.extents.length === 0) return undefined;
    const plan = view.extents.length === indices.length ? this.#alongAxes(view, sites) : this.#aroundCentre(sites);
    const keys = new Set(plan.neighbours.map(({ offset }) => this.keyOf(offset)));
    const meet = keys.size > 1 || plan.neighbours.some(({ isExact }) => !isExact);
    return meet && keys.size <= MOST_OFFSETS ? plan : undefined;
  }

  keyOf(offset: Point): string {
    return offset.map((one) => (one.kind === "constant" ? one.value : `#${this.#number(one)}`)).join();
  }

  #elementOf({ place }: Atomic): Point {
    return place.indices.slice(0, (place.memory as ArgumentMemory).extents.length);
  }

  readonly #followsFromTurn = memoised((operand: Operand): boolean => {
    const made = this.#inside.get(operand);
    return !made || made === this.#loop || (made.kind === "compute" && made.operands.every(this.#followsFromTurn));
  });

  /** Writes code for what the values are in another turn. */
  #at(out: Writer, values: Point, turn: Point): Point {
    const body = backwardSlice(values, this.#inside, () => true);
    return inline(out, { parameters: this.#loop.indices, body, results: values }, turn);
  }

  /** The values in a made-up launch, so many turns from a made-up one. */
  #sample(values: Point, trial: (typeof TRIALS)[number], shift: readonly number[] = []): number[] {
    const sampled = parameterValues({ definitions: this.#definitions }, (operand) => {
      const axis = (this.#loop.indices as Point).indexOf(operand);
      return axis >= 0 ? trial.index + 17 * axis + (shift[axis] ?? 0) : coerce(operand.type, trial.size);
    });
    return values.map((value) => Number(sampled(value)));
  }

  /** For a view that has the loop's axes: turn `q` has element `q`. */
  #alongAxes(view: ArgumentMemory, sites: readonly Atomic[]): { frame: Frame; neighbours: Neighbour[] } {
    const { indices, begin, end } = this.#loop;
    const out = this.setUp;
    const formOf = wrappingFormsOf(this.#definitions);
    // The middle of a flattened picture is often the edge of a row, so this lies a little past it.
    const inner = begin.map((first, axis) => {
      const length = out.compute("sub", end[axis], first);
      return out.compute(
        "add",
        first,
        out.compute("add", out.compute("shr", length, 1), out.compute("min", out.compute("shr", length, 3), 5)),
      );
    });
    const measured = memoised((index: Operand) =>
      memoised((axis: number): Operand => out.compute("sub", this.#at(out, [index], inner)[0], inner[axis])),
    );
    const guessed = (index: Operand, axis: number): Operand => {
      const [first, second] = TRIALS.map((trial) =>
        this.#sample([index, indices[axis]], trial).reduce((a, b) => a - b),
      );
      return first === second ? int(first) : measured(index)(axis);
    };
    const neighbours = sites.flatMap((addition): Neighbour[] => {
      const element = this.#elementOf(addition);
      const [here, there] = [0, 1].map((shift) =>
        this.#sample(
          element,
          TRIALS[0],
          indices.map((_, axis) => shift * (axis + 1)),
        ),
      );
      const gaps = element.map((index, axis) => sum(formOf(index), formOf(indices[axis]), -1));
      const isExact = gaps.every(({ terms }) => [...terms.keys()].every((atom) => !this.#inside.has(atom)));
      if (!isExact && there.some((index, axis) => index - here[axis] !== axis + 1)) return [];
      const exact = (index: Operand, axis: number): Operand =>
        gaps[axis].terms.size === 0 ? int(gaps[axis].offset) : measured(index)(axis);
      return [{ addition, isExact, offset: element.map(isExact ? exact : guessed) }];
    });
    const origin = indices.map(() => int(0));
    return { frame: { begin: origin, end: view.extents, isInView: true, elementAt: (_, turn) => turn }, neighbours };
  }

  /** For any other, as with `u[y * width + x]`: turn `q` has the element that the middle one of its additions goes to. */
  #aroundCentre(sites: readonly Atomic[]): { frame: Frame; neighbours: Neighbour[] } {
    const { indices, begin, end } = this.#loop;
    const positionOf = (site: Atomic): number => this.#sample(this.#elementOf(site), TRIALS[0]).reduce((a, b) => a + b);
    const centre = this.#elementOf(sites.toSorted((a, b) => positionOf(a) - positionOf(b))[sites.length >> 1]);
    const steps = Array.from({ length: 2 * REACH + 1 }, (_, n) => n - REACH);
    const shifts = indices
      .slice(0, 3)
      .reduce<number[][]>((all) => all.flatMap((some) => steps.map((step) => [...some, step])), [[]]);
    const keyAt = (element: Point, shift?: number[]): string =>
      TRIALS.map((trial) => this.#sample(element, trial, shift)).join();
    const shiftsByKey = new Map(shifts.map((shift) => [keyAt(centre, shift), shift]));
    const neighbours = sites.flatMap((addition): Neighbour[] => {
      const shift = shiftsByKey.get(keyAt(this.#elementOf(addition)));
      const isOneToOne = shiftsByKey.size === shifts.length;
      return shift && isOneToOne
        ? [{ addition, isExact: false, offset: indices.map((_, axis) => int(shift[axis] ?? 0)) }]
        : [];
    });
    const differ = new Set(neighbours.map(({ offset }) => this.keyOf(offset))).size > 1;
    return {
      frame: { begin, end, isInView: false, elementAt: (out, turn) => this.#at(out, centre, turn) },
      neighbours: differ ? neighbours : [],
    };
  }
}

const all = (out: Writer, conditions: readonly Operand[]): Operand =>
  conditions.reduce((a, b) => out.compute("and", a, b), constant("bool", true));

const isWithin = (out: Writer, point: Point, { begin, end }: Pick<Frame, "begin" | "end">): Operand =>
  all(
    out,
    point.flatMap((index, axis) => [out.compute("le", begin[axis], index), out.compute("lt", index, end[axis])]),
  );

const goesTo = (out: Writer, { place }: Atomic, element: Point): Operand =>
  all(
    out,
    element.map((index, axis) => out.compute("eq", place.indices[axis], index)),
  );

/** Each statement at any depth gives way to what `replace` writes for it, unless that returns `false`. */
const rewriteLeaves = (
  body: readonly Statement[],
  replace: (statement: Statement, out: Writer) => boolean,
): Statement[] =>
  body.flatMap((statement) => {
    const out = new Writer(statement.site);
    return replace(statement, out) ? out.statements : mapBodies(statement, (list) => rewriteLeaves(list, replace));
  });

/**
 * Each copy of a turn has the checks of all its accesses, though few of those are left. The forward pass has made them,
 * so it is enough to keep the rest inside their views.
 */
function withOwnChecks(body: readonly Statement[], extents: ReadonlySet<Operand>): readonly Statement[] {
  const isOfView = (one: Statement): boolean => one.kind === "checkIndex" && extents.has(one.extent);
  if (!someStatement(body, isOfView)) return body;
  return replaceStatements(body, (one) => {
    if (!("place" in one) || one.place.memory.space !== "argument") return isOfView(one) ? [] : [one];
    const { site, place } = one;
    const checks = one.place.memory.extents.map(
      (extent, axis): Statement => ({ kind: "checkIndex", site, index: place.indices[axis], extent }),
    );
    return [...checks, one];
  });
}

function gatherLoop(loop: Distribute, frame: Frame, groups: readonly (readonly Neighbour[])[]): Distribute {
  const out = new Writer(loop.site);
  const indices = loop.indices.map(() => variable("i32"));
  const element = frame.elementAt(out, indices);
  // A field's terms meet in a register. At an edge, a masked load would wait long for the masked store before it.
  const sums = new Map<Location, PendingSum>();
  for (const { place } of groups.flat().map(({ addition }) => addition)) {
    if (place.indices.length === element.length && !sums.has(locationOf(place)))
      sums.set(locationOf(place), new PendingSum(out, { ...place, indices: element }));
  }
  for (const group of groups) {
    const body = rewriteLeaves(loop.body, (statement, inner) => {
      if (!("place" in statement) || statement.kind === "load" || statement.place.memory.space !== "argument")
        return false;
      const { place, site } = statement;
      const neighbour = group.find(({ addition }) => addition === statement);
      if (neighbour) {
        const { addition, isExact } = neighbour;
        const pending = sums.get(locationOf(place));
        const indices = [...element, ...place.indices.slice(element.length)];
        const add = (): void =>
          pending
            ? pending.add(inner, addition.operands[0])
            : inner.add([{ ...addition, place: { ...place, indices } }]);
        if (isExact) add();
        else inner.if(goesTo(inner, addition, element), add, true);
      } else if (statement.kind === "atomic" && statement.operation !== "add") {
        inner.add([{ kind: "load", site, place, result: statement.result }]);
      }
      return true;
    });
    const turn = indices.map((index, axis) => out.compute("sub", index, group[0].offset[axis]));
    out.if(isWithin(out, turn, loop), () => inline(out, { parameters: loop.indices, body, results: [] }, turn), true);
  }
  for (const pending of sums.values()) pending.flush(out, frame.isInView);
  return { ...loop, indices, begin: frame.begin, end: frame.end, body: out.statements };
}

/** Gives the bodies of the launches that do this one's work, in their order. */
export function gatherStencils(
  original: readonly Statement[],
  isAdjoint: (memory: Memory) => boolean,
): (readonly Statement[])[] {
  const tidy = (list: readonly Statement[]): Statement[] => simplify(list, { aliased: true });
  const body = tidy(unrollShortLoops(tidy(original), UNROLLING));
  const loops: Distribute[] = [];
  forEachStatement(body, (one) => one.kind === "distribute" && loops.push(one));
  const [loop] = loops;
  const around = (replacement: readonly Statement[]): Statement[] =>
    replaceStatements(body, (statement) => (statement.kind === "distribute" ? replacement : [statement]));
  if (loops.length !== 1 || someStatement(around([]), (one) => hasEffect(one, Effect.writes | Effect.repeats)))
    return [original];
  if (escapesOf(loop.body).size > 0 || readsOwnWrites(loop.body)) return [original];

  const stencil = new Stencil(loop, body);
  const views = memoriesOf(loop.body).filter(isAdjoint) as ArgumentMemory[];
  const plans = views.flatMap((view) => stencil.plan(view) ?? []);
  if (plans.length === 0) return [original];
  const extents = new Set(memoriesOf(body).flatMap((memory) => ("extents" in memory ? memory.extents : [])));
  const needed = (list: readonly Statement[]): Statement[] => prune(list, views.flatMap(locationsIn)).body;
  const launch = (part: Distribute): Statement[] =>
    needed(withOwnChecks(needed(tidy(around([...stencil.setUp.statements, part]))), extents));

  const gathers = plans.map(({ frame, neighbours }) => {
    const groups = memoised((_: string): Neighbour[] => []);
    for (const one of neighbours) groups(stencil.keyOf(one.offset)).push(one);
    return launch(gatherLoop(loop, frame, [...new Set(neighbours.map((one) => groups(stencil.keyOf(one.offset))))]));
  });
  const rest = rewriteLeaves(loop.body, (statement, out) => {
    const plan = plans.find(({ neighbours }) => neighbours.some(({ addition }) => addition === statement));
    if (!plan) return false;
    const { addition, offset, isExact } = plan.neighbours.find((one) => one.addition === statement)!;
    if (isExact) return true;
    const owner = loop.indices.map((index, axis) => out.compute("add", index, offset[axis]));
    const isTaken = out.compute(
      "and",
      isWithin(out, owner, plan.frame),
      goesTo(out, addition, plan.frame.elementAt(out, owner)),
    );
    out.if(out.compute("not", isTaken), () => out.add([addition]), false);
    return true;
  });
  return [...gathers, launch({ ...loop, body: rest })];
}
