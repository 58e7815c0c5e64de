// Loop nests for the passes that choose a loop to vectorise, tile, and narrow lanes. Floats that are added are small
// multiples of a quarter, so a sum has the same bits in any order, and JavaScript can judge default math.
import { code, joined } from "./code.ts";
import {
  around,
  channels,
  inPlace,
  isFloat,
  loops,
  mixing,
  moving,
  outputOf,
  pairs,
  pixelValue,
  raising,
  recurring,
  relaxing,
  statement,
  transposing,
  window,
} from "./nest-turns.ts";
import type { Generated } from "./programs.ts";
import type { Dice } from "./scope.ts";

export function nestProgram(dice: Dice): Generated {
  const kind = dice.pick([
    "loops",
    "loops",
    "loops",
    "loops",
    "pairs",
    "pairs",
    "transposing",
    "pixels",
    "window",
    "window",
    "inPlace",
    "channels",
    "channels",
    "mixing",
    "moving",
    "raising",
    "relaxing",
    "recurring",
    "around",
  ]);
  const narrow = ["u8", "u8", "i8", "i16", "u16"];
  const types = { pixels: narrow, mixing: narrow, raising: narrow, moving: ["u8"], relaxing: ["i32"] }[kind];
  const type = dice.pick(types ?? ["f32", "f32", "f32", "f64", "f64", "i32", ...narrow]);
  const outer = kind === "pairs" || kind === "recurring" || (kind === "loops" && dice.chance(55)) ? ["i"] : ["i", "j"];
  const extra = kind === "loops" ? dice.pick(["", "", "", "threads", "keyed", "second"]) : "";
  const nest = {
    dice,
    type,
    outer,
    isFlat: dice.chance(40),
    channelCount: kind === "mixing" ? 3 : dice.pick([2, 2, 3, 4]),
    mayShare: extra === "",
  };
  const resultType =
    types || (kind === "window" && narrow.includes(type))
      ? dice.pick([...(types ?? narrow), "u8clamped"])
      : isFloat(type)
        ? type
        : dice.pick(["i32", "f64", "f32"]);
  // What is updated in place must hold every partial sum exactly.
  const sumType = resultType === "f32" && !isFloat(type) ? "f64" : resultType;
  const offsetType = dice.pick(["i32", "u32", "u8"]);
  const byteType = dice.pick([...narrow, "u8clamped"]);
  const keyType = dice.pick(["f32", "f64", "i32", "u8"]);

  const work = {
    loops,
    pairs,
    transposing,
    window,
    inPlace,
    channels,
    mixing,
    moving,
    raising,
    relaxing,
    recurring,
    around,
    pixels: () => code`result = ${pixelValue(nest, 3)};\n`,
  }[kind](nest);
  const last = outer.at(-1);
  const guard = () =>
    dice.choose<string>(
      [1, () => dice.pick([`${last} > i + 2`, "keys[i][1] > 0"])],
      [2, () => `${dice.pick(outer)} ${dice.pick(["===", "===", "<", "<="])} ${dice.pick([0, 0, 1, 5, "n - 33"])}`],
      [
        2,
        () => `${dice.pick(outer)} ${dice.pick(["===", ">=", ">"])} ${dice.pick(["h - 1", "w - 1", "n", 2 ** 31 - 1])}`,
      ],
    );
  const skipped = `if (${Array.from({ length: dice.pick([1, 1, 2, 4]) }, guard).join(" || ")}) continue;\n`;
  const skip = dice.chance(kind === "pairs" ? 10 : 35)
    ? statement(dice.chance(75) ? skipped : "if (i >= n >> 1) return;\n")
    : "";
  const [axes, outside] = outer[1] ? ["y: i, x: j", "i >= h || j >= w"] : ["x: i", "i >= h"];
  const ofThread = `_ of [0]) {\nconst { ${axes} } = acc.globalIdx;\nif (${outside}) return;`;
  const head =
    extra === "threads"
      ? ofThread
      : dice.choose<string>(
          [outer.length === 1 && 1, () => `i of acc.elements(${dice.pick(["", "", "1, "])}h)) {`],
          [outer.length === 2 && 4, () => `[i, j] of acc.elements(${dice.pick(["", "", "[1, 2], "])}[h, w])) {`],
          [outer.length === 2 && 1, () => "[j, i] of acc.elements([w, h])) {"],
          [outer.length === 2 && 1, () => "i of acc.elements(h)) for (let j = 0; j < w; j++) {"],
          [outer.length === 2 && 1, () => `[_, i, j] of acc.elements([1, h, w])) {`],
          [
            outer.length === 2 && 1,
            () => {
              const [pixel, channel, count] = dice.pick([
                ["Math.floor(e / 3)", "e % 3", 3],
                ["e >> 1", "e & 1", 2],
                ["(e / 4) | 0", "e % 4", 4],
              ]);
              return `e of acc.elements(h * ${count} - (n === 34 ? 1 : 0))) {\nconst i = ${pixel}, j = ${channel};`;
            },
          ],
          [
            outer.length === 2 && 2,
            () =>
              `e of acc.elements(h * w - (n === 33 ? 1 : 0))) {\nconst ${dice.pick(["i = Math.floor(e / w), j = e % w", "i = Math.floor(e / w), j = e - i * w", "j = e % w, i = (e - j) / w"])};`,
          ],
        );
  const ends = [
    dice.choose<string>(
      [4, () => `${outputOf(nest, "out")} = result;\n`],
      [kind === "pixels" && 2, () => `out[i][j] = result / ${dice.pick([4, 6, 9])};\n`],
      [1, () => `if (result > 9) ${outputOf(nest, "out")} = result - 1;\nelse ${outputOf(nest, "out")} = 3;\n`],
    ),
    statement(kind === "pixels" ? "" : `${outputOf(nest, "chosen")} = best;\n`),
    statement(kind === "loops" && extra !== "threads" && dice.chance(10) ? "total[0] += i & 3;\n" : ""),
    statement(extra === "keyed" ? "for (let k = 0; k < n; k++) bins[i % 3][k] += keys[i][k] > 0 ? 2 : 1;\n" : ""),
  ];
  const tally = `for (let k = 0; k < n; k++) bins[0][c] += keys${dice.pick(["[k][c]", "[c][k]"])} > 0 ? 2 : 1;`;
  const second = statement(extra === "second" ? `for (const c of acc.elements(w)) ${tally}\n` : "");
  const threads = dice.pick(
    outer[1]
      ? [
          [1, 16],
          [3, 5],
          [8, 8],
        ]
      : [[1], [7], [64]],
  );
  const blocks = threads.map((extent, axis) => `Math.ceil(${"hw"[axis]} / ${extent})`);
  const grid = extra === "threads" ? `{ blocks: [${blocks}], threads: [${threads}] }` : "{ elements: [h, w] }";
  const body = code`for (const ${head}\n${skip}let result = 0, best = 0;\n${work}${kind === "pairs" ? "" : joined(ends)}}\n${second}`;

  const sizes = () =>
    kind === "loops"
      ? [dice.pick([1, 4, 7, 13]), dice.pick(outer[1] ? [3, 17, 66] : [70]), dice.pick([0, 5, 8, 16, 33, 64, 71])]
      : kind === "recurring"
        ? [dice.pick([37, 64]), 70, dice.pick([0, 7, 16, 19, 33, 62])]
        : [
            dice.pick([3, 16, 37, 64]),
            kind === "channels" || kind === "mixing" ? 72 / nest.channelCount - 1 : dice.pick([16, 35, 70]),
            dice.pick([33, 33, 34, 48]),
          ];
  const runs = [sizes(), sizes(), sizes()].map(([h, w, n]) =>
    outer[1] || kind === "pairs" || dice.chance(50) ? [h, w, n] : [w, w, n],
  );
  const view = (of: string, rank = 2) => `ww.view("${of}", ${rank})`;
  const input = `ww.readonlyView("${type}", ${nest.isFlat ? 1 : 2})`;
  const signature = [
    ...[resultType, sumType, sumType, "f64"].map((of) => view(of)),
    view("i32", 1),
    view("i32"),
    view(byteType, 1),
    input,
    input,
    `ww.readonlyView("${keyType}", 2)`,
    ...Array(2).fill(`ww.readonlyView("${offsetType}")`),
    ...Array.from({ length: 4 }, () => `"${dice.pick(["i32", "i32", "i32", "i32", "u32", "f64"])}"`),
  ];
  const matrix = (seed: number) =>
    `edgy(queue, "${type}", ${nest.isFlat ? "[side * side]" : "[side, side]"}, ${seed}, ${isFloat(type) ? '"small"' : '["any", "edges", "highest"][run]'})`;
  const offsets = (seed: number) => `edgy(queue, "${offsetType}", [73], ${seed}, "offsets")`;
  // Only a launch can tell that these are whole.
  const sides = [nest.isFlat ? "Math.sqrt(a.length)" : "keys.size / keys.length", "Math.round(keys.size ** 0.5)"];
  const widths = ["(givenW * h) / h", "givenW * 2 * 0.5", "Math.ceil(givenW - 0.25)"];
  const derived = `const side = ${dice.chance(25) ? dice.pick(sides) : "givenSide"}, w = ${dice.chance(20) ? dice.pick(widths) : "givenW"};\n`;
  const outputs = { out: resultType, cells: sumType, rows: sumType, chosen: "f64" };
  const pieces = [
    code`const fuzzed = ww.kernel([${signature.join(", ")}], (acc, out, cells, rows, chosen, total, bins, bytes, a, b, keys, starts, ends, givenSide, h, givenW, n) => {\n${derived}${body}}, { math: "${dice.pick(["default", "default", "exact"])}" });\n`,
    `const [h, w, n] = ${JSON.stringify(runs)}[run];\n`,
    // A side of 64 is too short for some of the indices.
    `const side = run === 2 ? ${dice.pick([64, 75, 75])} : 73;\n`,
    ...Object.entries(outputs).map(
      ([name, of], n) => `const ${name} = edgy(queue, "${of}", [h, 73], ${n}, "small");\n`,
    ),
    'const total = filled(queue, "i32", [1], 1);\n',
    'const bins = edgy(queue, "i32", [3, 73], 7, "small");\n',
    `const bytes = edgy(queue, "${byteType}", [h], 9, "any");\n`,
    `const keys = edgy(queue, "${keyType}", [side, side], ${dice.below(1000)}, ["small", "edges", "highest"][run]);\n`,
    `queue.launch(fuzzed, ${grid}, out, cells, rows, chosen, total, bins, bytes, ${matrix(5)}, ${matrix(6)}, keys, ${offsets(7)}, ${offsets(8)}, side, h, w, n);\n`,
  ];
  return {
    code: { pieces },
    plain: true,
    results: [...Object.keys(outputs), "total", "bins", "bytes"],
    runs: runs.length,
  };
}
