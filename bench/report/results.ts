// From the times of each run to figures. A ratio is always taken within one run, and only then across the runs.
import { median } from "../../examples/support.ts";
import type { Settings } from "../options.ts";
import type { Run } from "../run.ts";
import { WORKLOADS } from "../workloads/index.ts";

export interface Results {
  readonly settings: Settings;
  /** The hardware and the peers' versions, a line each. */
  readonly setting: readonly string[];
  readonly runs: readonly Run[];
}

/** NaN where it was not measured. */
export type Figure = (run: Run) => number;

export const across = ({ runs }: Results, figure: Figure): number =>
  median(runs.map(figure).filter((value) => !Number.isNaN(value))) ?? Number.NaN;

export const time =
  (workload: string, who: string): Figure =>
  (run) =>
    run.workloads[workload]?.[who]?.milliseconds ?? Number.NaN;

export const speedUp =
  (workload: string, who: string, over: string): Figure =>
  (run) =>
    time(workload, over)(run) / time(workload, who)(run);

/** The chosen workloads that are about throughput, and not about the cost of a call. */
export const throughputWorkloads = ({ settings }: Results): string[] =>
  settings.names.filter((name) => name in WORKLOADS && !WORKLOADS[name].timesOneCall);

/** Over the workloads that both have. */
export const meanSpeedUp =
  (workloads: readonly string[], who: string, over: string): Figure =>
  (run) => {
    const logs = workloads.map((name) => Math.log(speedUp(name, who, over)(run))).filter((log) => !Number.isNaN(log));
    return Math.exp(logs.reduce((sum, log) => sum + log, 0) / logs.length);
  };

/** Three digits or two decimals, whichever is less. */
export function digits(value: number): string {
  if (Number.isNaN(value)) return "";
  const size = Math.abs(value);
  return value.toFixed(size < 9.995 ? 2 : size < 99.95 ? 1 : 0);
}

export const withUnit = (value: number, unit: string): string => (Number.isNaN(value) ? "" : `${digits(value)}${unit}`);

export interface Target {
  readonly text: string;
  isMetBy(value: number): boolean;
}

export const atLeast = (bound: number): Target => ({ text: `≥ ${bound}`, isMetBy: (value) => value >= bound });
export const above = (bound: number): Target => ({ text: `> ${bound}`, isMetBy: (value) => value > bound });
export const atMost = (bound: number, unit = ""): Target => ({
  text: `≤ ${bound}${unit}`,
  isMetBy: (value) => value <= bound,
});

/** The cells for a target and for whether it is met. */
export function verdict({ settings }: Results, target: Target | undefined, value: number): [string, string] {
  if (!target) return ["", ""];
  return [target.text, settings.quick || Number.isNaN(value) ? "" : target.isMetBy(value) ? "yes" : "**no**"];
}

/** A Markdown table, without the columns that are empty, or nothing if it has no rows. */
export function table(heading: string, titles: readonly string[], rows: readonly (readonly string[])[]): string[] {
  if (rows.length === 0) return [];
  const columns = titles.flatMap((title, n) => {
    const cells = rows.map((row) => row[n]);
    const width = Math.max(3, title.length, ...cells.map((cell) => cell.length));
    return cells.some(Boolean) ? [[title, "-".repeat(width), ...cells].map((cell) => cell.padEnd(width))] : [];
  });
  const lines = columns[0].map((_, row) => `| ${columns.map((column) => column[row]).join(" | ")} |`);
  return [heading, lines.join("\n")];
}
