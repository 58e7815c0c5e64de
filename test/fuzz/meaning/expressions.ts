// Expressions that overflow, mix their types and aim at the edges of each form that a compiler may pick for them.
// JavaScript runs what stands in their block comments: see ../javascript.ts.
import { type Code, code, tagged } from "../code.ts";
import { type Aim, recent, type Scope, type Sort } from "./scope.ts";

export const RANGES = {
  u8: [0, 255],
  i8: [-128, 127],
  u16: [0, 65535],
  i16: [-32768, 32767],
  i32: [-(2 ** 31), 2 ** 31 - 1],
  u32: [0, 2 ** 32 - 1],
};
export const COMPARISONS = ["<", "<", "<=", ">", ">=", "===", "!=="];

const INTEGERS = ["u8", "i8", "u16", "i16", "i32", "i32", "i32", "u32", "u32"];
const EDGES = [2 ** 24, 2 ** 31, 2 ** 31, 2 ** 31, 2 ** 32, 2 ** 32, 2 ** 53, 2 ** 63];
const SMALL = [0, 0, 1, 1, -1, -1, 2, 2, 3, 4, 7, 10, -2, -8, 31, 32, 100, 255, 256, 1000];
const LARGE = [65535, 65536, 1000003, 73856093, 2654435761, 86400000, 1e12, -65536, -(2 ** 31), -(2 ** 31) - 1];
const FRACTIONS = [0.5, 0.25, 0.1, 0.299, 1.5, -0.5, -2.7, 1e-3, 2 ** -24, 2 ** -32, 16777216.5];
const BIGINTS = [0n, 1n, 2n, 3n, 10n, 1000n, -1n, -7n, 2n ** 32n, 2n ** 53n, 2n ** 63n - 1n, 0x9e3779b97f4a7c15n];
const ROUNDINGS = ["floor", "floor", "ceil", "trunc", "round"];

const SUBSORTS: Partial<Record<Sort, Sort[]>> = { plain: ["whole"], double: ["whole", "plain"] };

export const literal = (x: number) => (x < 0 ? `(${x})` : `${x}`);

export const f32 = (value: Code) => code`/*f32*/(${value})`;

export const exact = (value: Code) => code`/*exact*/(${value})`;

/** Only a device without `f64` may refuse a whole number past 2^53. */
export const safe = ({ dice }: Scope, value: Code) => code`${dice.modest ? "/*safe*/" : ""}(${value})`;

export function wholeLiteral({ dice }: Scope): number {
  const edge = () => dice.pick(dice.modest ? EDGES.slice(0, -2) : EDGES) + dice.between(-2, 1);
  return dice.choose([6, () => dice.pick(SMALL)], [2, () => dice.pick(LARGE)], [2, edge]);
}

/** The sort, or the nearest one that this kernel may use. */
export function allowed({ fractions, bigints }: Scope, sort: Sort): Sort {
  return (!fractions && (sort === "plain" || sort === "double")) || (!bigints && sort === "big") ? "whole" : sort;
}

export const anySort = (scope: Scope): Sort =>
  allowed(scope, scope.dice.pick(["whole", "whole", "whole", "whole", "plain", "double", "f32", "big", "big"]));

export const own = ({ parameters, at }: Scope, type: string) => `${parameters.input(type)}[${at ?? 0}]`;

export function element(scope: Scope, type: string, depth: number): Code {
  const { dice, parameters, budget } = scope;
  if (depth <= 0 || dice.chance(55)) return own(scope, type);
  const view = parameters.input(type);
  const of = (sort: Sort) => expression(scope, sort, depth - 1);
  const risky = () => {
    budget.risks--;
    return dice.pick([of("whole"), code`${of("whole")} % n`, code`${of("whole")} / ${of("whole")}`, of("f32")]);
  };
  // A bare read before `||` may miss its view without a fault, which the oracle cannot tell from any other read.
  const orZero = (sort: Sort) => code`0 + ${of(sort)} || 0`;
  const index = dice.choose<Code>(
    [budget.risks > 0 && 8, risky],
    [3, () => code`(${of("whole")} >>> 0) % n`],
    [2, () => code`((${of("whole")} | 0) % n + n) % ${view}.length`],
    [2, () => code`Math.min(Math.max(${orZero("whole")}, 0), n - 1)`],
    [1, () => code`Math.floor(Math.max(0, Math.min(${orZero(anyNumber(scope))}, n - 1)))`],
    [1, () => `n - 1 - ${scope.at ?? 0}`],
  );
  return code`${view}[${tagged(undefined, "0", index)}]`;
}

export const anyNumber = (scope: Scope): Sort =>
  allowed(scope, scope.dice.pick(["whole", "plain", "double", "f32", "f32"]));

/** A whole number whose bounds a compiler can work out. */
export function bounded(scope: Scope, depth = 1): Aim<Code> {
  const { dice, aims } = scope;
  const any = () => expression(scope, "whole", depth - 1);
  const aim = (text: Code, ...ends: number[]) => ({ text, low: Math.min(...ends), high: Math.max(...ends) });
  const loaded = () => {
    const type = dice.pick(INTEGERS);
    return aim(own(scope, type), ...RANGES[type]);
  };
  const combined = () => {
    const [a, b] = [bounded(scope, depth - 1), bounded(scope, depth - 1)];
    const [operator, apply] = dice.pick([
      ["+", (x, y) => x + y],
      ["-", (x, y) => x - y],
      ["*", (x, y) => x * y],
    ]);
    const ends = [a.low, a.high].flatMap((x) => [apply(x, b.low), apply(x, b.high)]);
    return aim(safe(scope, code`${a.text} ${operator} ${b.text}`), ...ends);
  };
  const [bits, limit] = [dice.pick([1, 2, 8, 12, 15, 16, 23, 24, 30, 31]), dice.pick([2, 3, 10, 1000, 65536, 2 ** 31])];
  return dice.choose<Aim<Code>>(
    [aims.length > 0 && 10, () => recent(dice, aims)],
    [6, loaded],
    [depth > 0 && 4, combined],
    [depth > 0 && 3, () => aim(code`(${any()} & ${2 ** bits - 1})`, 0, 2 ** bits - 1)],
    [depth > 0 && 1, () => aim(code`(${any()} >>> ${32 - bits})`, 0, 2 ** bits - 1)],
    [depth > 0 && 1, () => aim(code`(${any()} >> ${31 - bits})`, -(2 ** bits), 2 ** bits - 1)],
    [depth > 0 && 1, () => aim(code`(${any()} % ${limit})`, 1 - limit, limit - 1)],
    [depth > 0 && 1, () => aim(code`Math.min(Math.max(${any()}, 0), ${limit})`, 0, limit)],
  );
}

/** Where a bound should come to lie: just short of what a form holds, or just past it. */
export function edgeOf({ dice }: Scope, sign: number): number {
  return (
    (sign < 0 && dice.chance(25) ? 0 : sign * dice.pick(dice.modest ? EDGES.slice(0, -1) : EDGES)) + dice.between(-1, 1)
  );
}

function atEdge(scope: Scope, depth: number): Code {
  const { dice } = scope;
  const { text, low, high } = bounded(scope, depth);
  const [up, down] = [edgeOf(scope, 1), edgeOf(scope, -1)];
  const factor = Math.floor(up / Math.max(1, high, -low)) + dice.below(2);
  const moved = dice.choose<Code>(
    [3, () => code`${text} + ${literal(up - high)}`],
    [2, () => code`${text} - ${literal(low - down)}`],
    [1, () => code`${literal(up + low)} - ${text}`],
    [2, () => code`${text} * ${literal(dice.chance(75) ? factor : -factor)}`],
  );
  return safe(scope, moved);
}

function leaf(scope: Scope, sort: Sort, depth: number): Code {
  const { dice, parameters } = scope;
  const fitting = scope.variables.filter(
    (variable) => variable.sort === sort || SUBSORTS[sort]?.includes(variable.sort),
  );
  if (fitting.length > 0 && dice.chance(55)) return recent(dice, fitting).text;
  const typed = (types: string[]) =>
    dice.chance(75) ? element(scope, dice.pick(types), depth) : parameters.scalar(dice.pick(types));
  if (sort === "f32") return typed(["f32"]);
  if (sort === "big") return typed(["i64", "u64"]);
  if (sort === "bool")
    return code`(${leaf(scope, "whole", 0)} ${dice.pick(COMPARISONS)} ${literal(wholeLiteral(scope))})`;
  if (sort === "double" && dice.chance(70)) return typed(["f64"]);
  return dice.choose<Code>(
    [12, () => element(scope, dice.pick(INTEGERS), depth)],
    [4, () => parameters.scalar(dice.pick(["i32", "i32", "u32"]))],
    [1, () => dice.pick(["n", scope.at ?? "n"])],
    [1, () => safe(scope, parameters.vast() + dice.pick([".length", ".shape[1]", ".size"]))],
  );
}

/** Makes the operands of one operation. */
interface Operands {
  of(sort: Sort): Code;
  /** An operand that may be a literal. */
  right(sort: Sort): Code;
}

/** The operands in either order. */
const around = ({ dice }: Scope, a: Code, operator: string, b: Code) =>
  dice.chance(75) ? code`${a} ${operator} ${b}` : code`${b} ${operator} ${a}`;

/**
 * A number of any sort, for a use that rounds nothing. A choice between `f32` data and a plain number is only written
 * here, and that number depends on an element, as a literal might be rounded.
 */
export function number(scope: Scope, depth: number): Code {
  const { dice } = scope;
  const of = (sort: Sort) => expression(scope, sort, depth - 1);
  const other = () => safe(scope, code`${own(scope, "i32")} + ${of(allowed(scope, dice.pick(["whole", "double"])))}`);
  return dice.choose<Code>(
    [12, () => expression(scope, anyNumber(scope), depth)],
    [1, () => code`(${of("bool")} ? ${of("f32")} : ${other()})`],
    [1, () => code`Math.${dice.pick(["min", "max"])}(${other()}, ${of("f32")})`],
  );
}

/** Operations that give a number of their operands' sort. */
function closed(scope: Scope, { of, right }: Operands, sort: Sort): Code {
  const { dice } = scope;
  // A fractional product might fuse with a sum that is written elsewhere.
  const operators = ["+", "+", "-", "-", "%", ...(sort === "whole" || !scope.licensed ? ["*", "*"] : [])];
  return dice.choose<Code>(
    [12, () => safe(scope, around(scope, of(sort), dice.pick(operators), right(sort)))],
    [3, () => code`Math.${dice.pick(["min", "max"])}(${of(sort)}, ${right(sort)})`],
    [2, () => code`${dice.pick(["-", "Math.abs", "Math.abs", "Math.sign"])}(${of(sort)})`],
    [1, () => code`(${of(sort)} ${dice.pick(["||", "&&"])} ${right(sort)})`],
    [2, () => code`(${of("bool")} ? ${right(sort)} : ${right(sort)})`],
  );
}

function whole(scope: Scope, operands: Operands, depth: number): Code {
  const { dice, fractions, parameters } = scope;
  const { of, right } = operands;
  const rounding = `Math.${dice.pick(ROUNDINGS)}`;
  const quotient = () => around(scope, of("whole"), "/", right("whole"));
  const shift = () => (dice.chance(70) ? dice.pick([0, 0, 0, 1, 8, 16, 24, 31, 32]) : of("whole"));
  const bits = () => (dice.chance(80) ? of("whole") : number(scope, depth - 1));
  const guardedLoad = () => {
    const [view, j] = [parameters.input(dice.pick(INTEGERS)), dice.name("j")];
    const inside = dice.pick([`${j} >= 0 && ${j} < n`, `${j} > -1 && ${j} <= ${view}.length - 1`]);
    return code`((${j}) => (${inside} ? ${view}[${j}] : ${literal(wholeLiteral(scope))}))(${of("whole")})`;
  };
  const word = () => code`(${of("whole")} ${dice.pick(["| 0", ">>> 0"])})`;
  return dice.choose<Code>(
    [22, () => code`(${closed(scope, operands, "whole")})`],
    [9, () => atEdge(scope, depth - 1)],
    [4, () => code`(${bits()} ${dice.pick(["&", "|", "^"])} ${right("whole")})`],
    [5, () => code`(${bits()} ${dice.pick(["|", "<<", ">>", ">>>", ">>>"])} ${shift()})`],
    [
      1,
      () => dice.pick([code`(~${bits()})`, code`Math.clz32(${bits()})`, code`Math.imul(${bits()}, ${right("whole")})`]),
    ],
    [3, () => code`${fractions ? rounding : rounding.replace("round", "floor")}(${quotient()})`],
    [2, () => code`((${quotient()}) ${dice.pick(["| 0", ">>> 0"])})`],
    [4, () => safe(scope, code`${rounding}(${number(scope, depth - 1)})`)],
    [fractions && 1, () => code`${rounding}(${of("plain")} * ${right("plain")} + ${right("plain")})`],
    [1, guardedLoad],
    [1, () => code`(${dice.pick(["+", "-"])}${of("bool")})`],
    [
      1,
      () => {
        const powers = [code`(${of("whole")} % 65536) ** ${dice.pick([2, 3])}`, code`2 ** (${bits()} & 63)`];
        return safe(scope, dice.pick(powers));
      },
    ],
    [1, () => code`acc.${dice.pick(["i32", "u32"])}(${word()} ${dice.pick(["+", "-"])} ${word()})`],
    [
      1,
      () =>
        code`acc.cast("${dice.pick(["i32", "u32"])}", ${own(scope, fractions ? dice.pick(["f32", "f64"]) : "f32")})`,
    ],
    [scope.bigints && 4, () => safe(scope, code`Number(${of("big")})`)],
  );
}

function plain(scope: Scope, operands: Operands, sort: Sort): Code {
  const { dice, licensed } = scope;
  const { of, right } = operands;
  const product = () => code`${of(sort)} * ${right(sort)}`;
  return dice.choose<Code>(
    [10, () => code`(${closed(scope, operands, sort)})`],
    [6, () => code`(${around(scope, of(sort), "/", right(sort))})`],
    [3, () => of("whole")],
    [1, () => code`Math.sqrt(${of(sort)})`],
    [1, () => code`Math.fround(${of(sort)})`],
    [licensed && 2, () => code`(${product()} - ${product()})`],
    [sort === "double" && 2, () => code`(${around(scope, own(scope, "f64"), dice.pick(["+", "-", "/"]), of("f32"))})`],
    [sort === "double" && 1, () => code`acc.f64(${of(anyNumber(scope))})`],
  );
}

function single(scope: Scope, { of, right }: Operands, depth: number): Code {
  const { dice, licensed } = scope;
  const operator = dice.pick(["+", "+", "-", "/", "%", ...(licensed ? [] : ["*", "*", "*"])]);
  const met = () => f32(right(allowed(scope, "plain")));
  const product = () => f32(code`${of("f32")} * ${met()}`);
  // Beside an element these are rounded, whichever way a condition of constants goes.
  const constant = () => f32(literal(dice.pick([0, 1, -1, 255, 2 ** 24, 0.5, 0.1, -2.7])));
  // A device without "ieee" promises no bits.
  const computes = !dice.modest;
  return dice.choose<Code>(
    [computes && 5, () => f32(code`${of("f32")} ${operator} ${of("f32")}`)],
    [computes && 10, () => f32(around(scope, of("f32"), operator, met()))],
    [computes && 1, () => f32(code`Math.sqrt(${of("f32")})`)],
    [computes && licensed && 1, () => f32(code`${product()} - ${product()}`)],
    [2, () => code`Math.${dice.pick(["min", "max"])}(${of("f32")}, ${dice.chance(50) ? of("f32") : constant()})`],
    [1, () => code`(${own(scope, "i32")} > 2 ? ${constant()} : ${of("f32")})`],
    [1, () => code`(${of("bool")} ? ${of("f32")} : ${of("f32")})`],
    [1, () => code`(${dice.pick(["-", "Math.abs"])}(${of("f32")}))`],
    [3, () => code`acc.f32(${number(scope, depth - 1)})`],
  );
}

/** A bigint of which only the low 64 bits may be asked, so that it may have any size. */
export function lowBits(scope: Scope, depth: number): Code {
  const { dice } = scope;
  const inner = () => lowBits(scope, depth - 1);
  const chosen = dice.choose<Code>(
    [3, () => expression(scope, "big", depth)],
    [depth > 0 && 4, () => code`(${inner()} ${dice.pick(["+", "-", "*", "*", "^", "&", "|"])} ${inner()})`],
    [depth > 0 && 2, () => code`(${inner()} ${dice.pick(["+", "*"])} ${bigLiteral(scope)})`],
    [depth > 0 && 1, () => code`(${inner()} << ${dice.below(70)}n)`],
  );
  return tagged("low bits", "1n", chosen);
}

export const bigLiteral = ({ dice }: Scope) => `(${dice.pick(dice.chance(70) ? BIGINTS.slice(0, 8) : BIGINTS)}n)`;

function big(scope: Scope, { of, right }: Operands, depth: number): Code {
  const { dice, budget } = scope;
  const binary = (operator: string, b: Code) => exact(code`${exact(of("big"))} ${operator} ${exact(b)}`);
  const risky = () => {
    budget.risks--;
    return dice.chance(50) ? binary("/", of("big")) : exact(code`BigInt(${of(anyNumber(scope))})`);
  };
  return dice.choose<Code>(
    [budget.risks > 0 && 4, risky],
    [8, () => binary(dice.pick(["+", "-", "-", "*"]), right("big"))],
    [2, () => binary(dice.pick(["&", "|", "^"]), right("big"))],
    [2, () => binary(dice.pick(["/", "%"]), code`(${right("big")} | 1n)`)],
    [
      2,
      () => binary(dice.pick(["<<", ">>", ">>"]), dice.chance(60) ? `${dice.below(66)}n` : code`(${of("big")} & 63n)`),
    ],
    [1, () => exact(code`${dice.pick(["-", "~"])}${exact(of("big"))}`)],
    [2, () => code`(${of("bool")} ? ${exact(of("big"))} : ${exact(right("big"))})`],
    [
      4,
      () =>
        code`BigInt.as${dice.pick(["Int", "Uint"])}N(${dice.pick([64, 64, 64, 32, 8, 53])}, ${lowBits(scope, depth)})`,
    ],
    [2, () => code`BigInt(${of("whole")} ${dice.pick(["| 0", ">>> 0"])})`],
    [
      2,
      () =>
        exact(code`BigInt(${safe(scope, code`${own(scope, dice.pick(INTEGERS))} * ${literal(wholeLiteral(scope))}`)})`),
    ],
  );
}

function bool(scope: Scope, { of, right }: Operands, depth: number): Code {
  const { dice, bigints } = scope;
  const comparison = dice.pick(COMPARISONS);
  const any = () => number(scope, depth - 1);
  return dice.choose<Code>(
    [10, () => code`(${around(scope, of("whole"), comparison, right("whole"))})`],
    [4, () => code`(${around(scope, any(), comparison, dice.chance(50) ? any() : right(allowed(scope, "plain")))})`],
    [3, () => code`(${of("bool")} ${dice.pick(["&&", "||"])} ${of("bool")})`],
    [1, () => code`(!${of(dice.pick(["bool", anySort(scope)]))})`],
    [1, () => code`Number.${dice.pick(["isNaN", "isFinite", "isInteger", "isSafeInteger"])}(${any()})`],
    [scope.fractions && 1, () => code`(1 / ${of("whole")} < 0)`],
    [bigints && 4, () => code`(${of("big")} ${comparison} ${right("big")})`],
    [bigints && 1, () => code`(${around(scope, of("big"), dice.pick(["<", "<=", ">", ">="]), any())})`],
  );
}

export function constantOf(scope: Scope, sort: Sort): string {
  const { dice } = scope;
  if (sort === "big") return bigLiteral(scope);
  if (!dice.modest && dice.chance(3)) return dice.pick(["(-0)", "Infinity", "(-Infinity)", "NaN"]);
  return literal(sort !== "whole" && dice.chance(50) ? dice.pick(FRACTIONS) : wholeLiteral(scope));
}

const SIMPLEST = { whole: "n", plain: "n", double: "n", f32: "acc.f32(n)", big: "1n", bool: "(n > 1)" };

export function expression(scope: Scope, sort: Sort, depth = 2): Code {
  const { dice } = scope;
  const of = (operand: Sort) => expression(scope, operand, depth - 1);
  const operands = { of, right: (operand: Sort) => (dice.chance(40) ? constantOf(scope, operand) : of(operand)) };
  const operation = () =>
    sort === "plain" || sort === "double"
      ? plain(scope, operands, sort)
      : { whole, f32: single, big, bool }[sort](scope, operands, depth);
  const isLeaf = depth <= 0 || dice.chance(depth > 1 ? 8 : 30);
  return tagged(sort, SIMPLEST[sort], isLeaf ? leaf(scope, sort, depth) : operation());
}
