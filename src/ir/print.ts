// The IR as text, for people: `emit(kernel, "ir")`, snapshots and the validator's errors.
import { typeName } from "../core/element-types.ts";
import type {
  Carried,
  Constant,
  Memory,
  Message,
  Operand,
  Place,
  Program,
  Scalar,
  Statement,
  Variable,
} from "./nodes.ts";
import { memoriesOf } from "./walk.ts";

const AXES = ["x", "y", "z"];
const TABLE_VALUES_SHOWN = 16;

const scalarText = (value: Scalar): string => (Object.is(value, -0) ? "-0" : String(value));

export const constantText = ({ type, value }: Constant): string =>
  type === "i32" || type === "bool" ? scalarText(value) : `${scalarText(value)}:${type}`;

/** Gives each thing the user's name for it, with a suffix if that is taken, or else a number. */
export class Names {
  private readonly given = new Map<object, string>();
  private readonly counts = new Map<string, number>();

  of(thing: { readonly name?: string }): string {
    let name = this.given.get(thing);
    if (name === undefined) {
      // No base has a `%` or a `'`, so the names made with them never clash with a user's.
      const base = (thing.name ?? "").replace(/[^\p{L}\p{N}_$.]+/gu, "_").replace(/^(?=\d)/, "_");
      const count = this.counts.get(base) ?? 0;
      this.counts.set(base, count + 1);
      name = base === "" ? `%${count}` : count === 0 ? base : `${base}'${count}`;
      this.given.set(thing, name);
    }
    return name;
  }
}

class Printer {
  readonly lines: string[] = [];
  private readonly names = new Names();
  private readonly labels = new Names();

  operand(operand: Operand): string {
    return operand.kind === "variable" ? this.names.of(operand) : constantText(operand);
  }

  list(operands: readonly Operand[]): string {
    return operands.map((operand) => this.operand(operand)).join(", ");
  }

  declare(variables: readonly Variable[]): string {
    return variables.map((variable) => `${this.names.of(variable)}: ${variable.type}`).join(", ");
  }

  memory(memory: Memory): string {
    const head = `${this.names.of(memory)}: ${typeName(memory.element)}`;
    if (memory.space === "argument") {
      return `${memory.writable ? "view" : "readonly view"} ${head}[${this.list(memory.extents)}]`;
    }
    const text = `${memory.space} ${head}[${memory.shape.join(", ")}]`;
    if (memory.space !== "table") return memory.unzeroed ? `${text} unzeroed` : text;
    const shown = memory.values.slice(0, TABLE_VALUES_SHOWN).map(scalarText);
    return `${text} = [${shown.join(", ")}${memory.values.length > shown.length ? ", ..." : ""}]`;
  }

  arrays(body: readonly Statement[]): void {
    for (const memory of memoriesOf(body)) if (memory.space !== "argument") this.lines.push(`  ${this.memory(memory)}`);
  }

  body(statements: readonly Statement[], indent: string): void {
    for (const statement of statements) this.statement(statement, indent);
  }

  /** The statement's first line. */
  head(statement: Statement): string {
    switch (statement.kind) {
      case "compute":
        return `${this.define([statement.result])}${statement.operation} ${this.list(statement.operands)}`;
      case "position": {
        const axis = statement.of === "lane" || statement.of === "warpIndex" ? "" : `.${AXES[statement.axis]}`;
        return `${this.define([statement.result])}${statement.of}${axis}`;
      }
      case "load":
        return `${this.define([statement.result])}load ${this.place(statement.place)}${statement.ahead ? ` ahead ${this.list(statement.ahead)}` : ""}`;
      case "store":
        return `store ${this.place(statement.place)}, ${this.operand(statement.value)}`;
      case "clear":
        return `clear ${this.names.of(statement.memory)}`;
      case "atomic": {
        const { result, operation, scope, place, operands } = statement;
        const parts = [this.place(place), ...operands.map((operand) => this.operand(operand))];
        if (statement.table !== undefined) parts.push(`in table ${statement.table}`);
        if (statement.accumulator !== undefined) parts.push(`in accumulator ${statement.accumulator}`);
        return `${this.define([result])}atomic.${operation}.${scope} ${parts.join(", ")}`;
      }
      case "checkIndex":
        return `check 0 <= ${this.operand(statement.index)} < ${this.operand(statement.extent)}`;
      case "require":
        return `require ${this.operand(statement.condition)} else ${statement.code} ${this.message(statement.message)}`;
      case "print":
        return `print ${this.message(statement.message)}`;
      case "if":
        return `if ${this.operand(statement.condition)}`;
      case "block":
        return `${this.define(statement.results)}block @${this.labels.of(statement.label)}`;
      case "exit":
        return `exit @${this.labels.of(statement.label)} ${this.list(statement.values)}`.trimEnd();
      case "loop":
        return `loop${statement.inLanes ? " in lanes" : ""}${this.carried(statement.carried)}`;
      case "distribute": {
        const { results, indices, over, begin, end, carried } = statement;
        const box = begin.map((from, d) => `${this.operand(from)}..${end[d] ? this.operand(end[d]) : "?"}`).join(", ");
        return `${this.define(results)}for ${this.list(indices)} of ${over}(${box})${this.carried(carried)}`;
      }
      case "barrier": {
        const { vote } = statement;
        return vote ? `${this.define([vote.result])}barrier.${vote.of} ${this.operand(vote.predicate)}` : "barrier";
      }
      case "fence":
        return `fence.${statement.scope}`;
      case "warpVote":
        return `${this.define([statement.result])}warp.${statement.of} ${this.operand(statement.predicate)}`;
      case "shuffle": {
        const { result, mode, value, selector, width } = statement;
        return `${this.define([result])}shuffle.${mode} ${this.list([value, selector])}, width ${this.operand(width)}`;
      }
      case "warpCombine": {
        const { result, mode, combiner, value } = statement;
        return `${this.define([result])}warp.${mode}.${combiner} ${this.operand(value)}`;
      }
    }
  }

  private statement(statement: Statement, indent: string): void {
    const head = indent + this.head(statement);
    if (statement.kind !== "if" && !("body" in statement)) {
      this.lines.push(head);
      return;
    }
    const inner = `${indent}  `;
    this.lines.push(`${head} {`);
    this.body(statement.kind === "if" ? statement.whenTrue : statement.body, inner);
    if (statement.kind === "if" && statement.whenFalse.length > 0) {
      this.lines.push(`${indent}} else {`);
      this.body(statement.whenFalse, inner);
    }
    if ("carried" in statement && statement.carried.length > 0) {
      this.lines.push(`${inner}next ${this.list(statement.carried.map(({ next }) => next))}`);
    }
    this.lines.push(`${indent}}`);
  }

  private define(variables: readonly Variable[]): string {
    return variables.length > 0 ? `${this.declare(variables)} = ` : "";
  }

  private carried(carried: readonly Carried[]): string {
    const parts = carried.map(
      ({ variable, initial, blocks }) =>
        `${this.declare([variable])} = ${this.operand(initial)}${blocks ? ` in blocks of ${blocks.turns}` : ""}`,
    );
    return parts.length > 0 ? ` with (${parts.join(", ")})` : "";
  }

  private place({ memory, indices, type, offset }: Place): string {
    const field = typeof memory.element === "string" ? "" : `.(${type} at ${offset})`;
    return `${this.names.of(memory)}[${this.list(indices)}]${field}`;
  }

  private message(message: Message): string {
    return message.map((part) => (typeof part === "string" ? JSON.stringify(part) : this.operand(part))).join(" ");
  }
}

export function printProgram(program: Program): string {
  const printer = new Printer();
  const { name, scalars, views, blockDim, warpSize, math, body } = program;
  printer.lines.push(
    `kernel ${name} (threads ${blockDim.join(" x ")}, warp size ${warpSize}, math ${math}) {`,
    ...scalars.map((scalar) => `  scalar ${printer.declare([scalar])}`),
    ...views.map((view) => `  ${printer.memory(view)}`),
  );
  printer.arrays(body);
  printer.body(body, "  ");
  return `${printer.lines.join("\n")}\n}\n`;
}

/** One statement's first line, on its own. */
export const printStatement = (statement: Statement): string => new Printer().head(statement);
