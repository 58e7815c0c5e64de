import type { AnyNode, Expression } from "acorn";
import { CompileError } from "../../core/errors.ts";
import { excerpt, type Site } from "../../core/source.ts";
import { affineForms } from "../../ir/analysis/affine.ts";
import type { Compute, Dim3, Label, MathMode, Operand, Statement, Type, Variable } from "../../ir/nodes.ts";
import { evaluator, type Operation, resultType } from "../../ir/operations.ts";
import type { Definition } from "../definition.ts";
import { MAX_OPERATIONS, type Span, TOO_LARGE } from "../syntax/parse.ts";
import type { Cell, Closure, Scope, Settings, Value } from "./values.ts";
import { type Changes, Variables } from "./variables.ts";

/** Work on literals emits nothing, so it needs a bound of its own. */
const MAX_STEPS = 8 * MAX_OPERATIONS;
/** Attempts at a loop that are thrown away take time too, and a refusal must come within a second. */
const MAX_WASTED_STEPS = MAX_STEPS;
const STEPS_PER_VARIABLE = 0.5;
/** Up to here, working with a bigint takes no longer than with a number. */
const SMALL_BIGINT = 2n ** 256n;
const CALLERS_SHOWN = 4;

/** One way into a join. Its exit gets its values, and the conversions before it, once all ways are known. */
export interface Edge {
  readonly exit: { readonly kind: "exit"; readonly label: Label; values: readonly Operand[]; readonly site: Site };
  readonly changes: Changes;
  /** Absent on the path of a thread that has faulted, of which nothing is read any more. */
  readonly value: Value | undefined;
}

/** A point at which paths meet. */
export interface Join {
  readonly label: Label;
  readonly mark: number;
  readonly edges: Edge[];
}

/** What a `break` or a `continue` can name. */
export interface Target {
  readonly labels: readonly string[];
  readonly kind: "break" | "continue";
  /** Whether it is also the target of a statement without a label. */
  readonly implicit: boolean;
  readonly join: Join;
}

/** One inlined call. */
export interface Frame {
  readonly caller: Frame | undefined;
  /** The call, in the caller's text. */
  readonly calledAt: Span;
  readonly depth: number;
  readonly definition: Definition;
  readonly closure?: Closure;
  readonly settings: Settings;
  readonly targets: Target[];
  returns?: Join;
  /** The left side of the assignment whose right side is being compiled. */
  target?: Span;
  /** Where a loop that is being unrolled has got to. */
  turn: string;
  /** A number for the chain of calls that led here, which stays the same when a loop is compiled again. */
  callPath?: number;
}

/** The parts of the language call each other in a circle. They do so through this, so that their modules need not. */
export interface Semantics {
  evaluate(cx: Context, node: Expression): Value;
  execute(cx: Context, node: AnyNode): boolean;
  call(cx: Context, callee: Value, values: readonly Value[], self?: Value): Value;
  arrayMethod(cx: Context, name: string): Value | undefined;
}

/** An open `for` loop that counts, and so could be unrolled. */
export interface Counter {
  readonly cell: Cell;
  readonly node: Span;
  /** The loop's place in the inlined text. */
  readonly site: string;
  /** Their number if it is known, and else the operands that it follows from. */
  readonly turns: number | readonly Operand[];
}

export interface Machine {
  readonly blockDim: Dim3;
  readonly warpSize: number;
  /** Without `f64`, a kernel that has `f32` in its signature computes its fractions in that. */
  readonly lacksF64?: boolean;
}

/** Thrown where control cannot go on in the middle of an expression, and caught where another path can. */
export const UNREACHABLE = Symbol("unreachable");

/** Conversions, checks and exits are not what a user would count as operations. */
function isCounted(statement: Statement): boolean {
  if (statement.kind === "compute") return statement.operation !== "wrap" && statement.operation !== "convert";
  return statement.kind !== "exit" && statement.kind !== "checkIndex";
}

/** All the state of one compilation. */
export class Context {
  readonly kernel: Definition;
  readonly machine: Machine;
  readonly variables = new Variables();
  /** The joins that are open, outermost first. */
  readonly joins: Join[] = [];
  /** Outermost first. */
  readonly counters: Counter[] = [];
  /** The clock at the start of each loop that is open, but for those that are being unrolled. */
  readonly loops: number[] = [];
  /** Refusals that stand if the attempts at the open loops that have met them are the last. */
  readonly doubts: (() => CompileError)[] = [];
  /** The arrays that have been given a row in a memory that they share. */
  readonly rows: object[] = [];
  /** The conversions that stand before an exit. */
  readonly beforeExit = new Map<Statement, readonly Statement[]>();
  /** The `f64` operands that are known to be whole numbers, as they have been checked as indices. */
  readonly wholes = new Set<Operand>();
  readonly indexOperations = new Map<Operand, Compute>();
  /** Of a whole number, which it equals modulo 2^32. */
  readonly formOf = affineForms(
    (operand: Operand) => this.indexOperations.get(operand),
    (type) => type !== "f32" && type !== "bool",
  );
  /** The arguments whose types follow from their values: captured numbers, and those passed to an algorithm. */
  readonly hostNumbers = new Set<Operand>();
  /** The kernel's own, which a helper's may differ from. */
  readonly kernelFloat: Settings["float"];
  math: MathMode;
  frame: Frame;
  scope: Scope | undefined;
  /** The text that is being compiled. */
  node: Span;
  /** The list that statements go to. */
  body: Statement[] = [];
  /** Counts up, so that anything can be told to be older or younger than a construct. */
  clock = 0;
  /** Counts the jumps to joins. */
  arrivals = 0;
  operations = 0;
  steps = 0;
  #wastedSteps = 0;
  readonly #semantics: Semantics;
  readonly #stores = new Map<object, unknown>();

  constructor(definition: Definition, settings: Settings, machine: Machine, semantics: Semantics) {
    this.kernel = definition;
    this.machine = machine;
    this.kernelFloat = settings.float;
    this.math = definition.options.math ?? "default";
    this.node = { start: 0, end: definition.source.text.length };
    const calledAt = this.node;
    this.frame = { caller: undefined, calledAt, depth: 0, definition, settings, targets: [], turn: "" };
    this.#semantics = semantics;
  }

  evaluate(node: Expression): Value {
    return this.#semantics.evaluate(this, node);
  }

  /** Returns whether control goes on after the statement. */
  execute(node: AnyNode): boolean {
    return this.#semantics.execute(this, node);
  }

  call(callee: Value, values: readonly Value[], self?: Value): Value {
    return this.#semantics.call(this, callee, values, self);
  }

  arrayMethod(name: string): Value | undefined {
    return this.#semantics.arrayMethod(this, name);
  }

  /** What `create` returned the first time that this compilation asked for it. */
  once<T>(create: (cx: Context) => T): T {
    if (!this.#stores.has(create)) this.#stores.set(create, create(this));
    return this.#stores.get(create) as T;
  }

  get float(): Settings["float"] {
    return this.frame.settings.float;
  }

  get checks(): boolean {
    return this.frame.settings.checks;
  }

  /** The text that is being compiled or, if that is the library's, the user's call that led to it. */
  get site(): Site {
    let { frame, node } = this;
    while (frame.definition.internal && frame.caller) {
      node = frame.calledAt;
      frame = frame.caller;
    }
    if (frame.definition.internal) ({ frame, node } = this);
    return { source: frame.definition.source, start: node.start, end: node.end };
  }

  error(code: string, message: string, sites: readonly Site[]): CompileError {
    const { name, origin } = this.kernel.source;
    const place = origin ? ` (${origin.file}:${origin.line})` : "";
    return new CompileError(code, `Kernel ${name}${place}: ${message}\n${sites.map(excerpt).join("\n")}`);
  }

  /** Refuses the text that is being compiled, and shows the calls that led to it. */
  fail(code: string, message: string): never {
    throw this.refusal(code, message)();
  }

  /** The same, for later. Finding the lines of an error takes time. */
  refusal(code: string, message: string): () => CompileError {
    const sites = [this.site];
    for (let { frame } = this; frame.caller?.caller; frame = frame.caller) {
      const { internal, source } = frame.caller.definition;
      const { start, end } = frame.calledAt;
      const isShown = sites.some((site) => site.source === source && site.start === start && site.end === end);
      if (!internal && !isShown) sites.push({ source, start, end });
    }
    sites.splice(CALLERS_SHOWN, sites.length - CALLERS_SHOWN - 1);
    return () => this.error(code, message, sites);
  }

  spend(steps: number): void {
    this.steps += steps;
    if (this.steps > MAX_STEPS) this.fail("too-large", TOO_LARGE);
  }

  /** Gives the value back. Whatever is done with a long string or bigint takes time by its length. */
  weigh<V extends Value>(value: V): V {
    if (value.kind !== "literal" || typeof value.value === "number") return value;
    const held = value.value;
    if (typeof held === "string") this.spend(held.length / 64);
    else if (typeof held === "bigint" && (held > SMALL_BIGINT || held < -SMALL_BIGINT)) {
      this.spend(held.toString(16).length / 4);
    }
    return value;
  }

  /** Returns a function that throws away all that has been compiled since, from however deep a construct. */
  checkpoint(): () => void {
    const { body, frame, scope, node, operations, steps } = this;
    const { mark } = this.variables;
    const { turn } = frame;
    const { counters, loops, doubts, rows, joins } = this;
    const lists = [body, frame.targets, counters, loops, doubts, rows, joins, ...joins.map(({ edges }) => edges)];
    const lengths = lists.map(({ length }) => length);
    return () => {
      for (const [n, list] of lists.entries()) list.length = lengths[n];
      this.variables.undo(mark);
      this.#wastedSteps += this.steps - steps;
      Object.assign(this, { body, frame, scope, node, operations, steps });
      frame.turn = turn;
      if (this.#wastedSteps > MAX_WASTED_STEPS) {
        this.fail("too-large", "Its loops are too large or too many, once every call is inlined. Split the kernel up.");
      }
    };
  }

  emit(statement: Statement): void {
    if (isCounted(statement) && ++this.operations > MAX_OPERATIONS) this.fail("too-large", TOO_LARGE);
    this.body.push(statement);
  }

  /** Runs `build`, and returns the statements that it emitted instead of keeping them. */
  collect(build: () => void): Statement[] {
    const outer = this.body;
    const body: Statement[] = [];
    this.body = body;
    build();
    this.body = outer;
    return body;
  }

  variable(type: Type, name?: string): Variable {
    const made = { kind: "variable", type, name, birth: this.clock++ } as const;
    return made;
  }

  /** Emits a pure operation, or works it out if its operands are constants. A conversion needs `to`. */
  compute(operation: Operation, operands: readonly Operand[], to?: Type): Operand {
    const { type } = operands[operands.length - 1];
    const gives = to ?? resultType(operation, type);
    if (operands.every((operand) => operand.kind === "constant")) {
      return {
        kind: "constant",
        type: gives,
        value: evaluator(operation, type, gives)(...operands.map(({ value }) => value)),
      };
    }
    const result = this.variable(gives);
    const statement: Compute = { kind: "compute", site: this.site, result, operation, operands };
    this.emit(statement);
    const isWhole = operands.every((one) => one.kind === "variable" || Number.isInteger(one.value));
    // Only what makes a whole number goes in, so that a fraction which is cut off is an atom.
    const keepsValue = operation !== "wrap" || type !== "f64" || this.wholes.has(operands[0]);
    if (isWhole && keepsValue && (gives === "i32" || gives === "f64")) this.indexOperations.set(result, statement);
    return result;
  }

  /** Faults at run time unless the condition holds. */
  require(condition: Operand, code: string, ...message: (string | Operand)[]): void {
    if (condition.kind === "constant" && condition.value) return;
    this.emit({ kind: "require", condition, code, message, site: this.site });
  }

  enterScope(): Scope {
    this.scope = { parent: this.scope, cells: new Map(), captured: false };
    return this.scope;
  }

  newCell(name: string, constant = false): Cell {
    return { name, birth: this.clock++, constant, value: undefined, ended: false };
  }

  declare(name: string, constant = false): Cell {
    this.spend(STEPS_PER_VARIABLE);
    const cell = this.newCell(name, constant);
    (this.scope as Scope).cells.set(name, cell);
    return cell;
  }

  /** The value, unless reading it is an error. */
  usable(value: Value): Value {
    if (value.kind !== "unusable") return value;
    value.avoid?.();
    return this.fail(value.code, value.message);
  }
}

/** Whether the operand was defined at or after this reading of the clock. */
export const isYounger = (operand: Operand, time: number): boolean =>
  operand.kind === "variable" && (operand as Variable & { birth: number }).birth >= time;

const callPaths = (): Map<string, number> => new Map();

/** Equal for two frames exactly when the same chain of calls led to them. */
export function callPathOf(cx: Context, frame: Frame = cx.frame): number {
  if (frame.callPath === undefined) {
    const { caller, calledAt, closure } = frame;
    const key = caller ? `${callPathOf(cx, caller)} ${calledAt.start} ${calledAt.end} ${closure?.node.start}` : "";
    const paths = cx.once(callPaths);
    frame.callPath = paths.get(key) ?? paths.size;
    paths.set(key, frame.callPath);
  }
  return frame.callPath;
}

/** Names the text that is being compiled, by its place in the inlined kernel. */
export const siteKey = (cx: Context, { start, end }: Span = cx.node): string => `${callPathOf(cx)} ${start} ${end}`;
