/**
 * Warp operations on subgroups. A warp is an aligned part of a subgroup, or all of it, so its size is known when the
 * kernel is compiled although that of the subgroup may not be. WGSL leaves a read from an inactive lane undefined, so
 * every read asks first which lanes are there.
 */
import type { Combiner, Type, WarpCombine, WarpVote } from "../../ir/nodes.ts";
import { atom, binary, type Expression, not } from "../gpu-c/tree.ts";
import { arithmetic, call, fromBits, toBits, typeText, word } from "./expressions.ts";
import { functionText, type Unit } from "./unit.ts";

const NATIVE: Readonly<Record<Combiner, string>> = {
  add: "Add",
  min: "Min",
  max: "Max",
  and: "And",
  or: "Or",
  xor: "Xor",
};

const isWholeSubgroup = ({ program, target }: Unit): boolean => target.lanes === program.warpSize;

function warpFunction(unit: Unit, name: string, rest: string, body: () => string[]): string {
  unit.usesSubgroups = true;
  return unit.define(name, () => functionText(`fn ${name}${rest}`, body()));
}

/** The active lanes of the warp whose condition holds, as a `u32`. */
function ballot(unit: Unit, condition: Expression): Expression {
  const size = unit.program.warpSize;
  const name = warpFunction(unit, "ww_ballot", "(holds: bool) -> u32", () => [
    isWholeSubgroup(unit)
      ? "return subgroupBallot(holds).x;"
      : `return (subgroupBallot(holds)[ww_lane / 32u] >> (ww_lane & ${32 - size}u)) & ${word(2 ** size - 1).text};`,
  ]);
  return call(name, condition);
}

/** The value in a lane of the warp, which must be active. */
function read(unit: Unit, type: Type, value: string, lane: string): string {
  const source = isWholeSubgroup(unit) ? lane : `(ww_lane & ~${unit.program.warpSize - 1}u) + ${lane}`;
  return fromBits(type, call("subgroupShuffle", toBits(type, atom(value)), atom(source))).text;
}

const lanes = (unit: Unit): string[] => [
  `let lane = ww_lane % ${unit.program.warpSize}u;`,
  `let present = ${ballot(unit, atom("true")).text};`,
];

export function vote(unit: Unit, of: WarpVote["of"], condition: Expression): Expression {
  if (of === "ballot") return call("vec2u", ballot(unit, condition), word(0));
  return binary(ballot(unit, of === "all" ? not(condition) : condition), of === "all" ? "==" : "!=", word(0));
}

export function shuffle(unit: Unit, type: Type, value: Expression, source: Expression): Expression {
  const name = warpFunction(unit, "ww_shuffle", "(value: u32, source: u32) -> u32", () => [
    ...lanes(unit),
    `return ${read(unit, "u32", "value", "select(lane, source, ((present >> source) & 1u) != 0u)")};`,
  ]);
  return fromBits(type, call(name, toBits(type, value), toBits("i32", source)));
}

/** A partner that is not there would hold the same as all lanes a multiple of twice the stride away from it. */
const reduction = (unit: Unit, type: Type, joined: string): string[] => [
  "var alike = 1u;",
  `for (var stride = ${unit.program.warpSize / 2}u; stride != 0u; stride /= 2u) {`,
  "  let peers = present & (alike << ((lane ^ stride) & (2u * stride - 1u)));",
  `  let other = ${read(unit, type, "total", "select(lane, firstTrailingBit(peers), peers != 0u)")};`,
  `  total = select(total, ${joined}, peers != 0u);`,
  "  alike |= alike << stride;",
  "}",
];

/** Each lane points at the last active lane that its total lacks, and takes over that lane's pointer with its total. */
const scan = (unit: Unit, type: Type, joined: string): string[] => [
  "var earlier = firstLeadingBit(present & ((1u << lane) - 1u));",
  `for (var stride = 1u; stride != ${unit.program.warpSize}u; stride *= 2u) {`,
  "  let source = min(earlier, lane);",
  `  let other = ${read(unit, type, "total", "source")};`,
  `  earlier = ${read(unit, "u32", "earlier", "source")};`,
  `  total = select(total, ${joined}, source != lane);`,
  "}",
];

export function combine(unit: Unit, { mode, combiner, result: { type } }: WarpCombine, value: Expression): Expression {
  // The hardware's own order would change a float sum, and its minimum need not keep a NaN.
  if (isWholeSubgroup(unit) && (type === "i32" || type === "u32") && (mode === "reduce" || combiner === "add")) {
    unit.usesSubgroups = true;
    return call(`subgroup${mode === "scan" ? "Inclusive" : ""}${NATIVE[combiner]}`, value);
  }
  const joined = arithmetic(combiner, type, [atom("other"), atom("total")])!.text;
  const signature = `(value: ${typeText(type)}) -> ${typeText(type)}`;
  const name = warpFunction(unit, `ww_${mode}_${combiner}_${type}`, signature, () => [
    ...lanes(unit),
    "var total = value;",
    ...(mode === "reduce" ? reduction : scan)(unit, type, joined),
    "return total;",
  ]);
  return call(name, value);
}
