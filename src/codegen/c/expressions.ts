import { memoised } from "../../ir/maps.ts";
import type { Constant, IntegerType, Type } from "../../ir/nodes.ts";
import { bitsOf, isFloat, loadedType } from "../../ir/types.ts";
import {
  type Access,
  type Given,
  type Input,
  type Instruction,
  isShort,
  isVector,
  type Register,
  type Short,
} from "../vector-ir/instructions.ts";
import type { Definitions } from "../vector-ir/use-def.ts";
import { extremumOf } from "./extrema.ts";
import { COMPARISONS, type Comparison, Masks } from "./masks.ts";
import type { Names } from "./names.ts";
import { INFIX, scalarExpression } from "./scalar-math.ts";
import { ShortLanes } from "./short-lanes.ts";
import { bytesOf, count, literal, type SourceFile, scalarType } from "./source-file.ts";
import { VectorMath, x86 } from "./vector-math.ts";
import { type PartAccess, VectorMemory } from "./vector-memory.ts";

type Of<Kind> = Extract<Instruction, { kind: Kind }>;
type Numeric = Exclude<Type, "bool">;

export type Assignment = Extract<Instruction, { result: Register }>;

/** Spells values in C: one expression for a scalar, and one for each part of a vector. */
export class Expressions {
  readonly masks: Masks;
  readonly #file: SourceFile;
  readonly #names: Names;
  readonly #definitions: Definitions;
  readonly #math: VectorMath;
  readonly #shorts: ShortLanes;
  readonly #bytes: ShortLanes;

  constructor(file: SourceFile, names: Names, definitions: Definitions) {
    this.#definitions = definitions;
    this.#file = file;
    this.#names = names;
    this.masks = new Masks(file);
    this.#math = new VectorMath(file, this.masks);
    this.#shorts = new ShortLanes(file, 16);
    this.#bytes = new ShortLanes(file, 8);
  }

  #lanesOf(...inputs: readonly Input[]): ShortLanes {
    return inputs.some((one) => one.kind === "register" && one.isByte) ? this.#bytes : this.#shorts;
  }

  typeOf({ type, vector, isShort, isByte }: Omit<Register, "kind">): string {
    if (isShort) return (isByte ? this.#bytes : this.#shorts).type;
    if (!vector) return scalarType(type);
    return type === "bool" ? this.masks.type() : this.#file.vector(type, this.#file.lanesOf(type));
  }

  readonly scalar = (input: Input): string => (input.kind === "constant" ? literal(input) : this.#names.of(input));

  /** The input as a vector. */
  readonly parts = memoised((input: Input): readonly string[] => {
    const file = this.#file;
    const { type } = input;
    const name = this.scalar(input);
    if (isShort(input)) return this.#lanesOf(input).parts.map((part) => `${name}p${part}`);
    return count(file.partsOf(type)).map((part) => {
      if (isVector(input)) return file.partsOf(type) === 1 ? name : `${name}p${part}`;
      return type === "bool" ? this.masks.splat(name) : file.splat(type, file.lanesOf(type), name);
    });
  });

  /** The C variables that make up a register. */
  variablesOf(register: Register): readonly string[] {
    return register.vector ? this.parts(register) : [this.scalar(register)];
  }

  /** The vector's lanes, copied to an array. */
  asArray(vector: Register): string {
    return `(${vector.type} *)(${this.typeOf(vector)}[]){${this.parts(vector).join(", ")}}`;
  }

  of(instruction: Assignment): readonly string[] {
    const { result } = instruction;
    switch (instruction.kind) {
      case "compute":
        return this.#compute(instruction);
      case "short":
        return this.#short(instruction);
      case "move":
        return result.vector ? this.parts(instruction.value) : [this.scalar(instruction.value)];
      case "given":
        return [this.#given(instruction.given, result.type)];
      case "lanes": {
        const lanes = this.#file.lanesOf(result.type);
        const values = instruction.values.map((value) => literal({ type: result.type, value }));
        return count(values.length / lanes).map(
          (part) => `(${this.typeOf(result)}){${values.slice(part * lanes, (part + 1) * lanes).join(", ")}}`,
        );
      }
      case "summarise":
        return [this.masks[instruction.of](this.parts(instruction.mask))];
      case "extract": {
        const { vector, lane } = instruction;
        if (lane.kind !== "constant") return [`(${this.asArray(vector)})[${this.scalar(lane)}]`];
        const lanes = this.#file.lanesOf(vector.type);
        return [`${this.parts(vector)[Math.floor(Number(lane.value) / lanes)]}[${Number(lane.value) % lanes}]`];
      }
      case "permute":
        return this.#permute(instruction);
      case "load": {
        const { access } = instruction;
        if (!result.vector) return [this.#scalarAt(access)];
        if (result.isShort)
          return this.#lanesOf(result).parts.map((n) =>
            this.#lanesOf(result).load(access, this.scalar(access.address), n),
          );
        return this.#partAccesses(access).map((part) => this.#memory(access).load(part));
      }
      case "atomic":
        return [this.#atomic(instruction)];
    }
  }

  /** Statements. */
  store({ access, value, streaming }: Of<"store">): string[] {
    if (access.spread === undefined) return [`${this.#scalarAt(access)} = ${this.scalar(value)};`];
    const values = this.parts(value);
    if (isShort(value))
      return values.map((part, n) => this.#lanesOf(value).store(access.type, this.scalar(access.address), n, part));
    return this.#partAccesses(access).map((part, n) => this.#memory(access).store(part, values[n], streaming));
  }

  /** A constant is added to the pointer. Added to the integer, gcc would give each field's address a register. */
  #scalarAt({ type, address }: Access): string {
    const sum = this.#definitions.get(address);
    const [base, offset] = sum?.kind === "compute" && sum.operation === "add" ? sum.operands : [];
    return offset?.kind === "constant" && this.#definitions.has(base!)
      ? this.#file.scalarAt(type, `((char *)${this.scalar(base!)} + ${this.scalar(offset)})`)
      : this.#file.scalarAt(type, this.scalar(address));
  }

  #memory({ type }: Access): VectorMemory {
    return new VectorMemory(this.#file, this.masks, type);
  }

  #partAccesses({ type, address, spread, mask }: Access): PartAccess[] {
    const file = this.#file;
    const loaded = loadedType(type);
    const lanes = file.lanesOf(loaded);
    const masks = mask.kind === "constant" && mask.value ? [] : this.masks.fit(this.parts(mask), bitsOf(loaded));
    const offsets = typeof spread === "object" ? file.regroup("i32", this.parts(spread), lanes) : [];
    return count(file.partsOf(loaded)).map((part) => {
      const skipped = typeof spread === "number" ? part * lanes * spread * bytesOf(type) : 0;
      const start = skipped === 0 ? this.scalar(address) : `${this.scalar(address)} + ${skipped}`;
      const neighbour = file.partsOf(loaded) === 1 ? undefined : part === 0 ? "above" : "below";
      return {
        address: start,
        spread: typeof spread === "number" ? spread : offsets[part],
        mask: masks[part],
        neighbour,
      };
    });
  }

  #compute({ operation, operands, result, ofLowHalves, picks = false }: Of<"compute">): readonly string[] {
    const { type } = operands[operands.length - 1];
    if ((operation === "min" || operation === "max") && isFloat(type)) {
      const [a, b] = operands.map((operand) => (result.vector ? this.parts(operand) : [this.scalar(operand)]));
      const extremum = { operation, type, picks, isVector: result.vector };
      return a.map((part, n) => extremumOf(this.#file, this.masks, extremum, [part, b[n]]));
    }
    if (!result.vector) {
      const isByConstant = operands[1]?.kind === "constant";
      return [scalarExpression(this.#file, operation, type, result.type, operands.map(this.scalar), isByConstant)];
    }
    if (operation === "select" && !isVector(operands[0])) {
      const [a, b] = operands.slice(1).map(this.parts);
      return a.map((part, n) => `${this.scalar(operands[0])} ? ${part} : ${b[n]}`);
    }
    if (type === "bool") return this.#logic(operation, operands.map(this.parts));
    if (operation === "shl" || operation === "shr") {
      const [value, by] = operands;
      const counts = isVector(by) ? this.parts(by) : undefined;
      return this.parts(value).map((part, n) =>
        this.#math.shift(operation, type as IntegerType, part, counts?.[n] ?? this.scalar(by), !counts),
      );
    }
    const all = operands.map(this.parts);
    const [a, b, c] = all;
    if (operation in COMPARISONS) return this.masks.compare(operation as Comparison, type, a, b);
    if (operation === "select")
      return this.masks.fit(a, bitsOf(type)).map((mask, n) => this.masks.select(type, mask, b[n], c[n]));
    if (operation === "popcount") return a.map((part) => this.#math.popcount(part));
    if (ofLowHalves) return a.map((part, n) => this.#math.productOfLowHalves(type as IntegerType, part, b[n]));
    if (result.type !== type) return this.#math.convert(operation, type, result.type as Numeric, a);
    return a.map((_, n) =>
      this.#math.part(
        operation,
        type,
        all.map((parts) => parts[n]),
      ),
    );
  }

  #short(instruction: Short): readonly string[] {
    const { operation, operands, result } = instruction;
    const shorts = this.#lanesOf(result, ...operands);
    const all = operands.map((one) =>
      isVector(one) ? this.parts(one) : shorts.parts.map(() => shorts.splat(this.scalar(one))),
    );
    const [first, a, b] = all;
    if (operation === "splat") return first;
    if (operation === "dot" || operation === "sad")
      return first.map((sum, n) => (n < a.length ? shorts[operation](this.typeOf(result), sum, a[n], b[n]) : sum));
    const number = `${Number((operands.at(-1) as Constant).value)}`;
    return first.map((_, n) =>
      shorts.operation(
        instruction,
        all.map((parts) => parts[n]),
        number,
      ),
    );
  }

  #logic(operation: Of<"compute">["operation"], [a, b, c]: readonly (readonly string[])[]): string[] {
    return a.map((part, n) => {
      if (operation === "not") return this.masks.not(part);
      if (operation === "eq") return this.masks.not(`(${part} ^ ${b[n]})`);
      if (operation === "select") return `(${part} & ${b[n]}) | (${this.masks.not(part)} & ${c[n]})`;
      return `${part} ${operation === "ne" ? "^" : INFIX[operation]} ${b[n]}`;
    });
  }

  /** clang 19 can optimise for ever when it sees that the lanes of a shuffle were chosen by an AVX-512 mask. */
  #opaqueParts(vector: Register): readonly string[] {
    if (this.#file.instructions !== "avx512") return this.parts(vector);
    const result = this.typeOf(vector);
    const define = () => ({ result, parameters: `${result} a`, body: '__asm__("" : "+v"(a));\nreturn a;' });
    return this.parts(vector).map((part) => this.#file.call(`opaque_${result}`, [part], define));
  }

  #permute({ vector, second, sources }: Of<"permute">): string[] {
    const file = this.#file;
    const type = vector.type as Numeric;
    const [parts, result] = [this.#opaqueParts(vector), this.typeOf(vector)];
    const lanes = file.layout.lanes / parts.length;
    if (!("kind" in sources)) {
      const all = second ? [...parts, ...this.#opaqueParts(second)] : parts;
      const element = vector.isByte ? "u8" : vector.isShort ? "u16" : type;
      return parts.map((_, part) => file.pick(element, all, lanes, sources.slice(part * lanes, (part + 1) * lanes)));
    }
    const names = parts.map((_, n) => `a${n}`);
    const define = () => {
      const parameters = [`${file.vector("i32", lanes)} from`, ...names.map((name) => `${result} ${name}`)].join(", ");
      if (!file.isX86) {
        const each = count(lanes).map((lane) => `all[from[${lane}] & ${file.layout.lanes - 1}]`);
        return {
          result,
          parameters,
          body: `const ${type} *all = (${type} *)(${result}[]){${names}};\nreturn (${result}){${each.join(", ")}};`,
        };
      }
      const moves = names.map((name) =>
        lanes === 4 ? x86(file, "vpermilps", name, name, "from") : x86(file, "vpermd", name, "from", name),
      );
      const isFirst = this.masks.comparePart("eq", "i32", `(from & ${lanes})`, file.splat("i32", lanes, "0"));
      return {
        result,
        parameters,
        body: `${moves.join("\n")}\nreturn ${parts.length === 1 ? "a0" : this.masks.select(type, isFirst, "a0", "a1")};`,
      };
    };
    return this.parts(sources).map((from) => file.call(`permute_${type}`, [from, ...parts], define));
  }

  #atomic({ operation, narrow, address, operands, result }: Of<"atomic">): string {
    const [first, second] = operands.map(this.scalar);
    const cell = `(${narrow ?? result.type} *)${this.scalar(address)}`;
    if (operation === "load") return `__atomic_load_n(${cell}, __ATOMIC_RELAXED)`;
    if (operation === "store") return `(__atomic_store_n(${cell}, ${first}, __ATOMIC_RELAXED), 0)`;
    if (operation === "cas") return `__sync_val_compare_and_swap(${cell}, ${first}, ${second})`;
    return `__atomic_${operation === "exchange" ? "exchange_n" : `fetch_${operation}`}(${cell}, ${first}, __ATOMIC_RELAXED)`;
  }

  #given(given: Given, type: Type): string {
    switch (given.of) {
      case "argument":
        return `*(const ${type === "bool" ? "i32" : type} *)((const u64 *)arguments + ${given.slot})`;
      case "slotAddress":
        return `(i64)((const u64 *)arguments + ${given.slot})`;
      case "table": {
        const { element, values } = given.table;
        const name = this.#names.of(given.table);
        const items = (): string => values.map((value) => literal({ type: element, value })).join(", ") || "0";
        return `(i64)${this.#file.declare(name, () => `static const ${element === "bool" ? "u8" : element} ${name}[] = {${items()}};`)}`;
      }
      case "firstBlock":
        return "first";
      case "endBlock":
        return "end";
      case "scratch":
      case "allScratch":
        return "(i64)context->scratch";
      case "faulted":
        return "__atomic_load_n(context->faulted, __ATOMIC_RELAXED)";
    }
  }
}
