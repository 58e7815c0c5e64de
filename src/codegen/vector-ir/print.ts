// The vector IR as text, for people: `warpweft emit --dump` and the validator's errors.
import { constantText, Names } from "../../ir/print.ts";
import { type Access, type Input, type Instruction, listsOf, type VectorProgram } from "./instructions.ts";

class Printer {
  readonly lines: string[] = [];
  readonly #names = new Names();
  readonly #labels = new Names();

  readonly #input = (input: Input): string => (input.kind === "constant" ? constantText(input) : this.#names.of(input));

  #list(inputs: readonly Input[]): string {
    return inputs.map(this.#input).join(", ");
  }

  #masked(mask: Input): string {
    return mask.kind === "constant" && mask.value ? "" : ` where ${this.#input(mask)}`;
  }

  #access({ type, address, offset, spread, mask }: Access): string {
    const lanes =
      typeof spread === "object" ? ` + ${this.#input(spread)}` : spread === undefined ? "" : ` step ${spread}`;
    return `${type}[${this.#input(address)}${offset ? ` + ${offset}` : ""}${lanes}]${this.#masked(mask)}`;
  }

  #action(one: Instruction): string {
    switch (one.kind) {
      case "compute":
        return `${one.operation}${one.ofLowHalves ? ".low" : one.picks ? ".pick" : ""} ${this.#list(one.operands)}`;
      case "short":
        return `${one.operation}.${one.isSigned ? "i16" : "u16"} ${this.#list(one.operands)}`;
      case "move":
        return this.#input(one.value);
      case "given":
        return `given ${one.given.of}${"slot" in one.given ? ` ${one.given.slot}` : ""}`;
      case "lanes":
        return `lanes ${one.values.join(" ")}`;
      case "summarise":
        return `${one.of} ${this.#input(one.mask)}`;
      case "extract":
        return `extract ${this.#list([one.vector, one.lane])}`;
      case "permute": {
        const sources = "kind" in one.sources ? this.#input(one.sources) : one.sources.join(" ");
        return `permute ${this.#list(one.second ? [one.vector, one.second] : [one.vector])} by ${sources}`;
      }
      case "load":
        return `load ${this.#access(one.access)}`;
      case "store":
        return `store${one.streaming ? ".streaming" : ""} ${this.#input(one.value)} to ${this.#access(one.access)}`;
      case "atomic":
        return `atomic.${one.operation} ${this.#list([one.address, ...one.operands])}`;
      case "fence":
        return "fence";
      case "prefetch":
        return `prefetch ${this.#input(one.address)}`;
      case "report":
        return `${one.isFault ? "fault" : "print"} #${one.index} ${this.#list(one.values)}`.trimEnd();
      case "if":
        return `if${one.expected === undefined ? "" : one.expected ? " usually" : " rarely"} ${this.#input(one.condition)}`;
      case "block":
      case "jump":
        return `${one.kind} @${this.#labels.of(one.target)}`;
      case "loop":
        return "loop";
      case "eachWarp":
        return `for ${this.#input(one.index)} of ${one.count} warps${one.busy ? `, up to ${this.#input(one.busy)}` : ""}`;
      case "eachLane": {
        const inputs = one.inputs.map(({ scalar, vector }) => `${this.#input(scalar)} of ${this.#input(vector)}`);
        const output = one.output
          ? ` giving ${this.#input(one.output.scalar)} to ${this.#input(one.output.vector)}`
          : "";
        return `for each lane (${inputs.join(", ")})${this.#masked(one.mask)}${output}`;
      }
    }
  }

  /** The instruction's first line. A vector's type is in angle brackets. */
  head(instruction: Instruction): string {
    if (!("result" in instruction)) return this.#action(instruction);
    const { type, vector, isAnchored, isShort, isByte } = instruction.result;
    const declared = `${this.#input(instruction.result)}: ${vector ? `<${isByte ? "byte" : isShort ? "short" : type}>` : type}`;
    return `${isAnchored ? "anchored " : ""}${declared} = ${this.#action(instruction)}`;
  }

  body(instructions: readonly Instruction[], indent: string): void {
    for (const instruction of instructions) {
      const [inner, otherwise] = listsOf(instruction);
      this.lines.push(`${indent}${this.head(instruction)}${inner ? " {" : ""}`);
      if (!inner) continue;
      this.body(inner, `${indent}  `);
      if (otherwise?.length) this.lines.push(`${indent}} else {`);
      this.body(otherwise ?? [], `${indent}  `);
      this.lines.push(`${indent}}`);
    }
  }
}

export function printVectorProgram({ name, layout, scratchBytes, body }: VectorProgram): string {
  const printer = new Printer();
  printer.body(body, "  ");
  const shape = `warps ${layout.warps} x ${layout.width} threads, lanes ${layout.lanes}, scratch ${scratchBytes}`;
  return `vectors ${name} (${shape}) {\n${printer.lines.join("\n")}\n}\n`;
}

/** One instruction's first line, on its own. */
export const printInstruction = (instruction: Instruction): string => new Printer().head(instruction);
