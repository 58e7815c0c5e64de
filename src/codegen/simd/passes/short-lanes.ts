/**
 * Arithmetic on bytes, from their loads to a narrow store or a sum, mostly fits lanes of 16 or even 8 bits, which
 * take fewer registers. Sums and products keep their low bits whatever their size; the other operations need ranges.
 *
 *     a = load u8[p]; b = shr (mul a, 3), 2; store b to u8[q]   =>   the same on short vectors
 *     s = add s, (mul a, b)                                     =>   s = dot s, a, b
 */
import { sizeOf } from "../../../core/element-types.ts";
import { contains, hull, type Interval, resultInterval, TYPE_INTERVALS } from "../../../ir/analysis/intervals.ts";
import { memoised } from "../../../ir/maps.ts";
import type { Compute } from "../../../ir/nodes.ts";
import type { Operation } from "../../../ir/operations.ts";
import { constant } from "../../../ir/types.ts";
import { isTrue, register } from "../../vector-ir/builder.ts";
import {
  type Access,
  forEachInstruction,
  type Input,
  type Instruction,
  isVector,
  listsOf,
  type Register,
  readsOf,
  shortReciprocalOf,
  type VectorProgram,
} from "../../vector-ir/instructions.ts";
import { type Definitions, definitionsIn, replaceEach } from "../../vector-ir/use-def.ts";

type Of<Kind> = Extract<Instruction, { kind: Kind }>;

const KEEP_LOW_BITS: readonly Operation[] = [
  "add",
  "sub",
  "mul",
  "neg",
  "and",
  "or",
  "xor",
  "not",
  "select",
  "convert",
];
const NEED_VALUES: readonly Operation[] = ["min", "max", "eq", "ne", "lt", "le"];
const NOT_ON_BYTES: readonly Operation[] = ["mul", "div", "shl", "shr"];
/** They fill the smallest register. */
const LEAST_BYTE_LANES = 16;
/** Keeps the stack short. */
const MOST_INSTRUCTIONS = 2000;

const isWord = ({ type }: Input): boolean => type === "i32" || type === "u32";
const isPacked = ({ type, spread, mask }: Access): boolean => sizeOf(type) < 4 && spread === 1 && isTrue(mask);
const isBackward = ({ type, spread }: Access): boolean => sizeOf(type) < 4 && spread === -1;

interface Analysis {
  readonly definitions: Definitions;
  readonly mayPermute: boolean;
  intervalOf(input: Input): Interval;
  /** What goes just before an instruction. Those that are no longer needed are dropped as dead code. */
  additions(instruction: Instruction): Instruction[];
}

/** Which vectors can be had in lanes of so many bits, and their twins there. */
function lanesOf(bits: 8 | 16, { definitions, intervalOf, additions, mayPermute }: Analysis) {
  const [signed, unsigned] = [TYPE_INTERVALS[`i${bits}`]!, TYPE_INTERVALS[`u${bits}`]!];
  const shortLike = ({ type }: Input): Register => ({ ...register(type, true), isShort: true, isByte: bits === 8 });
  const allIn = (bounds: Interval, inputs: readonly Input[]): boolean =>
    inputs.every((input) => contains(bounds, intervalOf(input)));

  /** How the operation must read its operands' low bits, if it can work on them. */
  function readingOf({ operation, operands }: Of<"compute">): "signed" | "unsigned" | undefined {
    const [a, b] = operands;
    const asValues = (...inputs: Input[]) =>
      allIn(signed, inputs) ? "signed" : allIn(unsigned, inputs) ? "unsigned" : undefined;
    if (bits === 8 && NOT_ON_BYTES.includes(operation)) return undefined;
    if (KEEP_LOW_BITS.includes(operation)) return "unsigned";
    if (NEED_VALUES.includes(operation)) return isWord(a) ? asValues(a, b) : undefined;
    if (operation === "abs") return allIn(signed, [a]) ? "signed" : undefined;
    if (b?.kind !== "constant") return undefined;
    if (operation === "div")
      return allIn([2, signed[1]], [b]) && allIn([0, shortReciprocalOf(Number(b.value)).most], [a])
        ? "unsigned"
        : undefined;
    if (!allIn([0, 15], [b])) return undefined;
    return operation === "shl" ? "unsigned" : operation === "shr" ? asValues(a) : undefined;
  }

  const canBeShort = memoised((input: Input): boolean => {
    const made = definitions.get(input);
    if (!isVector(input)) return isWord(input);
    if (made?.kind === "load")
      return (isPacked(made.access) || isBackward(made.access)) && 8 * sizeOf(made.access.type) <= bits;
    if (made?.kind === "move") return canBeShort(made.value);
    if (made?.kind === "permute")
      return mayPermute && isWord(input) && !("kind" in made.sources) && readsOf(made).every(canBeShort);
    if (made?.kind !== "compute" || !(isWord(input) || input.type === "bool")) return false;
    const isOfMask = made.operation === "convert" && !isWord(made.operands[0]);
    return !isOfMask && readingOf(made) !== undefined && made.operands.every(canBeShort);
  });

  function shortFor(input: Input, user: Instruction): Input {
    if (isVector(input)) return twinOf(input);
    return input.kind === "constant" ? input : splatFor(input, user);
  }

  function splatFor(input: Input, user: Instruction): Register {
    const result = shortLike(input);
    additions(user).push({ kind: "short", operation: "splat", isSigned: false, result, operands: [input] });
    return result;
  }

  const twinOf = memoised((vector: Register): Input => {
    const made = definitions.get(vector) as Of<"load" | "move" | "permute" | "compute">;
    if (made.kind === "move") return shortFor(made.value, made);
    const [least, most] = intervalOf(vector);
    const result = { ...shortLike(vector), most: least >= 0 ? most : undefined };
    if (made.kind === "load") additions(made).push({ ...made, result, access: { ...made.access } });
    else if (made.kind === "permute") {
      const twins = readsOf(made).map(twinOf);
      const [vector, second] = twins.map((twin) => (isVector(twin) ? twin : splatFor(twin, made)));
      additions(made).push({ ...made, result, vector, second });
    } else {
      const [operation, isSigned] = [made.operation, readingOf(made) === "signed"];
      const operands = made.operands.map((operand) => shortFor(operand, made));
      additions(made).push({ kind: "short", operation, isSigned, result, operands });
    }
    return result;
  });

  const areSigned = (inputs: readonly Input[]): boolean => allIn(signed, inputs);
  return { canBeShort, areSigned, shortFor };
}

export function shortenLanes({ body, layout, machine }: VectorProgram): void {
  // A short vector must fill a register, and cannot be kept across a barrier.
  if (layout.warps > 1 || layout.width < layout.lanes || 2 * layout.lanes < machine.registerBytes) return;
  const definitions = definitionsIn(body);
  if (definitions.size > MOST_INSTRUCTIONS) return;

  const intervalOf = memoised((input: Input): Interval => {
    const made = definitions.get(input);
    if (input.kind === "constant") return [Number(input.value), Number(input.value)];
    if (made?.kind === "load") return TYPE_INTERVALS[made.access.type] ?? [-Infinity, Infinity];
    if (made?.kind === "move") return intervalOf(made.value);
    if (made?.kind === "permute") return hull(intervalOf(made.vector), intervalOf(made.second ?? made.vector));
    const exact = made?.kind === "compute" && resultInterval(made as unknown as Compute, intervalOf as never);
    return exact || (TYPE_INTERVALS[input.type] ?? [-Infinity, Infinity]);
  });
  const additions = memoised<Instruction, Instruction[]>(() => []);
  const [bytes, shorts] = ([8, 16] as const).map((bits) => {
    // V8 has quick shuffles only for words, and the first processors with AVX-512 none for bytes.
    const mayPermute = machine.registerBytes === 32 || (machine.registerBytes === 64 && bits === 16);
    return lanesOf(bits, { definitions, intervalOf, additions, mayPermute });
  });

  /** The term as a sum of products of short values. */
  function productsIn(term: Input): (readonly Input[])[] | undefined {
    if (!isVector(term)) return undefined;
    const areShort = (inputs: readonly Input[]): boolean =>
      shorts.areSigned(inputs) &&
      inputs.every((one) => shorts.canBeShort(one) && (isVector(one) || one.kind === "constant"));
    const made = definitions.get(term);
    const { operation, operands = [] } = made?.kind === "compute" ? made : {};
    if (operation === "mul" && areShort(operands)) return [operands];
    if (areShort([term])) return [[term, constant("i32", 1)]];
    if (operation !== "add" && !(operation === "convert" && isWord(operands[0]))) return undefined;
    const parts = operands.map(productsIn);
    return parts.every((part) => part !== undefined) ? parts.flat() : undefined;
  }

  /** Of `abs(a - b)` for two rows of `u8`, those rows. */
  function bytesApartIn(term: Input): Register[] | undefined {
    const operandsOf = (value: Input | undefined, operation: Operation): readonly Input[] => {
      const made = value && definitions.get(value);
      return made?.kind === "compute" && made.operation === operation ? made.operands : [];
    };
    const loads = operandsOf(operandsOf(term, "abs")[0], "sub").map((operand) => definitions.get(operand));
    const isRow = (one?: Instruction): one is Of<"load"> =>
      one?.kind === "load" && one.access.type === "u8" && isPacked(one.access);
    return machine.hasSad && layout.lanes >= LEAST_BYTE_LANES && loads.length > 0 && loads.every(isRow)
      ? loads.map(({ result }) => result)
      : undefined;
  }

  const replacements = new Map<Instruction, Instruction[]>();
  forEachInstruction(body, (one) => {
    if (one.kind === "store" && isPacked(one.access) && isVector(one.value)) {
      const widths = layout.lanes >= LEAST_BYTE_LANES && sizeOf(one.access.type) === 1 ? [bytes, shorts] : [shorts];
      const value = widths.find(({ canBeShort }) => canBeShort(one.value))?.shortFor(one.value, one);
      if (value) replacements.set(one, [{ ...one, value }]);
    }
    if (one.kind !== "compute" || one.operation !== "add" || !isWord(one.result)) return;
    let [sum] = one.operands;
    if (!isVector(sum) || !sum.isPartialSum) return;
    const rows = bytesApartIn(one.operands[1]);
    if (rows) {
      const operands = [sum, ...rows.map((row) => bytes.shortFor(row, one))];
      replacements.set(one, [{ kind: "short", operation: "sad", isSigned: false, result: one.result, operands }]);
      return;
    }
    const products = productsIn(one.operands[1]);
    const dots = products?.map((factors, n): Instruction => {
      const operands = [sum, ...factors.map((factor) => shorts.shortFor(factor, one))];
      sum = n === products.length - 1 ? one.result : register(sum.type, true);
      return { kind: "short", operation: "dot", isSigned: true, result: sum, operands };
    });
    if (dots) replacements.set(one, dots);
  });

  const visit = (list: Instruction[]): void =>
    replaceEach(list, (one) => {
      listsOf(one).forEach(visit);
      return [...additions(one), ...(replacements.get(one) ?? [one])];
    });
  if (replacements.size > 0) visit(body);
}
