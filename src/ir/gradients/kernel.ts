/**
 * Adjoint kernels. From a kernel's program, as one launch has it, this makes the programs that take the adjoints of
 * the views that it wrote, and add to the adjoints of those that it read.
 *
 *     for i { y[i] = x[i] * x[i] }   =>   for i { g = dy[i]; dy[i] = 0; dx[i] += 2 * g * x[i] }
 */
import { BoundedMap } from "../../core/bounded-map.ts";
import { CompileError } from "../../core/errors.ts";
import { isHalf } from "../../core/half.ts";
import { excerpt } from "../../core/source.ts";
import { mayBeReadUnwritten } from "../analysis/definite-assignment.ts";
import { type Access, Dependences } from "../analysis/dependence.ts";
import { ignoresGridShape } from "../analysis/grid-use.ts";
import { parameterValues, tracePaths } from "../analysis/paths.ts";
import type { AnyLoop } from "../analysis/sums.ts";
import { analyseUniformity } from "../analysis/uniformity.ts";
import { containsEffect, Effect } from "../effects.ts";
import { memoised } from "../maps.ts";
import type { ArgumentMemory, ArrayMemory, Memory, Operand, Program, Scalar, Statement, Type } from "../nodes.ts";
import { rewrite } from "../rewrite.ts";
import { isFloat, variable } from "../types.ts";
import { forEachStatement, memoriesOf, someStatement } from "../walk.ts";
import { additionsIn, type Carrier, Flow, holdsFloats, locationOf, locationsIn, type Refusal } from "./activity.ts";
import { gatherStencils, readsOwnWrites } from "./gather.ts";
import { sumAcrossLoops } from "./pending-sums.ts";
import { declareOnce, mapPlaces, replaceStatements, serialise, sinkIntoTurns, usedOnlyIn } from "./prepare.ts";
import { Reversal } from "./reverse.ts";
import { usageOf } from "./usage.ts";
import { int, Writer } from "./writer.ts";

/**
 * How an adjoint runs: on one thread, with its turns in reverse; as loops whose turns are shared out; or on the very
 * threads of the launch, as it must if the kernel asks which thread it is.
 */
export type Mode = "serial" | "turns" | "threads";

/** What a launch passes for one view of an adjoint program. */
export type Binding =
  { readonly of: "value" | "adjoint"; readonly view: number } | { readonly of: "log"; readonly type: Type };

export interface AdjointProgram {
  readonly program: Program;
  readonly bindings: readonly Binding[];
  /** The extents of the kernel's views that follow its own scalars. */
  readonly extents: readonly { readonly view: number; readonly axis: number }[];
}

export interface Adjoint {
  readonly mode: Mode;
  /** To be run in this order. */
  readonly programs: readonly AdjointProgram[];
}

/** One entry for each view of the kernel. */
export interface Request {
  /** Its contents follow from what we differentiate by. */
  readonly varied: readonly boolean[];
  /** The loss may follow from what it holds afterwards. */
  readonly useful: readonly boolean[];
  /** Nothing will look at its adjoint afterwards, which thus need not be cleared. */
  readonly spent: readonly boolean[];
  /** The axes along which it repeats one element. */
  readonly repeats: readonly (readonly number[])[];
  /** Whether any views share bytes in other ways. */
  readonly isAliased: boolean;
  readonly isSingle: boolean;
  argument(operand: Operand): Scalar;
}

const VERDICTS_KEPT = 256;

/** Each launch on a tape makes several, and `join` takes many times as long. */
const keyOf = (flags: readonly boolean[]): string => flags.reduce((key, flag) => key + (flag ? "1" : "0"), "");

/** A view of integers is varied only if it holds the bits of floats, which no field of a struct of floats does. */
function carriersIn(view: Memory): Carrier[] {
  const all = locationsIn(view);
  return all.some(holdsFloats) ? all.filter(holdsFloats) : all;
}

/** A program in the form that one mode needs, and its analyses. */
class Form {
  readonly program: Program;
  readonly additions: ReadonlySet<Statement>;
  readonly flow: Flow;

  constructor(program: Program) {
    this.program = program;
    this.additions = additionsIn(program);
    this.flow = new Flow(program.body, this.additions);
  }

  sources(varied: readonly boolean[]): Carrier[] {
    return this.program.views.filter((_, n) => varied[n]).flatMap(carriersIn);
  }

  active({ varied, useful }: Request): Set<Carrier> {
    const sinks = this.program.views.filter((_, n) => useful[n]).flatMap(locationsIn);
    return this.flow.between(this.sources(varied), sinks);
  }
}

export class KernelDerivative {
  readonly #plain: Form;
  readonly #sharesOut: boolean;
  readonly #adjoints = new Map<string, Adjoint>();
  readonly #spreads = new Map<string, boolean[]>();
  readonly #orders = new Map<string, (request: Request) => boolean>();

  /** `sameAs` has for each view the one that stands for all views of the very same elements. */
  constructor(program: Program, sameAs: readonly number[]) {
    const { views } = program;
    // A snapshot reads the elements that nobody has written too.
    const zeroed = memoised((memory: ArrayMemory): ArrayMemory => ({ ...memory, unzeroed: false }));
    const body = mapPlaces(declareOnce(program.body), (place) => {
      const { memory } = place;
      if (memory.space === "shared") return { ...place, memory: zeroed(memory) };
      return memory.space === "argument" ? { ...place, memory: views[sameAs[views.indexOf(memory)]] } : place;
    });
    this.#plain = new Form({ ...program, body });
    this.#sharesOut = !containsEffect(body, Effect.seesGrid | Effect.synchronises) || ignoresGridShape(program);
  }

  /** The views that are varied after a launch, if these are before it. */
  spread(varied: readonly boolean[]): readonly boolean[] {
    const form = this.#plain;
    const key = keyOf(varied);
    if (!this.#spreads.has(key)) {
      const reached = form.flow.from(form.sources(varied));
      const isReached = (view: Memory): boolean => locationsIn(view).some((one) => reached.has(one));
      this.#spreads.set(key, form.program.views.map(isReached));
    }
    return this.#spreads.get(key)!;
  }

  adjointFor(request: Request): Adjoint {
    const { varied, useful, spent, repeats, isAliased, isSingle } = request;
    const key = `${keyOf(varied)} ${keyOf(useful)}`;
    const inMode = (mode: Mode): Adjoint => {
      const whole = `${mode} ${key} ${keyOf(spent)} ${repeats.join(";")} ${isAliased}`;
      if (!this.#adjoints.has(whole)) this.#adjoints.set(whole, this.#build(mode, request) ?? inMode("serial"));
      return this.#adjoints.get(whole)!;
    };
    if (isSingle || !this.#sharesOut) return inMode(isSingle ? "serial" : "threads");
    if (!this.#orders.has(key)) this.#orders.set(key, this.#testOfOrder(this.#plain.active(request)));
    return inMode(this.#orders.get(key)!(request) ? "serial" : "turns");
  }

  readonly #formFor = memoised((mode: Mode): Form => {
    const { program } = this.#plain;
    if (mode === "threads") return this.#plain;
    return new Form({ ...program, body: (mode === "serial" ? serialise : sinkIntoTurns)(program.body) });
  });

  /** Whether two turns may meet at an active element, other than both to read it or both to add to it. */
  #testOfOrder(active: ReadonlySet<Carrier>): (request: Request) => boolean {
    const { program, additions } = this.#plain;
    const paths = tracePaths(program, () => false);
    const accesses = [...paths.points.keys()].filter(
      (one): one is Access =>
        (one.kind === "store" || (one.kind === "load" && !additions.has(one))) &&
        one.place.memory.space === "argument" &&
        active.has(locationOf(one.place)),
    );
    const general = new Dependences(paths, []);
    const open = accesses.flatMap((a, n) =>
      accesses.slice(n).flatMap((b) => {
        const commute = (a.kind === "load" && b.kind === "load") || (additions.has(a) && additions.has(b));
        const mayMeet = !commute && locationOf(a.place) === locationOf(b.place) && general.collision(a, b) !== "never";
        return mayMeet ? [[a, b] as const] : [];
      }),
    );
    const sizes = [...program.scalars, ...program.views.flatMap(({ extents }) => extents)];
    const verdicts = new BoundedMap<string, boolean>(VERDICTS_KEPT);
    return ({ argument }) =>
      open.length > 0 &&
      verdicts.getOrMake(`${sizes.map(argument)}`, () => {
        const exact = new Dependences(paths, [], parameterValues(paths, argument));
        return open.some(([a, b]) => exact.collision(a, b) !== "never");
      });
  }

  /** Nothing if the turns of this adjoint cannot be shared out. */
  #build(mode: Mode, request: Request): Adjoint | undefined {
    const form = this.#formFor(mode);
    const { program, additions } = form;
    const bindings = new Map<Memory, Binding>(program.views.map((view, n) => [view, { of: "value", view: n }]));
    const adjointOf = memoised((view: ArgumentMemory): ArgumentMemory => {
      const element = typeof view.element === "string" && isHalf(view.element) ? "f32" : view.element;
      const adjoint = { ...view, name: `d ${view.name}`, element };
      bindings.set(adjoint, { of: "adjoint", view: program.views.indexOf(view) });
      return adjoint;
    });
    const capacity = variable("i32", "capacity");
    const column = (type: Type): Memory => {
      const log: ArgumentMemory = {
        space: "argument",
        name: "log",
        element: type,
        writable: true,
        extents: [capacity],
      };
      bindings.set(log, { of: "log", type });
      return log;
    };
    const refuse = ({ site, reason }: Refusal): never => {
      throw new CompileError("no-gradient", `Kernel ${program.name} has no gradient: ${reason}\n${excerpt(site)}`);
    };
    if (program.body.length === 0) return { mode, programs: [] };
    const room = mode === "serial" ? { capacity, column } : undefined;
    const privateTo = (loop: AnyLoop): Memory[] => (mode === "threads" ? scratchOf(loop, program) : []);
    const subject = {
      program,
      additions,
      active: form.active(request),
      hasF64: true,
      room,
      adjointOf,
      privateTo,
      refuse,
    };
    const reversal = new Reversal(subject, program.body[0].site);
    reversal.sweep(program.body);

    const isAdjoint = (memory: Memory): boolean => bindings.get(memory)?.of === "adjoint";
    const { body: pruned } = reversal.finish([...bindings.keys()].filter(isAdjoint).flatMap(locationsIn));
    const body = mapPlaces(pruned, (place) => {
      const binding = bindings.get(place.memory);
      const axes = binding?.of === "adjoint" ? request.repeats[binding.view] : [];
      return { ...place, indices: place.indices.map((index, axis) => (axes.includes(axis) ? int(0) : index)) };
    });
    if (mode === "turns" && someStatement(body, (one) => one.kind === "distribute" && one.carried.length > 0))
      return undefined;

    const isPlain = mode === "threads" ? (request.isAliased ? () => false : ownedByTurns(body)) : () => true;
    const isSpent = (memory: Memory): boolean => {
      const binding = bindings.get(memory);
      return binding?.of === "adjoint" && request.spent[binding.view];
    };
    const programs = (mode === "turns" ? gatherStencils(withoutClearing(body, isSpent), isAdjoint) : [body])
      .map((part) => relax(sumAcrossLoops(part, isAdjoint), isPlain))
      .filter((part) => memoriesOf(part).some(isAdjoint))
      .map((part) => assemble(mode === "serial" ? { ...program, blockDim: [1, 1, 1] } : program, part, bindings));
    return { mode, programs };
  }
}

/** The shared arrays that only this loop uses, and of which each turn reads only what it has written itself. */
function scratchOf(loop: AnyLoop, program: Program): Memory[] {
  const arrays = usedOnlyIn(loop, program.body).filter((memory): memory is ArrayMemory => memory.space === "shared");
  if (arrays.length === 0 || !containsEffect(loop.body, Effect.meetsBlock)) return [];
  const { varies } = analyseUniformity(program);
  let isBlurred = true;
  // With unknown counters, what holds for the first turn holds for all.
  const body = replaceStatements(program.body, (one) => {
    if (!("carried" in one) || !containsEffect(one.body, Effect.meetsBlock)) return [one];
    const carried = one.carried.map((value) => {
      if (isFloat(value.variable.type)) return value;
      isBlurred &&= !varies(value.variable);
      return { ...value, initial: variable(value.variable.type) };
    });
    return [{ ...one, carried }];
  });
  const exposed = mayBeReadUnwritten({ ...program, body }, arrays);
  return isBlurred ? arrays.filter((memory) => !exposed.includes(memory)) : [];
}

/** A test for the views of which each element is reached by one turn of one `elements` loop, and by nothing else. */
function ownedByTurns(body: readonly Statement[]): (memory: Memory) => boolean {
  const owned = new Set<Memory>();
  forEachStatement(body, (loop) => {
    if (loop.kind !== "distribute" || loop.over !== "elements") return;
    const isRepeated = someStatement(
      body,
      (outer) => outer.kind === "loop" && someStatement(outer.body, (one) => one === loop),
    );
    const { places } = usageOf(loop.body, new Set());
    for (const memory of isRepeated ? [] : usedOnlyIn(loop, body)) {
      const own = places.filter((place) => place.memory === memory);
      const isOwn = own.every(({ indices }) => loop.indices.every((index, axis) => indices[axis] === index));
      if (memory.space === "argument" && isOwn) owned.add(memory);
    }
  });
  return (memory) => owned.has(memory);
}

/** For turns that never meet at a store: those of a spent view only read its adjoint, unless one comes to it twice. */
const withoutClearing = (body: readonly Statement[], isSpent: (memory: Memory) => boolean): readonly Statement[] =>
  readsOwnWrites(body)
    ? body
    : replaceStatements(body, (one) =>
        one.kind === "atomic" && one.operation === "exchange" && isSpent(one.place.memory)
          ? [{ kind: "load", site: one.site, place: one.place, result: one.result }]
          : [one],
      );

/** Turns the atomics that add and exchange into loads and stores. */
const relax = (body: readonly Statement[], isPlain: (memory: Memory) => boolean): Statement[] =>
  rewrite(body, (atomic, build) => {
    if (atomic.kind !== "atomic" || !isPlain(atomic.place.memory)) return undefined;
    const { operation, place, operands, site } = atomic;
    if (operation !== "add" && operation !== "exchange") return undefined;
    const out = new Writer(site);
    const old = out.load(place);
    out.store(place, operation === "add" ? out.compute("add", old, operands[0]) : operands[0]);
    build.add(out.statements);
    return [old];
  });

/** Declares the views that the body uses. Each extent belongs to the first view that has it, or else is a scalar. */
function assemble(kernel: Program, body: readonly Statement[], bindings: ReadonlyMap<Memory, Binding>): AdjointProgram {
  const used = memoriesOf(body).filter((memory) => memory.space === "argument");
  const written = new Set(Array.from(usageOf(body, new Set()).written, ({ memory }) => memory));
  const owned = new Set<Operand>();
  const views = used.map((view): ArgumentMemory => {
    const extents = view.extents.map((extent) => (owned.has(extent) ? variable("i32") : extent));
    for (const extent of extents) owned.add(extent);
    return { ...view, extents, writable: written.has(view) };
  });
  const loose = kernel.views.flatMap(({ extents }, view) =>
    extents.flatMap((extent, axis) => (owned.has(extent) ? [] : [{ extent, view, axis }])),
  );
  const program: Program = {
    ...kernel,
    name: `${kernel.name} (gradient)`,
    scalars: [...kernel.scalars, ...loose.map(({ extent }) => extent)],
    views,
    body: mapPlaces(body, (place) => ({
      ...place,
      memory: views[used.indexOf(place.memory as ArgumentMemory)] ?? place.memory,
    })),
  };
  return { program, bindings: used.map((view) => bindings.get(view)!), extents: loose };
}
