// Expressions of a given kind. None overflows, and a bare literal only stands beside a value that gives it a type.
import { type Code, code, joined, tagged } from "./code.ts";
import { type Indexed, isBig, KINDS, type Kind, kindOf, type Scope } from "./scope.ts";

const LITERALS = {
  small: ["0", "1", "2", "3", "5", "7", "16", "100", "(-1)", "(-9)"],
  i32: ["0", "1", "2", "3", "7", "31", "32", "255", "1000003", "(-1)", "(-8)", "2147483647", "(-2147483648)"],
  u32: ["0", "1", "2", "3", "10", "31", "65536", "2147483648", "4294967295"],
  f32: ["0", "1", "2", "0.5", "0.375", "3", "16777216", "(-1.5)", "(-0)", "Infinity"],
  f64: ["0", "1", "0.1", "2.5", "3", "1e10", "1e-300", "(-0.7)", "(-0)", "Infinity"],
  i64: ["0n", "1n", "3n", "63n", "4294967296n", "(-1n)", "(-77n)", "9223372036854775807n"],
  u64: ["0n", "1n", "7n", "64n", "4294967295n", "0x9e3779b97f4a7c15n"],
  bool: ["true", "false"],
};

const NUMBERS: readonly Kind[] = ["small", "i32", "u32", "f32", "f64"];
const COMPARISONS = ["<", "<=", ">", ">=", "===", "!=="];

const typed = (kind: Kind, literal: string) =>
  kind === "bool" ? literal : `acc.${kind === "small" ? "i32" : kind}(${literal})`;

export const anyKind = ({ dice }: Scope): Kind => dice.pick([...KINDS, "i32", "i32", "f32", "f32", "small"] as const);

export function index(scope: Scope, extent: number, extentText: string, depth: number): Code {
  const { dice, coordinates, budget } = scope;
  const { text: at, limit } = coordinates.length
    ? dice.pick([...coordinates, coordinates.at(-1)!])
    : { text: "0", limit: 1 };
  const room = extent - limit;
  const shift = dice.between(-2, 2);
  const risky = () => {
    budget.risks--;
    return dice.pick([
      `${at} + ${Math.max(0, room) + 1}`,
      `${at} - 1`,
      code`${expression(scope, "small", 1)} % ${extent + 1}`,
    ]);
  };
  const chosen = dice.choose<Code>(
    [budget.risks > 0 && coordinates.length > 0 && 8, risky],
    [room >= 0 && 10, () => (room > 0 && dice.chance(60) ? `${at} + ${dice.between(1, room)}` : at)],
    [room >= 0 && 3, () => `${extentText} - 1 - ${at}`],
    [2 * limit <= extent && 6, () => `2 * ${at} + ${dice.below(2)}`],
    [limit <= 2 * extent && 1, () => `${at} >> 1`],
    [3, () => `Math.min(Math.max(${at} + ${shift}, 0), ${extentText} - 1)`],
    [2, () => `(${at} + ${shift + 2}) % ${extentText}`],
    [depth > 0 && 3, () => code`(${expression(scope, "i32", depth - 1)} >>> 0) % ${extentText}`],
    [1, () => dice.below(extent)],
  );
  return tagged(undefined, "0", chosen);
}

export function element(around: Scope, array: Indexed, depth: number): Code {
  const { name, shape, field = "", isView } = array;
  // An array literal that is indexed out of bounds gives JavaScript no fault.
  const scope = array.isLiteral ? { ...around, budget: { ...around.budget, risks: 0 } } : around;
  const indices = shape.map((extent, d) => {
    const extentText = isView && scope.dice.chance(70) ? `${name}.shape[${d}]` : `${extent}`;
    return code`[${index(scope, extent, extentText, depth)}]`;
  });
  return code`${name}${joined(indices)}${field}`;
}

function leaf(scope: Scope, kind: Kind, depth: number): Code {
  const { dice } = scope;
  const fits = (other: Kind) => other === kind || (kind === "i32" && other === "small");
  const variables = scope.variables.filter((variable) => fits(variable.kind));
  const arrays = scope.arrays.filter(({ type }) => fits(kindOf(type)));
  const cells = scope.cells.filter(({ type }) => fits(kindOf(type)));
  const places = fits("small") ? [...scope.coordinates.map(({ text }) => text), ...scope.uniforms] : [];
  const derive = () => {
    const source = leaf(scope, "small", depth);
    if (kind === "bool") return code`(${source} % ${dice.between(2, 5)} === 1)`;
    if (kind === "u32") return code`(${source} >>> 0)`;
    return code`acc.${kind}(${source})`;
  };
  return dice.choose<Code>(
    [variables.length > 0 && 10, () => dice.pick([...variables, ...variables.slice(-2)]).text],
    [arrays.length > 0 && 8, () => element(scope, dice.pick(arrays), depth)],
    [cells.length > 0 && 2, () => dice.pick(cells).text],
    [places.length > 0 && 6, () => dice.pick(places)],
    [!fits("small") && 3, derive],
    [kind !== "bool" && 1, () => typed(kind, dice.pick(LITERALS[kind]))],
  );
}

/** Makes the operands of one operation. */
interface Operands {
  of(kind: Kind): Code;
  /** A right operand, which may be a bare literal. */
  right(kind: Kind): Code;
  /** A cast to an integer. That of a float is spelt `acc.cast`, so that plain JavaScript knows to saturate. */
  cast(to: Kind, from: Kind): Code;
}

function small({ dice }: Scope, { of, right }: Operands): Code {
  return dice.choose<Code>(
    [4, () => code`(${of("i32")} & ${dice.pick([1, 3, 7, 63, 255])})`],
    [3, () => code`((${of("small")} ${dice.pick(["+", "-", "*"])} ${right("small")}) % ${dice.pick([3, 10, 97])} | 0)`],
    [1, () => code`(${of("i32")} >> ${dice.between(23, 31)})`],
    [1, () => code`Math.${dice.pick(["min", "max"])}(${of("small")}, ${right("small")})`],
    [1, () => code`Math.clz32(${of(dice.pick(["i32", "u32"]))})`],
    [1, () => code`acc.${dice.pick(["popcount", "ffs", "clz"])}(${of(dice.pick(["i32", "u32", "i64", "u64"]))})`],
    [1, () => code`(+${of("bool")})`],
    [1, () => code`Math.${dice.pick(["sign", "abs"])}(${of("small")})`],
  );
}

function i32({ dice }: Scope, { of, right, cast }: Operands): Code {
  const integer = () => dice.pick(["i32", "i32", "u32"] as const);
  const rounding = dice.pick(["floor", "ceil", "trunc"]);
  return dice.choose<Code>(
    [4, () => code`((${of("i32")} ${dice.pick(["+", "-"])} ${right(integer())}) | 0)`],
    [3, () => code`(${of("small")} * ${right("small")} + ${of("small")} | 0)`],
    [3, () => code`(${of("small")} ${dice.pick(["+", "-"])} ${right("small")})`],
    [2, () => code`Math.imul(${of("i32")}, ${right("i32")})`],
    [4, () => code`(${of(integer())} ${dice.pick(["&", "|", "^", "<<", ">>"])} ${right("i32")})`],
    [3, () => code`((${of(integer())} ${dice.pick(["/", "%"])} ${right(integer())}) | 0)`],
    [1, () => code`(Math.${rounding}(${of("i32")} / ${right("i32")}) | 0)`],
    [1, () => code`Math.${dice.pick(["min", "max"])}(${of("i32")}, ${right("i32")})`],
    [1, () => dice.pick([code`(~${of("i32")})`, code`(-${of("i32")} | 0)`, code`(Math.abs(${of("i32")}) | 0)`])],
    [2, () => code`(${of(dice.pick(["f32", "f64"]))} | 0)`],
    [2, () => cast("i32", dice.pick(["u32", "f32", "f64", "i64", "u64"]))],
    // An element right before `||` may be out of bounds, which the oracle would take for a fault.
    [1, () => code`((${of("i32")} | 0) ${dice.pick(["||", "&&"])} ${of("i32")})`],
  );
}

function u32({ dice }: Scope, { of, right, cast }: Operands): Code {
  return dice.choose<Code>(
    [3, () => code`((${of("u32")} ${dice.pick(["+", "-", "/", "%"])} ${right("u32")}) >>> 0)`],
    [3, () => code`(${of(dice.pick(["i32", "u32", "f32"]))} >>> ${right("small")})`],
    [1, () => code`Math.${dice.pick(["min", "max"])}(${of("u32")}, ${right("u32")})`],
    [2, () => cast("u32", dice.pick(["i32", "f32", "f64", "i64"]))],
  );
}

function float({ dice, plain, float }: Scope, { of, right }: Operands, kind: "f32" | "f64"): Code {
  // JavaScript rounds to `f32` only when told to, and converts a large integer exactly.
  const rounded = (value: Code) => (plain && kind === "f32" ? code`acc.f32(${value})` : code`(${value})`);
  const narrower = kind === "f64" ? NUMBERS : plain ? (["small"] as const) : (["small", "i32", "u32"] as const);
  const operator = dice.pick(["+", "+", "-", "*", "*", "/"]);
  const { modest } = dice;
  // Sums and products of these are exact, and the last term keeps a result from being a zero of either sign.
  const short = () => code`(acc.f32((${of(dice.pick(["f32", "small"]))} | 0) % 512) / 8)`;
  const exact = () =>
    dice.chance(15)
      ? code`acc.math.fma(${short()}, ${short()}, 2 ** -8)`
      : code`(${short()} ${operator} ${operator === "/" ? "-4" : short()} + 2 ** -8)`;
  return dice.choose<Code>(
    [modest && 12, exact],
    [!modest && 8, () => rounded(code`${of(kind)} ${operator} ${right(kind)}`)],
    [!modest && 3, () => rounded(code`${of(dice.pick(narrower))} ${operator} ${of(kind)}`)],
    [1, () => code`(${of(kind)} % ${right(kind)})`],
    [!modest && 1, () => rounded(code`Math.sqrt(${of(kind)})`)],
    [1, () => code`Math.${dice.pick(["abs", "sign"])}(${of(kind)})`],
    [2, () => code`acc.${kind}(Math.${dice.pick(["floor", "ceil", "trunc", "round"])}(${of(kind)}))`],
    [2, () => code`Math.${dice.pick(["min", "max"])}(${of(kind)}, ${right(kind)})`],
    [1, () => code`(-${of(kind)})`],
    [2, () => code`acc.${kind}(${of(dice.pick(plain && kind === "f32" ? NUMBERS : [...NUMBERS, "i64", "u64"]))})`],
    // The extra bit keeps it from being subnormal.
    [1, () => code`acc.bitcast("${kind}", ${of(kind === "f32" ? "i32" : "u64")}${modest ? " | 0x10000000" : ""})`],
    [
      kind === float && !modest && 2,
      () => dice.pick([code`acc.${kind}(${of("i32")} * 0.3)`, code`(+acc.${kind}(${of("i32")} / ${of("small")}))`]),
    ],
    [!plain && !modest && 1, () => code`acc.math.fma(${of(kind)}, ${of(kind)}, ${of(kind)})`],
  );
}

function big({ dice }: Scope, { of, right, cast }: Operands, kind: "i64" | "u64"): Code {
  // A bigint wraps only when told to, and a division by zero throws.
  const wrapped = (value: Code) => code`acc.${kind}(${value})`;
  const divisor = () => code`(${of(kind)} | 1n)`;
  return dice.choose<Code>(
    [4, () => wrapped(code`${of(kind)} ${dice.pick(["+", "*"])} ${right(kind)}`)],
    [1, () => code`acc.${kind}(${of(kind)} - ${of(dice.pick(["i64", "u64"]))})`],
    [2, () => code`(${of(kind)} ${dice.pick(["&", "|", "^"])} ${right(kind)})`],
    [2, () => wrapped(code`${of(kind)} ${dice.pick(["/", "%"])} ${divisor()}`)],
    [
      2,
      () =>
        wrapped(
          code`${of(kind)} ${dice.pick(["<<", ">>"])} ${dice.chance(50) ? `${dice.below(70)}n` : code`(${of(kind)} & 127n)`}`,
        ),
    ],
    [3, () => cast(kind, dice.pick([...NUMBERS, "i64", "u64"]))],
    [kind === "i64" && 1, () => code`BigInt(${of(dice.pick(["i32", "u32"]))})`],
  );
}

function bool(scope: Scope, { of, right }: Operands): Code {
  const { dice } = scope;
  const kind = dice.pick([...NUMBERS, "small", "small", "i64", "u64"] as const);
  const extremum = (value: Code) => code`Math.${dice.pick(["min", "max"])}(${value}, ${right("f32")})`;
  const other = dice.pick(isBig(kind) ? (["i64", "u64"] as const) : NUMBERS);
  return dice.choose<Code>(
    [8, () => code`(${of(kind)} ${dice.pick(COMPARISONS)} ${right(kind)})`],
    [2, () => code`(${of(kind)} ${dice.pick(COMPARISONS)} ${of(other)})`],
    [1, () => code`(${extremum(extremum(of("f32")))} ${dice.pick(COMPARISONS)} ${extremum(of("f32"))})`],
    [3, () => code`((${of("i32")} & ${dice.pick([1, 2, 3, 6])}) ${dice.pick(["===", "!=="])} 0)`],
    [3, () => code`(${of("bool")} ${dice.pick(["&&", "||", "!=="])} ${of("bool")})`],
    [1, () => code`(!${of(anyKind(scope))})`],
    [1, () => code`Number.${dice.pick(["isNaN", "isFinite"])}(${of(dice.pick(["f32", "f64"]))})`],
  );
}

export function warpCall(scope: Scope, kind: Kind, depth: number): Code {
  const { dice, warpSize } = scope;
  const of = (operand: Kind) => expression(scope, operand, depth - 1);
  const selector = dice.choose<Code>([3, () => dice.between(0, Math.min(warpSize, 5))], [2, () => of("small")]);
  const width = dice.chance(30) ? `, ${dice.pick([0, 1, 2, 4, 8, 32].filter((lanes) => lanes <= warpSize))}` : "";
  const combiners =
    kind[0] === "f"
      ? [dice.modest ? "max" : "add", "min", "max"]
      : kind === "small"
        ? ["min", "max"]
        : ["add", "min", "max", "and", "or", "xor"];
  const combine = () => {
    const call = code`acc.warp.${dice.pick(["reduce", "scan"])}(${of(kind)}, "${dice.pick(combiners)}")`;
    return kind === "i32" || kind === "u32" ? code`acc.${kind}(${call})` : call;
  };
  return dice.choose<Code>(
    [3, () => code`acc.warp.${dice.pick(["shfl", "shflUp", "shflDown", "shflXor"])}(${of(kind)}, ${selector}${width})`],
    [kind !== "bool" && 3, combine],
    [kind === "bool" && 6, () => code`acc.warp.${dice.pick(["all", "any"])}(${of("bool")})`],
    [kind === "u64" && 8, () => (dice.chance(30) ? "acc.warp.activeMask()" : code`acc.warp.ballot(${of("bool")})`)],
    [kind === "small" && 3, () => code`acc.popcount(acc.warp.ballot(${of("bool")}))`],
  );
}

const OPERATIONS = { small, i32, u32, f32: float, f64: float, i64: big, u64: big, bool };

export function expression(scope: Scope, kind: Kind, depth = 2): Code {
  const { dice } = scope;
  const of = (operand: Kind) => expression(scope, operand, depth - 1);
  const right = (operand: Kind) => (dice.chance(35) ? dice.pick(LITERALS[operand]) : of(operand));
  const cast = (to: Kind, from: Kind) =>
    from[0] === "f" ? code`acc.cast("${to}", ${of(from)})` : code`acc.${to}(${of(from)})`;
  const functions = scope.functions.filter(({ result }) => result === kind);
  const call = () => {
    const { opening, parameters } = dice.pick(functions);
    return code`${opening}${joined(parameters.map(of), ", ")})`;
  };
  const chosen = dice.choose<Code>(
    [depth > 1 ? 1 : 6, () => leaf(scope, kind, depth)],
    [depth > 0 && 12, () => OPERATIONS[kind](scope, { of, right, cast }, kind)],
    [depth > 0 && 1, () => code`(${of("bool")} ? ${of(kind)} : ${of(kind)})`],
    [depth > 0 && functions.length > 0 && 6, call],
    [depth > 0 && scope.warps && 1, () => warpCall(scope, kind, depth)],
  );
  return tagged(kind, typed(kind, LITERALS[kind][1]), chosen);
}

/** A value that a view of this type can store. */
export function storable(scope: Scope, type: string): Code {
  const kind = kindOf(type);
  if (kind === "bool" || scope.dice.chance(65)) return expression(scope, kind);
  return expression(scope, scope.dice.pick(isBig(kind) ? (["i64", "u64"] as const) : NUMBERS));
}

/** An `i32` that depends on every bit of the value, but for those of a NaN. */
export function digest(text: string, kind: Kind): string {
  if (kind === "f32") return `(${text} === ${text} ? acc.bitcast("i32", ${text}) : 1)`;
  if (kind === "f64") return `(${text} === ${text} ? acc.i32(acc.bitcast("u64", ${text}) % 4294967291n) : 1)`;
  return isBig(kind) ? `acc.i32(${text} ^ (${text} >> 32n))` : `(${text} | 0)`;
}
