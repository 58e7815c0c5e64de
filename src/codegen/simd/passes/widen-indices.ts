/**
 * Induction-variable widening. An index wraps at 32 bits, so a C compiler must work it out and extend it in every turn.
 * But one that is valid in every turn cannot have wrapped on the way, and nor can its neighbours.
 *
 *     loop { load [a + 4 * i64(j + 1)]; load [a + 4 * i64(j + 2)]; j += 16 }
 *       =>   loop { w = i64(j0 + 1) + 16 * turn; load [a + 4 * w]; load [a + 4 * (w + 1)]; j += 16; turn += 1 }
 */
import { type Affine, affine, affineForms, keyOfTerms, sum } from "../../../ir/analysis/affine.ts";
import { memoised, numbering, ScopedMap } from "../../../ir/maps.ts";
import { constant } from "../../../ir/types.ts";
import { isTrue, VectorBuilder } from "../../vector-ir/builder.ts";
import {
  forEachInstruction,
  type Input,
  type Instruction,
  isVector,
  type JumpLabel,
  listsOf,
  type Register,
  type VectorProgram,
  writesOf,
} from "../../vector-ir/instructions.ts";
import { type Definitions, definitionsIn, replaceEach } from "../../vector-ir/use-def.ts";

type Loop = Extract<Instruction, { kind: "loop" }>;

/** Far below 2^31, so that no step or distance can hide a wrap. */
const MOST_STEP = 2 ** 20;

function contains(list: readonly Instruction[], test: (instruction: Instruction) => boolean): boolean {
  return list.some((one) => test(one) || listsOf(one).some((inner) => contains(inner, test)));
}

/** Adds to `before` what must stand before the loop. */
function widenIn({ body }: Loop, definitions: Definitions, before: VectorBuilder): void {
  const writes = memoised<Input, Instruction[]>(() => []);
  const labels = new Set<JumpLabel>();
  forEachInstruction(body, (one) => {
    for (const written of writesOf(one)) writes(written).push(one);
    if (one.kind === "block") labels.add(one.target);
  });
  const computationOf = (input: Input) => {
    const made = writes(input).length > 0 && !isVector(input) ? definitions.get(input) : undefined;
    if (made?.kind === "move") return { operation: "convert", operands: [made.value] } as const;
    return made?.kind === "compute" ? made : undefined;
  };
  const formOf = affineForms(computationOf);
  const isInvariant = memoised(
    (input: Input): boolean => writes(input).length === 0 || !!computationOf(input)?.operands.every(isInvariant),
  );

  /** What a turn adds to a counter as its last act. It is NaN for anything else that changes. */
  function stepOf(atom: Input): number {
    if (isInvariant(atom)) return 0;
    const [move, ...others] = writes(atom);
    const at = body.indexOf(move);
    const isLast = at >= 0 && body.slice(at).every(({ kind }) => kind === "move");
    if (move.kind !== "move" || others.length > 0 || !isLast || definitions.has(atom)) return Number.NaN;
    const step = sum(formOf(move.value), affine(atom), -1);
    return step.terms.size === 0 ? step.offset : Number.NaN;
  }
  const rateOf = ({ terms }: Affine<Input>): number =>
    [...terms].reduce((rate, [atom, count]) => rate + count * stepOf(atom), 0);

  let turn: Register | undefined;
  const inFirstTurn = memoised((atom: Input): Input => (isInvariant(atom) ? atom : before.mutable(atom, false)));
  const [out, number] = [new VectorBuilder(1), numbering()];
  /** For the terms of each index that has been valid in all turns, that index in 64 bits and the constant in it. */
  const valid = new ScopedMap<string, { readonly wide: Input; readonly offset: number }>();

  function widened(index: Input, isEveryTurn: boolean): Input | undefined {
    const form = formOf(index);
    const [rate, key] = [rateOf(form), keyOfTerms(form, number)];
    if (rate === 0 || !(Math.abs(rate) < MOST_STEP && Math.abs(form.offset) < MOST_STEP)) return undefined;
    if (!valid.get(key) && isEveryTurn) {
      turn ??= before.mutable(constant("i64", 0), false, "turn");
      let first: Input = constant("i32", form.offset);
      for (const [atom, count] of form.terms)
        first = out.compute("add", first, out.compute("mul", out.cast("convert", "i32", inFirstTurn(atom)), count));
      const wide = out.compute("add", out.cast("convert", "i64", first), out.compute("mul", turn, rate));
      valid.set(key, { wide, offset: form.offset });
    }
    const known = valid.get(key);
    return known && out.compute("add", known.wide, form.offset - known.offset);
  }

  /** A copy of the address with its indices widened, if any can be. */
  function rebuilt(address: Input, isEveryTurn: boolean): Input {
    const made = computationOf(address);
    if (made?.operation === "convert" && made.operands[0].type === "i32")
      return widened(made.operands[0], isEveryTurn) ?? address;
    if (made?.operation !== "add" && made?.operation !== "mul") return address;
    const operands = made.operands.map((operand) => rebuilt(operand, isEveryTurn));
    return operands.every((one, n) => one === made.operands[n]) ? address : out.compute(made.operation, ...operands);
  }

  let maySkip = false;
  function visit(list: Instruction[], isEveryTurn: boolean): void {
    const instructions = list.splice(0);
    for (const one of instructions) {
      const isSteady = one.kind === "block" || (one.kind === "if" && isInvariant(one.condition));
      for (const inner of listsOf(one)) valid.scope(() => visit(inner, isEveryTurn && isSteady));
      maySkip ||= one.kind === "jump" && !isEveryTurn && labels.has(one.target);
      out.into(list, () => {
        if (!("access" in one)) return out.add(one);
        const address = rebuilt(one.access.address, isEveryTurn && !maySkip && isTrue(one.access.mask));
        out.add({ ...one, access: { ...one.access, address } });
      });
    }
  }
  const rewritten = [...body];
  visit(rewritten, true);
  body.splice(0, body.length, ...rewritten);
  out.into(body, () => turn && out.move(turn, out.compute("add", turn, 1)));
}

/** In innermost loops, where addresses have 64 bits. */
export function widenIndices({ body, machine }: VectorProgram): void {
  if (machine.addressType !== "i64") return;
  const [definitions, out] = [definitionsIn(body), new VectorBuilder(1)];
  const visit = (list: Instruction[]): void =>
    replaceEach(list, (one) => {
      if (one.kind === "loop" && !contains(one.body, ({ kind }) => kind === "loop" || kind === "eachWarp"))
        return [...out.into([], () => widenIn(one, definitions, out)), one];
      listsOf(one).forEach(visit);
      return [one];
    });
  visit(body);
}
