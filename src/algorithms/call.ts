// One call of an algorithm. It checks the operands and notes their form: types, shapes, pitches, functions and options.
// The form finds the plan, which is built only the first time, and the call then runs it on its own memory and values.
import { UsageError } from "../core/errors.ts";
import { show } from "../core/shapes.ts";
import type { Algebra } from "../language/operators.ts";
import type { Scalar } from "../language/scalars.ts";
import type { Access, Uses } from "../runtime/contents.ts";
import { isSameView, overlaps, overlapsItself } from "../runtime/overlap.ts";
import { checkQueue, type TaskQueue } from "../runtime/queue.ts";
import { checkView, isView, StridedView } from "../runtime/view.ts";
import { execute, Recorder } from "./executor.ts";
import { type Callee, calleeOf, checkFunction } from "./functions.ts";
import type { Term, Uniform } from "./fusion.ts";
import { Region } from "./layout.ts";
import { type Given, nextNonce, Planner } from "./plan.ts";
import { type Invocation, noteForRepeats, type Renewal, type ValueSource } from "./repeats.ts";
import { borderScalars, Counter, isScalar, literalType, Mapped, type Operand, type Typed } from "./sources.ts";
import { type Strategy, strategyFor } from "./strategy.ts";

/** A node of a trie of forms. Going down it costs a comparison for each token, which is far less than hashing a key. */
class Form {
  remembered: unknown;
  #lastToken: unknown;
  #last: Form | undefined;
  #others: Map<unknown, Form> | undefined;

  next(token: unknown, forms: Forms): Form {
    if (this.#last && this.#lastToken === token) return this.#last;
    if (this.#last) {
      this.#others ??= new Map();
      this.#others.set(this.#lastToken, this.#last);
    }
    const known = this.#others?.get(token);
    if (!known) forms.count++;
    this.#lastToken = token;
    this.#last = known ?? new Form();
    return this.#last;
  }
}

interface Forms {
  readonly root: Form;
  count: number;
}

/** Room for several hundred plans. When it is used up all are dropped, which is cheap as their kernels are kept apart. */
const MOST_FORMS = 2 ** 13;

const formsByStrategy = new WeakMap<Strategy, Forms>();

function formsFor(strategy: Strategy): Forms {
  let forms = formsByStrategy.get(strategy);
  if (!forms || forms.count > MOST_FORMS) {
    forms = { root: new Form(), count: 0 };
    formsByStrategy.set(strategy, forms);
  }
  return forms;
}

/** A call of `reduceInto` or `scan`, as the user made it. */
export interface Reduction {
  readonly kind: "reduce" | "scan";
  readonly out: unknown;
  readonly input: unknown;
  readonly op: unknown;
  readonly start: unknown;
  readonly algebra: Algebra;
  readonly axis?: number;
  readonly exclusive?: boolean;
}

interface Product {
  readonly kind: "product";
  readonly out: unknown;
  readonly factors: readonly unknown[];
  readonly accumulates: boolean;
}

/** What a tape is told in place of a call's steps. Those that it has a gradient for give their `details`. */
export interface AlgorithmCall extends Uses {
  readonly name: string;
  readonly details?: Reduction | Product;
  run(queue: TaskQueue): Promise<unknown> | undefined;
}

interface Following {
  follow?(call: AlgorithmCall): Promise<unknown> | undefined;
}

/** A plan may depend only on what these methods return, as nothing else is part of the form. Outputs come first. */
export class Call {
  readonly name: string;
  readonly strategy: Strategy;
  readonly #queue: TaskQueue | Recorder;
  readonly #forms: Forms;
  #form: Form;
  readonly #views: StridedView[] = [];
  readonly #regions: Region[] = [];
  readonly #accesses: Access[] = [];
  readonly #values: Scalar[] = [nextNonce()];
  readonly #valueSources: ValueSource[] = [];
  readonly #invocation: Invocation | undefined;
  /** The views that are read at an element's own position, and those that stencils read. */
  readonly #inputs: StridedView[] = [];
  readonly #neighbourhoods: StridedView[] = [];
  readonly #sources: Mapped[] = [];
  readonly #terms: Term[] = [];
  #callees = 0;

  /** A call that gives its `invocation` can be repeated. */
  constructor(name: string, queue: unknown, invocation?: Invocation) {
    this.name = name;
    this.#invocation = invocation;
    this.#queue = queue instanceof Recorder ? queue : checkQueue(queue, name);
    this.strategy = this.#queue instanceof Recorder ? this.#queue.strategy : strategyFor(this.#queue);
    this.#forms = formsFor(this.strategy);
    this.#form = this.#forms.root.next(name, this.#forms);
  }

  get lacksF64(): boolean {
    return !this.strategy.features.has("f64");
  }

  /** A primitive or an element type that the plan depends on. */
  setting<T>(token: T): T {
    this.#form = this.#form.next(token, this.#forms);
    return token;
  }

  flag(value: unknown, option: string): boolean {
    if (value === undefined || typeof value === "boolean") return this.setting(value === true);
    throw new UsageError("bad-option", `The option ${option} of ${this.name} is ${show(value)}. Pass true or false.`);
  }

  /** A scalar that the plan passes on without looking at it. */
  value(value: Scalar, source: ValueSource = () => undefined): Given {
    this.#valueSources.push(source);
    return { place: this.#values.push(value) - 1 };
  }

  /** A view that is read. One that comes twice has one region, so that work in place does not count as aliasing. */
  view(view: StridedView, access: Access = "read"): Region {
    const views = this.#views;
    for (let slot = 0; slot < views.length; slot++) {
      if (!isSameView(view, views[slot])) continue;
      if (this.#accesses[slot] !== "read") this.#accesses[slot] = "update";
      return this.#regions[this.setting(slot)];
    }
    const { shape, pitches } = StridedView.plainLayoutOf(view);
    const region = new Region(views.push(view) - 1, this.setting(view.type), this.#shape(shape), this.#shape(pitches));
    this.#regions.push(region);
    this.#accesses.push(access);
    return region;
  }

  /** `what` names it in errors, as in "The output of iota". By default the plan must set all its elements. */
  output(out: unknown, what: string, access: Access = "overwrite"): Region {
    const view = checkView(out, what);
    if (!view.writable) throw new UsageError("read-only", `${what} is a read-only view. Pass one that may be written.`);
    if (overlapsItself(view)) {
      throw new UsageError(
        "overlap",
        `${what} has pitches ${show(view.pitches)}, by which its elements overlap each other. Write to another view.`,
      );
    }
    if (this.#views.some((earlier) => overlaps(earlier, view))) {
      throw new UsageError(
        "overlap",
        `${what} overlaps another view that ${this.name} writes. Give each its own memory.`,
      );
    }
    return this.view(view, access);
  }

  input(operand: Operand): Term {
    if (isView(operand)) {
      this.#inputs.push(operand);
      return this.view(operand);
    }
    if (isScalar(operand)) return this.#typed({ type: literalType(operand), value: operand });
    if (operand instanceof Mapped) return this.#source(operand);
    if (!(operand instanceof Counter)) return this.#typed(operand);
    return { kind: this.setting("index"), shape: this.#shape(operand.shape) };
  }

  /** An operator or a predicate. */
  operator(fn: unknown): Callee {
    checkFunction(fn, this.name);
    const callee = this.#callee(fn);
    if (!callee.isStencil) return callee;
    throw new UsageError(
      "bad-function",
      `The function of ${this.name} is a stencil. Pass that to map, and the map as the input.`,
    );
  }

  /** For an output whose elements do not line up with those of the inputs. */
  checkApart(out: Region, what: string): void {
    const view = this.#views[out.slot];
    const meets = (input: StridedView): boolean => overlaps(view, input);
    if (!this.#inputs.some(meets) && !this.#neighbourhoods.some(meets)) return;
    throw new UsageError(
      "overlap",
      `${what} overlaps the input, which would change while it is being read. Write to another buffer.`,
    );
  }

  /** Elements are written in no set order, so an output may share memory with an input only element for element. */
  checkInPlace(out: Region): void {
    const view = this.#views[out.slot];
    if (this.#neighbourhoods.some((input) => overlaps(view, input))) {
      throw new UsageError(
        "overlap",
        `The output of ${this.name} overlaps a view that a stencil reads, so neighbours would change under it. Write ` +
          "to another buffer.",
      );
    }
    if (this.#inputs.some((input) => overlaps(view, input) && !isSameView(view, input))) {
      throw new UsageError(
        "overlap",
        `The output of ${this.name} overlaps an input without being the same view, so the result would depend on the ` +
          "order of the elements. Write to another buffer, or copy the input first.",
      );
    }
  }

  /** What `make` gave for the first call that had this form so far. It must not hold any of that call's operands. */
  remember<T>(make: () => T): T {
    const form = this.#form.next(Form, this.#forms);
    this.#form = form;
    form.remembered ??= make();
    return form.remembered as T;
  }

  /** Enqueues the plan's steps. If `build` returns a region of scratch, the result is the promise of its elements. */
  run(build: (planner: Planner) => unknown, details?: AlgorithmCall["details"]): Promise<unknown> | undefined {
    const [views, accesses] = [this.#views, this.#accesses];
    const plan = this.remember(() => {
      const planner = new Planner(this.strategy, this.#regions, accesses);
      return planner.finish(build(planner));
    });
    const run = (queue: TaskQueue | Recorder) => execute(queue, plan, { views, accesses }, this.#values);
    const queue: (TaskQueue | Recorder) & Following = this.#queue;
    if (queue.follow) return queue.follow({ name: this.name, views, accesses, details, run });
    if (this.#invocation && !(queue instanceof Recorder)) {
      const planned = { strategy: this.strategy, plan, uses: { views, accesses }, sources: this.#valueSources };
      noteForRepeats(queue, this.#invocation, planned);
    }
    return run(queue);
  }

  #shape(entries: readonly number[]): readonly number[] {
    this.setting(entries.length);
    for (const entry of entries) this.setting(entry);
    return entries;
  }

  #callee(fn: Callee["fn"]): Callee {
    const callee = calleeOf(fn, this.#callees++);
    this.setting(callee.id);
    this.setting(callee.takesAcc);
    this.setting(callee.isStencil);
    return callee;
  }

  #typed({ type, value }: Typed, isDerived = false): Uniform {
    this.setting("typed");
    const passed = (scalar: Scalar): Scalar => (type === "whole" ? BigInt(scalar) : scalar);
    const renewal: Renewal = (other) => (literalType(other) === type ? passed(other) : undefined);
    return {
      kind: "uniform",
      type: this.setting(type),
      given: this.value(passed(value), isDerived ? passed(value) : renewal),
    };
  }

  #source(source: Mapped): Term {
    this.setting("map");
    const known = this.setting(this.#sources.indexOf(source));
    if (known >= 0) return this.#terms[known];
    const callee = this.#callee(source.fn);
    this.setting(source.inputs.length);
    const inputs = source.inputs.map((input) =>
      callee.isStencil && isView(input) ? this.#cursor(input, callee) : this.input(input),
    );
    const term: Term = { kind: "map", callee, inputs };
    this.#sources.push(source);
    this.#terms.push(term);
    return term;
  }

  #cursor(view: StridedView, { border }: Callee): Term {
    this.#neighbourhoods.push(view);
    const edge = this.setting(border === undefined ? "root" : typeof border === "string" ? border : "constant");
    const isRooted = edge === "root" && view.rank > 0;
    const offset = isRooted ? view.offset.map((value): Typed => ({ type: "i32", value })) : [];
    const extra = border === undefined || typeof border === "string" ? offset : borderScalars(border, view.type);
    const region = this.view(isRooted ? view.root() : view);
    return {
      kind: "cursor",
      edge,
      shape: this.#shape(view.shape),
      region,
      extra: extra.map((one) => this.#typed(one, true)),
    };
  }
}
