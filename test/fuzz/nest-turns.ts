// What one turn of a generated nest does, in a form for each pass that it should meet.
import { type Code, code, joined, tagged } from "./code.ts";
import type { Dice } from "./scope.ts";

interface Nest {
  readonly dice: Dice;
  /** The type of the matrices `a` and `b`. */
  readonly type: string;
  readonly isFlat: boolean;
  /** The indices of the `elements` loop. */
  readonly outer: readonly string[];
  /** Of a pixel, where the rows are taken as pixels. */
  readonly channelCount: number;
  /** Its turns may update one element, as it does not ask which thread it is. */
  readonly mayShare: boolean;
}

export const isFloat = (type: string) => type[0] === "f";
const at = ({ isFlat }: Nest, name: string, row: string, column: string) =>
  isFlat && name !== "keys" ? `${name}[(${row}) * side + ${column}]` : `${name}[${row}][${column}]`;
export const statement = (text: Code) => tagged("statement", "", text);

/** A loop that reduces, which adds its results to `result`. `element` reads a matrix at the loop's counter. */
function innerLoop(nest: Nest, element: (name: string, k: string) => string, ownRow?: string): Code {
  const { dice, type } = nest;
  const [k, s, other] = ["k", "s", "t"].map((prefix) => dice.name(prefix));
  const [x, y, key] = ["a", "b", "keys"].map((name) => element(name, k));
  const terms = [x, `Math.abs(${x} - ${y})`, `(${x} > ${y} ? ${x} : 1)`, `${x} + 2 * ${y}`];
  const term = dice.pick(
    type === "i32" ? terms : [...terms, `${x} * ${y}`, `${x} * ${y}`, `(${x} - ${y}) * (${x} - ${y})`],
  );
  const compare = dice.pick(["<", "<=", ">", ">="]);
  const guard = dice.pick([`${x} > 1`, `${k} !== i`, `${k} % 3 === 0`]);
  const sought = dice.pick([`${x} > ${y} + 3`, `${x} === ${y} && ${key} > 1`, `${key} !== ${key}`, `${k} === i + 35`]);
  const [start, step, end] = dice.choose<[string, string, string]>(
    [
      5,
      () => [
        `let ${s} = ${dice.pick([0, 0, 3])};`,
        `${s} ${dice.pick(["+=", "+=", "-="])} ${term};`,
        `result += ${s};`,
      ],
    ],
    [
      2,
      () => [
        `let ${s} = 0, ${other} = 0;`,
        `if (${guard}) { ${s} += ${term}; ${other}++; }`,
        `result += ${s} - ${other};`,
      ],
    ],
    [
      !isFloat(type) && 2,
      () => [`let ${s} = 1;`, `${s} = (${s} ${dice.pick(["+", "+", "^", "|"])} (${term})) | 0;`, `result += ${s};`],
    ],
    [
      1,
      () => [
        `let ${s} = ${dice.pick([0, -Infinity, Infinity])};`,
        `${s} = Math.${dice.pick(["min", "max"])}(${s}, ${key});`,
        `best = ${s};`,
      ],
    ],
    [
      3,
      () => [
        `let ${s} = ${dice.pick([element("keys", "0"), 0, compare[0] === "<" ? Infinity : -Infinity])}, ${other} = -1;`,
        `const key = ${key};\nif (${dice.pick(["", "", `${k} !== i && `])}key ${compare} ${s}) { ${s} = key; ${other} = ${k}; }`,
        `best = ${s};${dice.pick(["", ` result += ${other};`])}`,
      ],
    ],
    [
      2,
      () => [
        `let ${s} = ${element("keys", "0")};`,
        `const key = ${key};\n${s} = ${s} ${compare} key ? ${s} : key;`,
        `best = ${s};`,
      ],
    ],
    [
      1,
      () => [
        `let ${s} = 0, ${other} = 0, u${s} = 0;`,
        `${s} += ${term}; ${other} += ${x}; u${s} -= ${y};`,
        `result += ${s} - ${other} + 2 * u${s};`,
      ],
    ],
    // What does not change is loaded before the loop, though it may be out of bounds and never asked for.
    [
      2,
      () => [
        `let ${s} = 0;`,
        `if (${dice.pick([guard, `n < 20`])}) ${s} += ${x} - ${element("a", dice.pick(["2", "n", "n + 50", "n - 6"]))};`,
        `result += ${s};`,
      ],
    ],
    [
      2,
      () => [
        `let ${s} = 1;`,
        `if (${guard} && ${dice.pick(["", `${y} > 0 && `])}${x} ${compare} ${s}) ${dice.pick([`${s} = ${x};`, `${outputOf(nest, "cells")} = ${x};`])}`,
        `result += ${s};`,
      ],
    ],
    [1, () => [`let ${s} = false;`, `if (${x} > ${y} + 2) ${s} = true;`, `result += ${s} ? 1 : 0;`]],
    [!isFloat(type) && 2, () => [`let ${s} = 2 ** 40;`, `${s} += ${term};`, `best = ${s};`]],
    [2, () => ["", `${outputOf(nest, "cells")} += ${term};`, ""]],
    [ownRow && 3, () => ["", `${ownRow}[${k}] ${dice.pick(["=", "+="])} ${term};`, ""]],
    [
      2,
      () => [
        `let ${other} = ${dice.pick([0, 0, 2])};`,
        `if (${key} ${compare} ${element("keys", other)}) ${other} = ${k};`,
        `result += ${other};`,
      ],
    ],
    [!isFloat(type) && 1, () => [`let ${s} = 0;`, `${s} += 32 - Math.clz32(${x} ^ ${y});`, `result += ${s};`]],
    [
      1,
      () => [
        `const ${s} = new Float64Array(73);`,
        `${s}[${k}] = ${term};`,
        `for (let q = 1; q < n; q++) result += ${s}[q] - ${s}[n >> 1];`,
      ],
    ],
    [1, () => [`let ${s} = 0, ${other} = 1;`, `${s} += ${element("a", `${other}++`)};`, `result += ${s};`]],
    [1, () => ["", `if (${x} ${compare} ${outputOf(nest, "cells")}) ${outputOf(nest, "cells")} = ${x};`, ""]],
    // Several elements of one view, under any guard, and elements that are only stored to.
    [
      ownRow && 5,
      () => {
        const cell = () => `${ownRow}[${dice.pick([0, 1, 2, "n", "n + 1", "n + 1", "n + 9"])}]`;
        const [first, last] = [cell(), cell()];
        const third = dice.pick([`${last}++;`, `if (${x} ${compare} ${last}) ${last} = ${x};`, `${last} = ${y};`, ""]);
        const updates = `${first} += ${x} > 1 ? 1 : 2;\n${cell()} -= ${k} & 3;\n${third}`;
        const guarded = [`if (${guard}) {\n${updates}\n}`, `if (!(${guard})) continue;\n${updates}`];
        return ["", dice.pick([updates, ...guarded, `${updates}\nif (${sought}) break;`]), ""];
      },
    ],
    [
      3,
      () => {
        const cell = ownRow && dice.chance(30) ? "cells[i][n + 40]" : outputOf(nest, "cells");
        const note = dice.pick([`${cell} = ${k};`, `${cell} = ${k};`, `${cell} = 7;`, `${other} = true;`]);
        const step = `const key = ${key};\nif (key ${compare} ${s}) { ${s} = key; ${note} }`;
        return [`let ${s} = 1, ${other} = false;`, step, `best = ${s}; result += ${other} ? 1 : 0;`];
      },
    ],
    [
      ownRow && 3,
      () => {
        const cell = dice.pick(["4 * (n & 3) + 1", "4 * (n & 3) + 1", "4 * (n & 3)", "ends[i] & 63", "ends[i]"]);
        const other = dice.pick([`4 * (${k} & 15)`, `2 * (${k} & 31)`, "4 * (n & 7) + 2", "4 * (n & 7) + 1"]);
        const sum = `${ownRow}[${cell}] += ${dice.pick([`${ownRow}[${other}]`, `${ownRow}[${other}]`, x])} > 1 ? 1 : 2;`;
        return ["", `${dice.pick(["", "", `if (${guard}) `])}${sum}`, ""];
      },
    ],
    [
      nest.mayShare && 4,
      () => {
        const own = dice.pick(["bins[2][i & 63]", "bins[i % 3][ends[i] & 7]", "bins[0][ends[i] + 20]"]);
        const sum = `${dice.pick(["", `if (${guard}) `])}${own} ${dice.pick(["+=", "-="])} ${key} > 0 ? 2 : 1;`;
        return ["", `${sum}\n${dice.pick(["", `bins[2][${k}] -= ${key} > 0 ? 2 : 1;`])}`, ""];
      },
    ],
    // A narrow element, which may wrap in any turn.
    [
      ownRow && 5,
      () => {
        const value = isFloat(type) ? `(${k} * 9)` : dice.pick([x, x, `(${x} & 127)`, `${x} - ${y}`]);
        const update = dice.pick([
          `$ ${dice.pick(["+=", "-=", "^="])} ${value};`,
          `$ = Math.${dice.pick(["min", "max"])}($, ${value});`,
          `if (${value} ${compare} $) $ = ${value};`,
          `if ($ < 100) $ += ${value};`,
          `result += ($ += ${value}) & 1;`,
        ]);
        return ["", `${dice.pick(["", "", `if (${guard}) `])}${update.replaceAll("$", "bytes[i]")}`, ""];
      },
    ],
    // Searches, whose lanes read ahead of the turn that ends them.
    [2, () => [`let ${s} = -1;`, `if (${sought}) { ${s} = ${k}; break; }`, `result += ${s};`]],
    [1, () => ["", `if (${sought}) { ${outputOf(nest, "cells")} += ${k}; break; }`, ""]],
    [1, () => [`let ${s} = true;`, `if (!${s}) break;\n${s} = !(${sought});`, `result += ${s} ? 1 : 2;`]],
    [1, () => ["", `if (${k} === 40 || ${element("keys", `${k} + 30`)} > 2) { best = ${k}; break; }`, ""]],
    [
      3,
      () => [
        "",
        `if (${guard}) ${ownRow && dice.chance(40) ? "cells[i][n + 40]" : outputOf(nest, "cells")}${dice.pick(["++", " -= 2", ` += ${k} & 3`])};`,
        "",
      ],
    ],
    // The element stays in a variable only if the loop cannot reach it.
    [
      ownRow && 3,
      () => ["", `${ownRow}[${dice.pick(["n", "n", "i", "n - 1 + (n & 2)"])}] += ${ownRow}[${k}] > 1 ? 1 : 2;`, ""],
    ],
    [nest.mayShare && 2, () => ["", `if (${guard}) total[0] ${dice.pick(["+= 1", `-= ${k}`])};`, ""]],
    [
      nest.mayShare && 1,
      () => ["", `bins[1][${k}] += ${key} > 0 ? 2 : 1;\n${outputOf(nest, "cells")} += ${term};`, ""],
    ],
    // These may for a stretch, or for some sizes.
    [
      ownRow && 2,
      () => [
        "",
        `${ownRow}[${k}] = Math.min(${ownRow}[${dice.pick(["n >> 1", "i", `${k} + (n & 1)`])}] + 1, ${x}, ${ownRow}[${k}]);`,
        "",
      ],
    ],
    // Turns that store beside each other meet only for some steps.
    [
      ownRow && 3,
      () => [
        "",
        `${ownRow}[${k} + ${dice.pick([1, 1, 2, 3])}] = ${ownRow}[${k}] > 1 ? ${x} : 2;\n${ownRow}[${k}] = ${y};`,
        "",
      ],
    ],
    // None of these may run in lanes.
    [ownRow && 1, () => ["", `${ownRow}[${k} + 1] = ${ownRow}[${k}] > 1 ? ${x} : ${y};`, ""]],
    [1, () => [`let ${s} = 0;`, `${s} = ${s} > 5 ? ${x} : ${s} + ${y};`, `result += ${s};`]],
    [1, () => [`let ${s} = 0;`, `${s} += ${term};\nif (${k} > 20 && ${guard}) break;`, `result += ${s};`]],
  );
  const head = dice.pick([
    ...Array(6).fill(`0; ${k} < n; ${k}++`),
    `1; ${k} <= n - 1; ${k}++`,
    `0; ${k} !== n; ${k}++`,
    `n; ${k}--; `,
    `${dice.pick([0, 1])}; ${k} ${dice.pick(["<", "<="])} ${dice.pick(["n / 2", "n * 0.9 - 3", "Math.sqrt(n * 50 - 300)"])}; ${k}++`,
    `starts[i]; ${k} < ends[i]; ${k}++`,
    `starts[i]; ${k} < ends[i]; ${k}++`,
    `0; ${k} <= i; ${k}++`,
    `i; ${k} < n; ${k}++`,
    `0; ${k} + ${dice.pick(["i", "2"])} < n; ${k}++`,
    `0; ${k} < keys[i].length - 3; ${k}++`,
    `0; ${k} < ${dice.pick([12, 16, 40])}; ${k}++`,
    `n - 1; ${k} ${dice.pick([">=", ">"])} 0; ${k} -= ${dice.pick([1, 1, 3])}`,
    `${dice.pick([0, 1])}; ${k} ${dice.pick(["< n", "<= n - 1"])}; ${k} += ${dice.pick([2, 3, 4])}`,
    `0; ${k} < n; ${k} += ${dice.pick([2, 4])}`,
  ]);
  if (dice.chance(8)) {
    const [first, test] = dice.pick([
      [0, `++${k} < n`],
      [1, `(${k} += 2) <= n`],
      [40, `--${k} > n`],
      [70, `(${k} -= 3) >= n`],
    ]);
    return statement(`${start}\nlet ${k} = ${first};\ndo {\n${step}\n} while (${test});\n${end}\nresult += ${k};\n`);
  }
  return statement(`${start}\nfor (let ${k} = ${head}) {\n${step}\n}\n${end}\n`);
}

export const outputOf = ({ outer }: Nest, name: string) => `${name}[i][${outer[1] ?? 0}]`;

/** A sum along a row and one down a column, which go to two views, or to one. */
function bothWays(nest: Nest): Code {
  const { dice } = nest;
  const [row, column] = [at(nest, "a", "i", "k"), at(nest, "a", "k", dice.pick(["i", "i", "i + 5"]))];
  const loop = (step: string) => `for (let k = 0; k < n; k++) {\n${step}\n}\n`;
  const term = dice.pick([column, column, `${column} > cells[i][0] ? 1 : 2`, `${column} > result ? 1 : 2`]);
  const [along, down] = [`${dice.pick(["result", "cells[i][0]"])} += ${row};`, `rows[i][0] += ${term};`];
  return statement(dice.pick([loop(along) + loop(down), loop(down) + loop(along), loop(`${along}\n${down}`)]));
}

export function loops(nest: Nest): Code {
  const { dice, outer } = nest;
  const last = outer.at(-1);
  const alongRows = (name: string, k: string) => at(nest, name, name === "b" ? (outer[1] ?? "1") : "i", k);
  const downColumns = (name: string, k: string) =>
    name === "b" ? at(nest, name, outer[1] ? "i" : "2", k) : at(nest, name, k, last);
  const ownRow = outer.length === 1 ? "rows[i]" : undefined;
  const several = (element: typeof alongRows) =>
    joined(Array.from({ length: dice.pick([1, 1, 1, 2, 3]) }, () => innerLoop(nest, element, ownRow)));
  const product = (name: string, k: string) => (name === "b" ? at(nest, name, "i", k) : at(nest, name, k, "p"));
  return dice.choose<Code>(
    [6, () => several(alongRows)],
    [3, () => several(downColumns)],
    [ownRow && 2, () => joined([several(alongRows), several(downColumns)])],
    [ownRow && 3, () => bothWays(nest)],
    [
      ownRow && 2,
      () => {
        const cell = `rows[i][${dice.pick(["p", "p", "p", "p + 1", "p + (k & 1)", "p >> 1"])}]`;
        const own = dice.pick([at(nest, "b", "i", "k"), at(nest, "b", "i", "k"), "rows[i][2] > 1 ? 1 : 2"]);
        const step = dice.pick([
          `${cell} += $ - own;`,
          `${cell} = ${cell} > own ? $ : own;`,
          `${cell} = rows[i][p + 1] > 1 ? $ : 2;`,
        ]);
        const head = dice.pick(["0; p <= i", "0; p < w", "i; p < 40", "0; p < k"]);
        const body = step.replace("$", at(nest, "a", "p", "k"));
        return statement(`for (let k = 0; k < n; k++) {\nconst own = ${own};\nfor (let p = ${head}; p++) ${body}\n}\n`);
      },
    ],
    [
      ownRow && 1,
      () =>
        code`for (let p = 0; p < w; p++) {\nlet result = 0, best = 0;\n${innerLoop(nest, product)}rows[i][p] = result;\n}\n`,
    ],
    [
      3,
      () =>
        code`for (let p = 0; p < ${dice.pick(["3 + (n & 3)", "n >> 2", "9"])}; p++) {\n${innerLoop(nest, (name, k) => (name === "b" ? at(nest, name, "p", k) : alongRows(name, k)))}}\n`,
    ],
  );
}

/** A loop along the turn's row in which each step waits for the last. */
export function recurring(nest: Nest): Code {
  const { dice, type } = nest;
  const element = () =>
    at(
      nest,
      dice.pick(["a", "a", "b"]),
      dice.pick(["i", "i", "i + 1", "h - 1 - i"]),
      dice.pick(["k", "k", "k + 1", "n - k"]),
    );
  const step = dice.pick([
    `s = ${element()} - s;`,
    `s = Math.min(s, ${element()}); best = Math.max(best, ${element()} - s);`,
    `s = s > 3 ? ${element()} : s + 1;`,
    `if (s < 2) s += ${element()}; else s--;`,
    isFloat(type) ? `s = Math.max(0, s + ${element()});` : `s = Math.imul(s ^ ${element()}, 31) >> 8;`,
  ]);
  const head = dice.pick(["0; k < n", "0; k < n", "3; k <= n", "n >> 2; k < 41", "0; k < 32", "0; k < i"]);
  return statement(`let s = 1;\nfor (let k = ${head}; k++) {\n${step}\n}\nresult = s;\n`);
}

/** All pairs, or those on one side of the diagonal, by a loop that ends the turn. */
export function pairs(nest: Nest): Code {
  const { dice } = nest;
  const [before, own] = dice.pick([
    ["", "1"],
    ["", "2"],
    [`const own = ${at(nest, "b", "i", dice.pick(["1", "i + n - 33"]))};`, "own"],
    ["rows[i][i] = 3;", "1"],
    ["cells[i][0] += 1;", "1"],
    ["const own = rows[i][i];", "own"],
  ]);
  const head = dice.pick([
    "i; j < h",
    "i + 1; j < h",
    "i + 2; j < h",
    "0; j <= i",
    "0; j < i",
    "1; j < i - 1",
    "0; j < h",
  ]);
  const isAlongRows = dice.chance(50);
  const [x, y] = ["i", "j"].map((row) => (isAlongRows ? at(nest, "a", row, "k") : at(nest, "a", "k", row)));
  const sum = dice.pick([`Math.abs(${x} - ${y})`, `(${x} > ${y} ? 1 : 2)`]);
  const value = dice.chance(75) ? `0;\nfor (let k = 0; k < n; k++) s += ${sum}` : at(nest, "a", "j", "i");
  const store = dice.pick([
    `rows[i][j] = s - ${own};`,
    `rows[i][j] += s + ${own};`,
    `cells[j][i] += s + ${own};`,
    `// may collide\nrows[i][j] = s;\nrows[j][i] = rows[i][j];`,
    `if (s > ${own} + 40) total[0]++;`,
    // The turns of the inner loop depend on each other.
    "rows[i][j >> 1] = s;",
    "rows[i][j + 1] = rows[i][j] > 2 ? 1 : s;",
  ]);
  // Two turns then add to one element, which exact math does not allow for floats.
  const note = before.startsWith("cells") && store.startsWith("cells") ? "// may be refused\n" : "";
  return statement(`${note}${before}\nfor (let j = ${head}; j++) {\nlet s = ${value};\n${store}\n}\n`);
}

export function transposing(nest: Nest): Code {
  const { dice } = nest;
  const element = () =>
    at(
      nest,
      dice.pick(["a", "b"]),
      ...dice.pick([
        ["j", "i"],
        ["j", "i"],
        ["w - 1 - j", "i"],
        ["j", "h - 1 - i"],
        ["j + 1", "i"],
        ["i", "j"],
      ]),
    );
  return joined([
    statement(`result += ${element()};\n`),
    statement(
      dice.pick(["", `result -= ${element()};\n`, `if (i > j) result += ${element()};\n`, "best = keys[j][i];\n"]),
    ),
  ]);
}

/** A window around each element, whose edges are skipped, clamped or wrapped. */
export function window(nest: Nest): Code {
  const { dice } = nest;
  const radius = dice.pick([1, 1, 1, 2, "(n & 3)"]);
  const [guard, row, column] = dice.pick([
    ["if (y < 0 || y >= h || x < 0 || x >= w) continue;", "y", "x"],
    [`if (!(y >= 0 && x >= 0 && y <= h - 1 && x < ${dice.pick(["w", "w", "40"])})) continue;`, "y", "x"],
    ["if (y < 0) continue;\nif (x < 0 || x > w - 1 || x > i + 20) continue;", "y", "x"],
    ["", "Math.min(h - 1, Math.max(0, y))", "Math.min(w - 1, Math.max(0, x))"],
    ["if (dx === 0 && dy === 0) continue;", "(y + h) % h", "(x + w) % w"],
    ["", "y + 2", "x + 2"],
  ]);
  const value = at(nest, "a", row, column);
  const step = dice.pick([
    `result += ${value}; best++;`,
    `result = Math.max(result, ${value});`,
    `if (${value} > 1) best++;`,
  ]);
  const centre = at(nest, "b", "i", "j");
  const mean =
    !isFloat(nest.type) && dice.pick(["result = Math.round(result / best) | 0;", "rows[i][j] = result / best;"]);
  const end = dice.pick([
    "",
    "result += best;",
    mean || "",
    `result = best === 3 || (result > 2 && ${centre} > 1) ? 1 : result;`,
  ]);
  const relative = (name: string) => `for (let ${name} = -${radius}; ${name} <= ${radius}; ${name}++)`;
  const absolute = (name: string, middle: string, size: string) =>
    `for (let ${name} = ${dice.pick([`${middle} - ${radius}`, `Math.max(0, ${middle} - ${radius})`])}; ${name} ${dice.pick([`<= ${middle} + ${radius}`, `< Math.min(${middle} + ${radius} + 1, ${size})`])}; ${name}++)`;
  const head = dice.pick([
    `${relative("dy")} ${relative("dx")} {\nconst y = i + dy, x = j + dx;`,
    `${absolute("y", "i", "h")} ${absolute("x", "j", "w")} {\nconst dy = y - i, dx = x - j;`,
  ]);
  return statement(`${head}\n${guard}\n${step}\n}\n${end}\n`);
}

/** An update from other elements of the same matrix, which mostly makes the kernel run in order. */
export function inPlace(nest: Nest): Code {
  const { dice } = nest;
  if (dice.chance(30)) {
    const colour = dice.pick(["(i + j) % 2 === n % 2", "((i + j) & 1) === 0"]);
    const neighbours = "rows[i - 1][j] - 1, rows[i + 1][j], rows[i][j - 1] + 1, rows[i][j + 1]";
    return statement(`if (i > 0 && j > 0 && i < h - 1 && ${colour}) rows[i][j] = Math.min(${neighbours});\n`);
  }
  const other = () => dice.pick(["rows[i][n >> 2]", "rows[h >> 1][j]", "rows[i][j + (n & 3)]", "rows[0][j + 1]", "1"]);
  return statement(`// may collide\nrows[i][j] = Math.min(${other()} + 1, ${other()}, ${at(nest, "a", "i", "j")});\n`);
}

/** Arithmetic that fits 16 bits, or just does not. */
export function pixelValue(nest: Nest, depth: number): Code {
  const { dice } = nest;
  const inner = () => pixelValue(nest, depth - 1);
  const number = () => dice.pick([1, 2, 3, 9, 77, 128, 129, 255, 257, -5, 32767, 40000]);
  const deep = (weight: number) => depth > 0 && weight;
  const chosen = dice.choose<Code>(
    [3, () => at(nest, dice.pick(["a", "b"]), "i", dice.pick(["j", "j", "j + 1", "j + 2", "j", "0", "w - 1 - j"]))],
    [deep(4), () => code`(${inner()} ${dice.pick(["+", "+", "-", "&", "|", "^"])} ${inner()})`],
    [deep(2), () => code`(${inner()} ${dice.pick(["+", "*", "-"])} ${number()} | 0)`],
    [deep(1), () => code`Math.imul(${inner()}, ${dice.pick([inner, () => "n"])()})`],
    [deep(2), () => code`(${inner()} ${dice.pick([">>", ">>", "<<"])} ${dice.pick([1, 4, 8, 15, 16])})`],
    [deep(2), () => code`(${inner()} / ${dice.pick([2, 3, 7, 9, 25, 255, 256])} | 0)`],
    [deep(2), () => code`Math.${dice.pick(["min", "max"])}(${inner()}, ${dice.pick([inner, number])()})`],
    [deep(2), () => code`(Math.round(${inner()} / ${dice.pick([2, 9, 16])}) | 0)`],
    [deep(1), () => code`(Math.max(0, Math.min(255, Math.round(${inner()} * ${dice.pick([0.5, -0.25, 1.5])}))) | 0)`],
    [deep(1), () => code`(${inner()} / ${dice.pick([3, 6, 9, 25])} + 0.5 | 0)`],
    [deep(1), () => code`(Math.abs(${inner()}) | 0)`],
    [
      deep(2),
      () =>
        code`(${inner()} ${dice.pick(["<", ">=", "===", "!=="])} ${dice.pick([inner, number])()} ? ${inner()} : ${number()})`,
    ],
  );
  return tagged("pixel", "1", chosen);
}

/** The same for each of a pixel's channels, or nearly. The rows of the matrices are taken as pixels. */
export function channels(nest: Nest): Code {
  const { dice, channelCount: count } = nest;
  const column = (shift: number) => `${count} * (j + ${shift}) + c`;
  const term = () =>
    dice.pick([at(nest, "a", "i", column(0)), at(nest, "a", "i + 1", column(1)), at(nest, "b", "i", column(0))]);
  const odd = dice.pick(["", "", "", " + c", ` + ${at(nest, "b", "i", `${count} * j`)}`]);
  const step = `rows[i][${column(0)}] ${dice.pick(["=", "=", "+="])} ${dice.pick(["Math.max", "Math.min"])}(${term()}, ${term()})${odd};`;
  const [own, other] = ["rows", "cells"].map((name) => `${name}[i][${column(0)}]`);
  const more = dice.pick([
    "",
    `${other} = ${dice.pick([own, term(), `${other} + ${own}`])};`,
    `if (${other} > ${own}) ${other} = ${term()};`,
    `const v = ${other};\nif (${own} < 1) { ${own} = 1; ${other} = 3 - v; } else if (${own} > 2) ${other} = v + c;`,
  ]);
  const loop = `for (let c = 0; c < ${count}; c++) {\n${step}\n${more}\n}\n`;
  return statement(`${dice.pick(["", "", `if (j < ${Math.floor(60 / count)}) `])}${loop}`);
}

/** Weighted sums of three channels, into one or three. */
export function mixing(nest: Nest): Code {
  const { dice } = nest;
  const channel = (c: number) => at(nest, "a", "i", `3 * j + ${c}`);
  const weighted = () => [0, 1, 2].map((c) => `${dice.pick([1, 1, -1, 29, 77, 150])} * ${channel(c)}`).join(" + ");
  const value = () =>
    dice.pick([`(${weighted()}) >> 8`, `Math.min(255, (${weighted()}) / 3 | 0)`, channel(dice.pick([0, 1, 2])), "7"]);
  const stores = [0, 1, 2].map((c) => `rows[i][3 * j + ${c}] = v${c};\n`).join("");
  return statement(
    dice.chance(40)
      ? `rows[i][j] = ${value()};\n`
      : `const [v0, v1, v2] = [${[value(), value(), value()]}];\n${stores}`,
  );
}

/** Pixels of four bytes that are mirrored, turned or picked, with their channels in any order. */
export function moving(nest: Nest): Code {
  const { dice } = nest;
  const [row, column] = dice.pick([
    ["i", "15 - j"],
    ["j", "i & 15"],
    ["i >> 1", "Math.floor(j * 0.75)"],
    ["i", "ends[j] & 15"],
    ["i", "j + n - 31"],
  ]);
  const order = dice.pick(["0123", "0123", "2103", "0012"]);
  const steps = [...order].map((from, c) => {
    const byte = `a[${nest.isFlat ? `4 * ((${row}) * 17 + (${column})) + ${from}` : `${row}][4 * (${column}) + ${from}`}]`;
    return statement(`rows[i][4 * j + ${c}] = ${dice.pick([byte, byte, byte, byte, `300 - ${byte}`])};\n`);
  });
  return code`if (j < 16) {\n${joined(steps)}}\n`;
}

/** Sums of integers that may pass 32 bits, against a third, as in a shortest path. */
export function relaxing(nest: Nest): Code {
  const { dice } = nest;
  const word = () =>
    dice.pick([
      at(nest, "a", "i", "j"),
      at(nest, "b", "i", "j"),
      at(nest, "a", "i", "3"),
      at(nest, "b", "j", "i"),
      "n",
      "-7",
    ]);
  const sum = () => `(${word()} ${dice.pick(["+", "+", "-"])} ${word()})`;
  const [x, y] = dice.pick([
    [sum(), word()],
    [word(), sum()],
    [sum(), sum()],
  ]);
  const extreme = `Math.${dice.pick(["min", "max"])}`;
  return statement(
    dice.pick([
      `if (${x} ${dice.pick(["<", "<=", ">", ">="])} ${y}) rows[i][j] = ${x};\n`,
      `rows[i][j] = ${extreme}(${x}, ${y});\n`,
      `let v = ${y};\nfor (let k = 0; k < n; k++) v = ${extreme}(v, ${at(nest, "a", "i", "k")} + ${at(nest, "b", "k", "j")});\nrows[i][j] = v;\n`,
      `rows[i][j] = (${x} + ${y} + ${word()}) / 4;\n`,
      `rows[i][j] = (${sum()} * ${dice.pick([1, 31, 16807])}) % ${dice.pick([y, "1000", "-49", "256", "2147483647"])};\n`,
      `rows[i][j] = ((${sum()} % ${y}) + n) % ${word()};\n`,
    ]),
  );
}

/** A guarded update of the turn's own narrow element. */
export function raising(nest: Nest): Code {
  const value = at(nest, "a", "i", "j");
  const [test, stored] = nest.dice.pick([
    [`v > rows[i][j]`, "v"],
    [`rows[i][j] < 2 && v !== 0`, "v + 200"],
    [`v + rows[i][j] > 100`, "0"],
  ]);
  return statement(`const v = ${value};\nif (${test}) rows[i][j] = ${stored};\n`);
}

/** A loop around a place that the data name, which may be NaN, infinite or huge. */
export function around(nest: Nest): Code {
  const { dice } = nest;
  const centre = `Math.${dice.pick(["floor", "floor", "round", "ceil", "trunc"])}(keys[i][j] * ${dice.pick([1, 1, 4, 0.5])})`;
  const [low, high] = [
    dice.pick(["c - 1", "c - 2", "c", "c - n", "c - 0.5"]),
    dice.pick(["c + 1", "c + 3", "c", "c + n", "c + 1.5"]),
  ];
  const test = dice.pick(["<", "<="]);
  const term = dice.pick([at(nest, "a", "i", "k"), at(nest, "b", "k", "j"), "k", "(1 / k < 0 ? 3 : 1)"]);
  const step = `${dice.pick(["", "for (let m = 0; m < n % 3; m++) "])}result += k === Math.floor(k) ? ${term} : 1;`;
  const clamped = (bound: string) => `Math.min(Math.max(${bound}, 0), w - 1)`;
  const least = dice.pick(["0", "0", "j", "0.5"]);
  // JavaScript itself never ends a loop that counts from a huge float.
  const loop = dice.pick([
    `for (let k = Math.max(${low}, ${least}); k ${test} Math.min(${high}, ${dice.pick(["w - 1", "40.5", "n"])}); k++) ${step}`,
    `for (let k = ${clamped(low)}; k ${test} ${clamped(high)}; k++) ${step}`,
    `if (!(Math.abs(c) > 1e6)) for (let k = ${low}; k ${test} ${high}; k++) if (k >= 0 && k < w) ${step}`,
  ]);
  return statement(`const c = ${centre};\n${loop}\n`);
}
