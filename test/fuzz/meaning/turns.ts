// Kernels that never ask which thread they are, and whose turns of `acc.elements` may depend on each other.
// A line that starts with `// may` says which error the rules allow there: see `isExcused` in ../fuzz.ts.
import { type Code, code, joined } from "../code.ts";
import type { Generated } from "../programs.ts";
import type { Dice } from "../scope.ts";
import { removable } from "../statements.ts";
import { Parameters, RUNS } from "./scope.ts";

const REFUSE = "// may be refused\n";
const COLLIDE = "// may collide\n";
const TYPES = ["i32", "i32", "i32", "u32", "u8", "i8", "u16", "i16", "f32", "f32", "f64", "i64", "u64"];

interface Setting {
  readonly dice: Dice;
  /** The element type of the outputs `a` and `b`, which have `4 * n + 4` elements. */
  readonly type: string;
  readonly isExact: boolean;
}

const isFloat = ({ type }: Setting) => type[0] === "f";
const typed = ({ type }: Setting, text: Code) => (/[iu]64/.test(type) ? code`BigInt(${text})` : text);

/** Small and whole, so that floats add up to the same in any order. */
const VARYING = ["x[i]", "x[i]", "i", "x[i] + 2 * i", "x[n - 1 - i]"];
const value = (setting: Setting, choices = [...VARYING, "1"]) => typed(setting, setting.dice.pick(choices));

const condition = ({ dice }: Setting) =>
  dice.pick(["x[i] > 2", "x[i] & 1", "i > 0", "i % 3 === 1", "i === n - 1", "x[i] !== p"]);

const sometimes = (setting: Setting, line: Code) =>
  setting.dice.chance(25) ? code`if (${condition(setting)}) ${line}` : line;

/** Indices that no two turns share, and of which the rules say so. */
const ownIndex = ({ dice }: Setting) => dice.pick(["i", "i", "i + 1", "4 * i + 2", "2 * i"]);

/** Indices that turns may share. */
const keyOf = ({ dice }: Setting) =>
  dice.pick([
    "x[i] & 3",
    "x[i] & 3",
    "Math.abs(x[i]) % n",
    "0",
    "p",
    "i >> 1",
    "i % 3",
    "Math.floor(i / 4)",
    "i * p",
    "(i * i) % n",
    "Math.min(i, 2)",
    "i + (x[i] & 1)",
    "(i << 31) >>> 31",
    "n - 1 - (i & -2)",
  ]);

function update(setting: Setting, place: string, family = setting.dice.below(isFloat(setting) ? 4 : 6)): Code {
  const { dice } = setting;
  const operand = value(setting);
  const isBig = /[iu]64/.test(setting.type);
  if (family > 3) return code`${place} ${family === 4 ? "^=" : "|="} ${operand};`;
  if (family === 3 && dice.chance(40)) {
    // Turns that test for one constant and store it agree, but `debug` still reports where they meet.
    const operand = value(setting, VARYING);
    const test = dice.pick([code`${operand} > ${place}`, code`${place} < ${operand}`, code`${operand} >= ${place}`]);
    return code`if (${dice.chance(40) ? `(${condition(setting)}) && ` : ""}${test}) ${place} = ${operand};`;
  }
  if (family === 3 && !isBig)
    return code`${place} = Math.max(${dice.chance(50) ? code`${place}, ${operand}` : code`${operand}, ${place}`});`;
  return dice.pick([
    code`${place} += ${operand};`,
    code`${place} += ${operand};`,
    code`${place} -= ${operand};`,
    `${place}++;`,
    `--${place};`,
  ]);
}

const each = (body: Code, range = "n") => code`for (const i of acc.elements(${range})) {\n${body}\n}\n`;

/** Work that must compile and be right. */
function independent(setting: Setting, view: string): Code {
  const { dice } = setting;
  const mayRefuse = isFloat(setting) && setting.isExact ? REFUSE : "";
  const [at, family] = [ownIndex(setting), dice.below(isFloat(setting) ? 4 : 6)];
  const keyed = (key = keyOf(setting)) => sometimes(setting, update(setting, `${view}[${key}]`, family));
  const cells = (line: Code) => code`for (const [i, c] of acc.elements([n, 3])) {\n${line}\n}\n`;
  return dice.choose<Code>(
    [
      2,
      () =>
        each(
          code`${removable(code`${view}[${at}] = ${value(setting)};`)}${sometimes(setting, update(setting, `${view}[${at}]`))}`,
        ),
    ],
    [1, () => each(code`for (let c = 0; c < 4; c++) ${update(setting, `${view}[4 * i + c]`)}`)],
    [1, () => cells(update(setting, `${view}[i * 3 + c]`))],
    [
      1,
      () =>
        each(
          code`let t = ${value(setting)};\nfor (let c = 0; c < p; c++) t += ${value(setting)};\n${view}[${at}] = t;`,
        ),
    ],
    [
      6,
      () =>
        code`${mayRefuse}${each(code`${keyed()}\n${dice.chance(30) ? removable(keyed(dice.pick([at, keyOf(setting)]))) : ""}`)}`,
    ],
    [
      2,
      () =>
        code`${mayRefuse}${each(code`for (let c = 0; c < ${dice.pick([2, 3, 5, "p"])}; c++) ${keyed(dice.pick(["i + c", "2 * i + c", "c", "4 * i + c"]))}`)}`,
    ],
    [2, () => code`${mayRefuse}${cells(keyed(dice.pick(["i", "c", "i + c", "2 * i + c", "i * p + c"])))}`],
    [
      1,
      () =>
        code`${mayRefuse}${each(code`const bump = (v, k) => {\n${update(setting, "v[k]", family)}\n};\nbump(${view}, ${keyOf(setting)});`)}`,
    ],
  );
}

/** Work that is certain to depend on how turns are shared out. */
function dependent(setting: Setting): Code {
  const { dice } = setting;
  const zero = typed(setting, "0");
  const carry = () =>
    sometimes(setting, dice.pick([code`t += ${value(setting)};`, "t++;", code`t = ${value(setting)};`]));
  const distance = dice.pick([1, 1, 2, 3]);
  const lines = dice.choose<Code>(
    [
      3,
      () =>
        code`let t = ${zero};\n${each(dice.chance(50) ? code`${carry()}\na[i] = t;` : code`a[i] = t;\n${carry()}`)}`,
    ],
    [2, () => code`let t = ${zero};\n${each(carry())}a[0] ${dice.pick(["=", "+="])} t;\n`],
    [1, () => code`let k = 0;\n${each(code`if (${condition(setting)}) a[k++] = ${value(setting)};`)}`],
    [
      1,
      () =>
        code`let seen = false;\n${each(code`if (seen) a[i] = ${value(setting)};\nif (${condition(setting)}) seen = true;`)}`,
    ],
    [1, () => code`const state = { t: ${zero} };\n${each(code`state.t += ${value(setting)};\na[i] = state.t;`)}`],
    [
      1,
      () =>
        code`const kept = acc.local("${setting.type}", [2]);\n${each(code`kept[x[i] & 1] += ${value(setting)};\na[i] = kept[0];`)}`,
    ],
    [3, () => each(code`if (${condition(setting)}) ${dice.pick(["break", "return"])};\na[i] = ${value(setting)};`)],
    [3, () => each(code`a[i] ${dice.pick(["=", "+="])} a[i - ${distance}] + ${value(setting)};`, `${distance}, n`)],
    [2, () => each(code`a[i] = a[${dice.pick([`i + ${distance}`, "n - 1 - i", "0"])}] + ${value(setting)};`)],
    [1, () => each(code`a[i + ${distance}] = ${value(setting)};\nb[i] = a[i];`)],
    [1, () => each(code`a[i] = ${value(setting)};\na[i + 1] = ${value(setting)} + ${typed(setting, "1")};`)],
    [
      3,
      () =>
        code`${each(code`a[i] = ${value(setting)};`)}${each(code`b[i] = a[${dice.pick(["n - 1 - i", "i + 1", "0"])}];`)}`,
    ],
    [1, () => code`${each(update(setting, "a[x[i] & 3]"))}${each("b[i] = a[i];")}`],
    [1, () => code`${each(code`a[i] = ${value(setting)};`)}b[0] = a[n - 1];\n`],
    [1, () => code`a[0] = ${zero};\n${each(update(setting, "a[0]"))}`],
    [2, () => code`a[1] += ${typed(setting, "p + 1")};\n`],
    [1, () => code`for (let i = 0; i < n; i++) a[i] += ${value(setting)};\n`],
    [1, () => each(code`b[i] = a[x[i] & 1]++;`)],
    [
      1,
      () =>
        each(
          code`const t = ${value(setting, VARYING)};\nif (t > a[x[i] & 3]) {\na[x[i] & 3] = t;\nb[x[i] & 3] = ${value(setting)};\n}`,
        ),
    ],
  );
  return code`${REFUSE}${lines}`;
}

/** Work whose turns collide for some inputs only. */
function doubtful(setting: Setting): Code {
  const { dice } = setting;
  const index = dice.pick(["Math.abs(x[i]) % n", "(i * (p + 1)) % n", "i * p", "i + (x[i] & 1) * n"]);
  const lines = dice.choose<Code>(
    [3, () => each(sometimes(setting, code`a[${index}] = ${value(setting)};`))],
    [1, () => each(code`if (${condition(setting)}) a[0] = ${value(setting)};`)],
    [1, () => each(code`if (i % 2 === 1) a[i] += a[i - 1];`)],
    [1, () => each(code`if (x[i] > 8) a[i] = a[i + 1];`)],
    [1, () => code`${REFUSE}${each(code`a[i] = a[${index}] + ${value(setting)};`)}`],
    [1, () => code`${REFUSE}${each(code`a[${index}] *= ${typed(setting, "-1")};`)}`],
  );
  return code`${COLLIDE}${lines}`;
}

export function turnsProgram(dice: Dice): Generated {
  const parameters = new Parameters(dice);
  const types = dice.modest ? TYPES.filter((type) => !type.endsWith("64")) : TYPES;
  const setting = { dice, type: dice.pick(types), isExact: !dice.modest && dice.chance(25) };
  const { type } = setting;
  // The second view may be the first, or the first but for one element.
  let second = "second";
  const overlapping = () => {
    const shift = dice.below(2);
    second = `first.subView([${shift}], [4 * n + 3])`;
    return code`${shift ? REFUSE : ""}${each(code`${dice.pick(["a[i] = b[i]", "b[i] = a[i]"])} + ${value(setting)};`)}`;
  };
  const body = dice.choose<Code>(
    [5, () => joined(["a", "b"].slice(dice.below(2)).map((view) => removable(independent(setting, view))))],
    [1, () => code`${each(code`a[i] = ${value(setting)};`)}${each("b[i] += a[i];")}`],
    [4, () => dependent(setting)],
    [2, () => doubtful(setting)],
    [1, overlapping],
  );
  const grid = parameters.perRun([
    "{ elements: n }",
    "{ elements: n }",
    "{ blocks: 2, threads: 3 }",
    "{ blocks: 3, threads: 1 }",
    "{ blocks: 1, threads: 16 }",
    "{ blocks: 1, threads: 1 }",
  ]);
  const signature = `[ww.view("${type}"), ww.view("${type}"), ww.readonlyView("i32"), "i32"]`;
  const options = `{ math: "${setting.isExact ? "exact" : "default"}"${dice.modest ? ', float: "f32"' : ""} }`;
  const pieces = [
    code`const fuzzed = ww.kernel(${signature}, (acc, a, b, x, p) => {\nconst n = x.length;\n${body}}, ${options});\n`,
    `const n = ${parameters.perRun([1, 2, 3, 5, 8, 17, 40, 70])};\n`,
    `const [first, second] = [1, 2].map((seed) => edgy(queue, "${type}", [4 * n + 4], seed, "small"));\n`,
    `queue.launch(fuzzed, ${grid}, first, ${second}, edgy(queue, "i32", [n], ${dice.below(1000)} + run, "small"), ${parameters.perRun([0, 1, 2, 3, 4])});\n`,
  ];
  return { code: { pieces }, plain: true, results: ["first", "second"], runs: RUNS };
}
