// Speed-ups over OpenMP C as an SVG. It has no background, and its colours read on both white and black.
import { WORKLOADS } from "../workloads/index.ts";
import { across, digits, type Results, speedUp, throughputWorkloads } from "./results.ts";

const SERIES = [
  { who: "cpu", label: "warpweft cpu", colour: "#2f81f7" },
  { who: "ispc", label: "ISPC", colour: "#d18616" },
  { who: "wasm", label: "warpweft wasm", colour: "#2da58e" },
];
const INK = "#737c87";
const [WIDTH, LEFT, RIGHT, TOP] = [860, 320, 830, 78];
const [BAR, GAP] = [10, 9];
const ROW = SERIES.length * BAR + GAP;

const text = (x: number, y: number, content: string, anchor = "start", size = 13): string =>
  `<text x="${x.toFixed(1)}" y="${y}" text-anchor="${anchor}" font-size="${size}">${content}</text>`;

const box = (x: number, y: number, width: number, height: number, paint: string): string =>
  `<rect x="${x.toFixed(1)}" y="${y}" width="${width.toFixed(1)}" height="${height}" ${paint}/>`;

export function chartOf(results: Results): string {
  const rows = throughputWorkloads(results)
    .map((name) => ({ name, ratios: SERIES.map(({ who }) => across(results, speedUp(name, who, "c"))) }))
    .filter(({ ratios }) => ratios.some(Number.isFinite));
  const logs = rows.flatMap(({ ratios }) => ratios.filter(Number.isFinite).map(Math.log2));
  // Half an octave on each side leaves room for the labels.
  const [low, high] = [Math.min(0, ...logs) - 0.5, Math.max(1, ...logs) + 0.5];
  const xOf = (ratio: number): number => LEFT + ((RIGHT - LEFT) * (Math.log2(ratio) - low)) / (high - low);
  const bottom = TOP + rows.length * ROW;

  const parts = [text(12, 22, "Speed-up over C with OpenMP: further right is faster", "start", 16)];
  SERIES.forEach(({ label, colour }, n) => {
    parts.push(box(LEFT + 160 * n, 36, 12, 12, `fill="${colour}"`), text(LEFT + 160 * n + 18, 47, label));
  });
  for (let octave = Math.ceil(low); octave <= high; octave++) {
    const x = xOf(2 ** octave);
    parts.push(box(x - 0.5, TOP - 4, 1, bottom - TOP + 4, `opacity="${octave === 0 ? 1 : 0.25}"`));
    for (const y of [TOP - 9, bottom + 15]) parts.push(text(x, y, `${2 ** octave}x`, "middle", 12));
  }
  rows.forEach(({ name, ratios }, row) => {
    const { title, sizes } = WORKLOADS[name];
    parts.push(text(LEFT - 10, TOP + row * ROW + 19, title(sizes.usual), "end"));
    ratios.forEach((ratio, n) => {
      if (!Number.isFinite(ratio)) return;
      const [x, y] = [xOf(ratio), TOP + row * ROW + n * BAR];
      parts.push(box(Math.min(x, xOf(1)), y, Math.max(1, Math.abs(x - xOf(1))), BAR - 1, `fill="${SERIES[n].colour}"`));
      parts.push(text(x + (ratio < 1 ? -4 : 4), y + BAR - 2, digits(ratio), ratio < 1 ? "end" : "start", 10));
    });
  });
  const frame = `xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${WIDTH} ${bottom + 24}" role="img"`;
  const style = `font-family="system-ui, sans-serif" fill="${INK}"`;
  return `<svg ${frame} ${style}>\n<title>Speed-up over C with OpenMP</title>\n${parts.join("\n")}\n</svg>\n`;
}
