import type { Type } from "../../ir/nodes.ts";
import {
  type Input,
  type Instruction,
  isVector,
  type JumpLabel,
  listsOf,
  type Register,
} from "../vector-ir/instructions.ts";
import { definitionsIn } from "../vector-ir/use-def.ts";
import { Expressions } from "./expressions.ts";
import { Names, placeDeclarations } from "./names.ts";
import { type Quad, Quads } from "./quads.ts";
import { count, type SourceFile, scalarType } from "./source-file.ts";

type Of<Kind> = Extract<Instruction, { kind: Kind }>;

/** Or the text of deeply nested code would grow with the square of its depth. */
const DEEPEST_INDENT = 24;
/** No vector has fewer. */
const LANES_READ_TOGETHER = 4;
/** In instructions. It bounds the time that the copies take to compile. */
const LONGEST_UNROLLED_UPDATE = 6;

/** Prints the body of the kernel's function. */
export class StatementPrinter {
  readonly lines: string[] = [];
  hasStreamed = false;
  readonly #file: SourceFile;
  readonly #names = new Names();
  readonly #expressions: Expressions;
  readonly #quads: Quads;
  readonly #declarations: Map<Instruction, Register[]>;
  readonly #jumpedTo = new Set<JumpLabel>();
  #depth = 0;

  constructor(file: SourceFile, body: readonly Instruction[]) {
    this.#file = file;
    const definitions = definitionsIn(body);
    this.#expressions = new Expressions(file, this.#names, definitions);
    this.#quads = new Quads(file, this.#expressions, definitions);
    this.#declarations = placeDeclarations(body);
    this.#nested(body, []);
  }

  #line(text: string): void {
    this.lines.push("  ".repeat(Math.min(this.#depth, DEEPEST_INDENT)) + text);
  }

  /** `following` are the targets that the end of the list runs into anyway. */
  #nested(list: readonly Instruction[], following: readonly JumpLabel[]): void {
    this.#depth++;
    this.#list(list, following);
    this.#depth--;
  }

  #list(list: readonly Instruction[], following: readonly JumpLabel[]): void {
    const quads = this.#file.layout.width > 1 ? this.#quads.find(list) : undefined;
    for (const [n, instruction] of list.entries())
      this.#instruction(instruction, n === list.length - 1 ? following : [], quads?.get(instruction));
  }

  #lines(statements: readonly string[]): void {
    for (const statement of statements) this.#line(statement);
  }

  #instruction(instruction: Instruction, following: readonly JumpLabel[], quad?: Quad): void {
    const expressions = this.#expressions;
    const declared = this.#declarations.get(instruction) ?? [];
    const result = "result" in instruction ? instruction.result : undefined;
    for (const register of declared) {
      if (register === result) continue;
      this.#line(`${expressions.typeOf(register)} ${expressions.variablesOf(register).join(", ")};`);
    }
    switch (instruction.kind) {
      case "store":
        this.hasStreamed ||= instruction.streaming && instruction.access.spread === 1;
        if (!quad) this.#lines(expressions.store(instruction));
        else if (instruction === quad.leader) this.#lines(this.#quads.scatter(quad));
        break;
      case "fence":
        this.#line("__atomic_thread_fence(__ATOMIC_SEQ_CST);");
        break;
      case "prefetch":
        this.#line(
          `__builtin_prefetch((void *)${expressions.scalar(instruction.address)}, 0, ${instruction.isNear ? 3 : 2});`,
        );
        break;
      case "report":
        this.#report(instruction);
        break;
      case "if":
        this.#if(instruction, following);
        break;
      case "block":
        this.#list(instruction.body, [...following, instruction.target]);
        if (this.#jumpedTo.has(instruction.target)) this.#line(`${this.#names.of(instruction.target)}:;`);
        break;
      case "jump":
        if (following.includes(instruction.target)) break;
        this.#jumpedTo.add(instruction.target);
        this.#line(`goto ${this.#names.of(instruction.target)};`);
        break;
      case "loop":
        this.#braced("for (;;)", instruction.body);
        break;
      case "eachWarp": {
        const index = expressions.scalar(instruction.index);
        const end = instruction.busy ? expressions.scalar(instruction.busy) : instruction.count;
        this.#braced(`for (${index} = 0; ${index} < ${end}; ${index}++)`, instruction.body);
        break;
      }
      case "eachLane": {
        const sums = this.#quads.sums(instruction);
        if (sums) this.#lines(sums);
        else this.#eachLane(instruction);
        break;
      }
      default: {
        const type = declared.includes(instruction.result) ? `${expressions.typeOf(instruction.result)} ` : "";
        const variables = expressions.variablesOf(instruction.result);
        const values = quad ? this.#field(instruction as Of<"load">, quad) : expressions.of(instruction);
        for (const [n, value] of values.entries()) this.#line(`${type}${variables[n]} = ${value};`);
      }
    }
  }

  #braced(head: string, body: readonly Instruction[]): void {
    this.#line(`${head} {`.trimStart());
    this.#nested(body, []);
    this.#line("}");
  }

  #if({ condition, expected, whenTrue, whenFalse }: Of<"if">, following: readonly JumpLabel[]): void {
    const test = this.#expressions.scalar(condition);
    this.#line(`if (${expected === undefined ? test : `__builtin_expect(${test}, ${Number(expected)})`}) {`);
    // gcc would merge such jumps into one, whose condition takes twice the instructions.
    if (expected === false && whenTrue[0]?.kind === "jump") this.#line('  __asm__ __volatile__("");');
    this.#nested(whenTrue, following);
    if (whenFalse.length > 0) this.#line("} else {");
    this.#nested(whenFalse, following);
    this.#line("}");
  }

  #field(load: Of<"load">, quad: Quad): string[] {
    const name = `${this.#names.of((quad.leader as Of<"load">).result)}_quads`;
    if (load === quad.leader) this.#lines(this.#quads.gather(quad, name));
    const [type, field] = [this.#expressions.typeOf(load.result), quad.fields.indexOf(load)];
    return count(this.#file.partsOf("i32")).map((part) => `(${type})${name}[${part}][${field}]`);
  }

  #eachLane({ mask, inputs, output, body }: Of<"eachLane">): void {
    const expressions = this.#expressions;
    const { lanes } = this.#file.layout;
    const arrayOf = (vector: Register): string => `${expressions.scalar(vector)}_lanes`;
    const outputParts = output ? expressions.variablesOf(output.vector) : [];
    this.#line("{");
    this.#depth++;
    for (const vector of new Set(inputs.map((input) => input.vector))) {
      this.#line(`const ${vector.type} *${arrayOf(vector)} = ${expressions.asArray(vector)};`);
    }
    if (output) this.#line(`${expressions.typeOf(output.vector)} gathered[${outputParts.length}] = {0};`);
    // A core holds back a load that has met a store before, until it knows where all earlier stores go. Read one by one,
    // each lane's address would so wait for the last lane's.
    const group = isVector(mask) || output || body.some((one) => listsOf(one).length > 0) ? 1 : LANES_READ_TOGETHER;
    if (isVector(mask)) {
      this.#line(`for (u64 on = ${expressions.masks.bits(expressions.parts(mask))}; on; on &= on - 1) {`);
      this.#line("  int lane = __builtin_ctzll(on);");
    } else {
      // In a rolled loop, the speed of short updates swings by 2.6 times with where the code happens to lie.
      const updates = body.some(({ kind }) => kind === "load") && body.some(({ kind }) => kind === "store");
      if (group > 1 && updates && body.length <= LONGEST_UNROLLED_UPDATE) this.#line("#pragma GCC unroll 8");
      this.#line(`for (int lane = 0; lane < ${lanes}; lane += ${group}) {`);
    }
    for (const { vector, scalar } of inputs) {
      const reads = count(group).map((n) => `${expressions.scalar(scalar)}_${n} = ${arrayOf(vector)}[lane + ${n}]`);
      this.#line(`  const ${vector.type} ${reads.join(", ")};`);
    }
    for (const n of count(group)) {
      for (const name of inputs.map(({ scalar }) => expressions.scalar(scalar)))
        this.#line(`  ${name} = ${name}_${n};`);
      this.#braced("", body);
    }
    if (output) this.#line(`  ((${output.vector.type} *)gathered)[lane] = ${expressions.scalar(output.scalar)};`);
    this.#line("}");
    for (const [n, part] of outputParts.entries()) this.#line(`${part} = gathered[${n}];`);
    this.#depth--;
    this.#line("}");
  }

  #report({ index, isFault, values }: Of<"report">): void {
    const types = values.map(({ type }: Input): Type => (type === "bool" ? "i32" : type));
    const given = ["context", `${Number(isFault)}`, `${index}`, ...values.map(this.#expressions.scalar)];
    const call = this.#file.call(["report", ...types].join("_"), given, () => {
      const parameters = [
        "ww_context *context",
        "int is_fault",
        "int index",
        ...types.map((type, n) => `${scalarType(type)} v${n}`),
      ];
      const copies = types.map((_, n) => `__builtin_memcpy(&slots[${n}], &v${n}, sizeof v${n});\n`).join("");
      const body = `u64 slots[${types.length + 1}] = {0};\n${copies}context->report(context, is_fault, index, ${types.length}, slots);`;
      return { result: "void", parameters: parameters.join(", "), body, isCold: true };
    });
    this.#line(`${call};`);
    if (isFault) this.#line("return;");
  }
}
