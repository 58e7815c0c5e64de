// Checks the rules that nodes.ts states. A failure is a fault in the compiler, never in a user's kernel.

import { columnsOf, SCALAR_SIZES, type ScalarType, sizeOf } from "../core/element-types.ts";
import { isHalf } from "../core/half.ts";
import { excerpt } from "../core/source.ts";
import type {
  Atomic,
  Carried,
  Compute,
  Distribute,
  Label,
  Memory,
  Operand,
  Place,
  Program,
  Routine,
  Statement,
  Type,
  Variable,
} from "./nodes.ts";
import { OPERATIONS, type Operation, resultType } from "./operations.ts";
import { printStatement } from "./print.ts";
import { bitsOf, coerce, isFloat, isInteger, loadedType } from "./types.ts";
import { fallsThrough, operandsOf, resultsOf } from "./walk.ts";

const isPowerOfTwo = (n: number): boolean => n > 0 && (n & (n - 1)) === 0;
const nameOf = (variable: Variable): string => (variable.name ? `"${variable.name}"` : `an unnamed ${variable.type}`);
const INTEGER_ONLY: readonly string[] = ["and", "or", "xor", "inc", "dec"];

function converts(operation: Operation, from: Type, to: Type): boolean {
  if (operation === "convert") return isFloat(to) || (isInteger(to) && !isFloat(from));
  return operation === "bitcast" ? to !== "bool" && bitsOf(from) === bitsOf(to) : isInteger(to);
}

class Validator {
  private readonly defined = new Set<Variable>();
  /** The variables and the cleared local arrays that the current statement may use. */
  private readonly visible = new Set<Variable | Memory>();
  private readonly trail: (Variable | Memory)[] = [];
  private readonly labels = new Set<Label>();
  private readonly enclosing = new Map<Label, readonly Variable[]>();
  private readonly program: Program | undefined;
  private current: Statement | undefined;

  /** After lowering, places hold bare bits and local arrays are cleared by stores. */
  private readonly isLowered: boolean;

  constructor(program?: Program, isLowered = false) {
    this.isLowered = isLowered;
    this.program = program;
  }

  expect(holds: boolean, problem: string): void {
    if (holds) return;
    const { current } = this;
    const where = current ? `\n  at ${printStatement(current)}${current.site ? `\n${excerpt(current.site)}` : ""}` : "";
    throw new Error(`Invalid IR in ${this.program?.name ?? "a routine"}: ${problem}.${where}`);
  }

  define(variables: readonly Variable[]): void {
    for (const variable of variables) {
      if (this.defined.has(variable)) this.expect(false, `${nameOf(variable)} is defined twice`);
      this.defined.add(variable);
      this.reveal(variable);
    }
  }

  use(operands: readonly Operand[]): void {
    for (const operand of operands) {
      if (operand.kind === "variable") {
        if (!this.visible.has(operand)) this.expect(false, `${nameOf(operand)} is used outside its scope`);
      } else if (!Object.is(coerce(operand.type, operand.value), operand.value)) {
        this.expect(false, `the ${typeof operand.value} ${operand.value} is no ${operand.type}`);
      }
    }
  }

  /** Checks a list, and leaves what it defines visible. */
  statements(body: readonly Statement[]): void {
    for (const [n, statement] of body.entries()) {
      this.current = statement;
      this.expect(statement.site !== undefined, "the statement has no site");
      this.expect(statement.kind !== "exit" || n === body.length - 1, "an exit is not the last of its list");
      if (!("carried" in statement)) this.use(operandsOf(statement));
      this.statement(statement);
      this.current = statement;
      this.define(resultsOf(statement));
    }
    this.current = undefined;
  }

  private reveal(thing: Variable | Memory): void {
    if (this.visible.has(thing)) return;
    this.visible.add(thing);
    this.trail.push(thing);
  }

  private scoped(check: () => void): void {
    const depth = this.trail.length;
    check();
    for (const thing of this.trail.splice(depth)) this.visible.delete(thing);
  }

  private typed(operand: Operand, type: Type, what: string): void {
    if (operand.type !== type) this.expect(false, `${what} is ${operand.type}, not ${type}`);
  }

  private matches(operands: readonly Operand[], like: readonly Operand[], what: string): void {
    this.expect(operands.length === like.length, `there are ${operands.length} ${what}s, not ${like.length}`);
    for (const [n, operand] of operands.entries()) this.typed(operand, like[n].type, `${what} ${n}`);
  }

  private statement(statement: Statement): void {
    switch (statement.kind) {
      case "compute":
        this.compute(statement);
        break;
      case "position":
        this.typed(statement.result, "i32", "the result");
        this.expect(statement.axis === 0 || statement.of.endsWith("Idx") || statement.of === "gridDim", "no such axis");
        break;
      case "load":
        this.place(statement.place, false);
        this.typed(statement.result, loadedType(statement.place.type), "the result");
        break;
      case "store":
        this.place(statement.place, true);
        if (isHalf(statement.place.type) && statement.value.type === "f64") break;
        this.typed(statement.value, loadedType(statement.place.type), "the value");
        break;
      case "clear":
        this.expect(statement.memory.space === "local", "only a local array can be cleared");
        this.reveal(statement.memory);
        break;
      case "atomic":
        this.atomic(statement);
        break;
      case "checkIndex":
        this.expect(statement.index.type === "i32" || statement.index.type === "u32", "the index is not i32 or u32");
        this.typed(statement.extent, "i32", "the extent");
        break;
      case "require":
        this.typed(statement.condition, "bool", "the condition");
        break;
      case "if":
        this.typed(statement.condition, "bool", "the condition");
        for (const arm of [statement.whenTrue, statement.whenFalse]) this.scoped(() => this.statements(arm));
        break;
      case "block":
        this.expect(!this.labels.has(statement.label), "two blocks have this label");
        this.expect(
          statement.results.length === 0 || !fallsThrough(statement.body),
          "the block has results but may reach its end",
        );
        this.labels.add(statement.label);
        this.enclosing.set(statement.label, statement.results);
        this.scoped(() => this.statements(statement.body));
        this.enclosing.delete(statement.label);
        break;
      case "exit":
        this.expect(this.enclosing.has(statement.label), "no enclosing block has this label");
        this.matches(statement.values, this.enclosing.get(statement.label) ?? [], "value");
        break;
      case "loop":
        this.loop(statement, []);
        break;
      case "distribute":
        this.distribute(statement);
        break;
      case "barrier":
        if (!statement.vote) break;
        this.typed(statement.vote.predicate, "bool", "the predicate");
        this.typed(statement.vote.result, statement.vote.of === "count" ? "i32" : "bool", "the result");
        break;
      case "warpVote":
        this.typed(statement.predicate, "bool", "the predicate");
        this.typed(statement.result, statement.of === "ballot" ? "u64" : "bool", "the result");
        break;
      case "shuffle": {
        const { result, value, selector, width } = statement;
        this.typed(result, value.type, "the result");
        this.typed(selector, "i32", "the selector");
        this.typed(width, "i32", "the width");
        if (width.kind === "variable") break;
        const lanes = width.value as number;
        this.expect(isPowerOfTwo(lanes) && lanes <= (this.program?.warpSize ?? 64), "the width does not divide a warp");
        break;
      }
      case "warpCombine": {
        const { type } = statement.value;
        this.typed(statement.result, type, "the result");
        this.expect(
          INTEGER_ONLY.includes(statement.combiner) ? isInteger(type) : type !== "bool",
          `it takes no ${type}`,
        );
        break;
      }
      case "print":
      case "fence":
        break;
      default:
        throw new Error(`Invalid IR: no statement has the kind ${(statement as Statement).kind}.`);
    }
  }

  private compute({ operation, operands, result }: Compute): void {
    this.expect(Object.hasOwn(OPERATIONS, operation), "there is no such operation");
    const { arity, accepts, gives } = OPERATIONS[operation];
    this.expect(operands.length === arity, `it takes ${arity} operands`);
    const { type } = operands[arity - 1];
    this.expect(accepts(type), `it takes no ${type}`);
    for (const [n, operand] of operands.entries()) {
      this.typed(operand, operation === "select" && n === 0 ? "bool" : type, `operand ${n}`);
    }
    if (gives === "conversion")
      this.expect(converts(operation, type, result.type), `it cannot take ${type} to ${result.type}`);
    else this.typed(result, resultType(operation, type), "the result");
  }

  private place({ memory, indices, type, offset, arrays = [] }: Place, writes: boolean, asBits = this.isLowered): void {
    const rank = memory.space === "argument" ? memory.extents.length : memory.shape.length;
    this.expect(indices.length === rank + arrays.length, `the memory has rank ${rank}`);
    for (const index of indices) this.typed(index, "i32", "an index");
    const fits = (held: ScalarType): boolean => (asBits ? sizeOf(held) === sizeOf(type) : held === type);
    // After lowering, a stand-in with the same extents may reach several adjacent elements of a view.
    const within = this.isLowered ? offset % sizeOf(memory.element) : offset;
    const isLeaf = columnsOf(memory.element).some((leaf) => fits(leaf.type) && leaf.offset === within);
    const isPixel = this.isLowered && type === "u32" && sizeOf(memory.element) === 1;
    this.expect(isLeaf || isPixel, `the element has no ${type} at offset ${offset}`);
    if (memory.space === "argument") {
      const isIt = (view: typeof memory): boolean =>
        this.isLowered ? view.extents === memory.extents : view === memory;
      this.expect(this.program?.views.some(isIt) === true, "the view is no argument of this program");
      this.expect(memory.writable || !writes, "the view is read-only");
      return;
    }
    this.expect(
      memory.shape.every((extent) => Number.isInteger(extent) && extent >= 0),
      "the shape is not whole",
    );
    if (memory.space === "local")
      this.expect(this.isLowered || this.visible.has(memory), "no clear stands before this access");
    if (memory.space !== "table") return;
    this.expect(!writes, "a table is read-only");
    this.expect(memory.values.length === memory.shape.reduce((a, b) => a * b, 1), "the values do not fill the shape");
  }

  private atomic({ operation, place, operands, result }: Atomic): void {
    const asBits = (operation === "load" || operation === "cas") && /^u\d+$/.test(place.type);
    this.place(place, operation !== "load", asBits || this.isLowered);
    const type = loadedType(place.type);
    this.expect(
      place.memory.space === "argument" || place.memory.space === "shared",
      "no other thread sees the memory",
    );
    this.expect(asBits || this.isLowered || SCALAR_SIZES[place.type] >= 4, `an atomic cannot access ${place.type}`);
    this.expect(isInteger(type) || !INTEGER_ONLY.includes(operation), `it takes no ${type}`);
    this.typed(result, type, "the result");
    this.matches(operands, Array(operation === "load" ? 0 : operation === "cas" ? 2 : 1).fill(result), "operand");
  }

  private loop(
    statement: Statement & { carried: readonly Carried[]; body: readonly Statement[] },
    indices: readonly Variable[],
  ): void {
    const { carried, body } = statement;
    const variables = carried.map(({ variable }) => variable);
    const initials = carried.map(({ initial }) => initial);
    const nexts = carried.map(({ next }) => next);
    this.use(initials);
    this.matches(initials, variables, "initial value");
    this.matches(nexts, variables, "next value");
    this.scoped(() => {
      this.define([...indices, ...variables]);
      this.statements(body);
      this.current = statement;
      this.use(nexts);
    });
  }

  private distribute(statement: Distribute): void {
    const { indices, begin, end, carried, results } = statement;
    for (const index of indices) this.typed(index, "i32", "an index");
    for (const bounds of [begin, end]) {
      this.use(bounds);
      this.matches(bounds, indices, "bound");
    }
    this.matches(
      results,
      carried.map(({ variable }) => variable),
      "result",
    );
    this.loop(statement, indices);
  }
}

/** Throws an `Error` that names the first broken rule. */
export function validateProgram(program: Program, { isLowered = false } = {}): void {
  const validator = new Validator(program, isLowered);
  const { blockDim, warpSize, scalars, views, body } = program;
  const extents = views.flatMap((view) => view.extents);
  validator.expect(
    blockDim.every((size) => Number.isInteger(size) && size > 0),
    "the block is empty",
  );
  validator.expect(isPowerOfTwo(warpSize) && warpSize <= 64, "the warp size is no power of two up to 64");
  validator.expect(
    extents.every(({ type }) => type === "i32"),
    "an extent is not i32",
  );
  validator.define([...scalars, ...extents]);
  validator.statements(body);
}

/** Throws an `Error` that names the first broken rule. */
export function validateRoutine({ parameters, body, results }: Routine): void {
  const validator = new Validator();
  validator.define(parameters);
  validator.statements(body);
  validator.use(results);
}
