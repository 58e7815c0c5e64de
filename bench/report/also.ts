// The means over all workloads, and the figures that are no workload's speed.
import { onOneThread } from "../peers/index.ts";
import { SCALING_WORKLOAD, WORKLOADS } from "../workloads/index.ts";
import {
  across,
  atLeast,
  atMost,
  type Figure,
  meanSpeedUp,
  type Results,
  speedUp,
  type Target,
  table,
  throughputWorkloads,
  time,
  verdict,
  withUnit,
} from "./results.ts";

interface Row {
  readonly title: string;
  readonly unit: string;
  readonly target: Target | undefined;
  /** Nothing where the row does not apply to the device. */
  on(device: string): Figure | false;
}

const probed = (title: string, figure: string, most: number, unit: string, only?: string): Row => ({
  title,
  unit,
  target: atMost(most, unit),
  on: (device) => (only ?? device) === device && ((run) => run.figures[device]?.[figure] ?? Number.NaN),
});

const PROBED: readonly Row[] = [
  ...["transform", "scan", "reduceInto"].map((name) =>
    probed(`Small \`${name}\`, in small launches`, `${name}Launches`, 2, ""),
  ),
  probed("CPU use when idle, of one core", "idlePercent", 0.5, "%"),
  probed("First result over bare `node`, warm cache", "warmStart", 100, " ms"),
  probed("The same with a cold cache, on `cpu`", "coldStart", 600, " ms", "cpu"),
  probed("The same with a cold cache, on `wasm`", "coldStart", 100, " ms", "wasm"),
  probed("Peak memory beyond the buffers", "overhead", 100, " MB"),
  probed("Its growth over 10^6 launches", "launchGrowth", 8, " MB"),
  probed("Its growth over 10^5 allocations", "allocationGrowth", 8, " MB"),
  probed("Scratch of `reduce`, of its input", "reduceScratchPercent", 1, "%"),
  probed("Scratch of `scan`, of its input", "scanScratchPercent", 1, "%"),
  probed("Scratch of `sort`, in copies of its keys", "sortCopies", 1.05, ""),
  ...["transform", "reduce", "scan"].map((name) =>
    probed(`Time of \`${name}\` at ten times the size`, `${name}Tenfold`, 12, "x"),
  ),
];

const CALLS: readonly Row[] = Object.entries(WORKLOADS)
  .filter(([, { timesOneCall }]) => timesOneCall)
  .map(([name, { title, sizes, target }]) => ({
    title: title(sizes.usual),
    unit: " µs",
    target: target && "microseconds" in target ? atMost(target.microseconds, " µs") : undefined,
    on: (device) => (run) => 1000 * time(name, device)(run),
  }));

function comparisons(results: Results): Row[] {
  const { devices, threads } = results.settings;
  const names = throughputWorkloads(results);
  const ratio = (title: string, target: Target | undefined, of: string, figure: Figure): Row => ({
    title,
    unit: "",
    target,
    on: (device) => device === of && figure,
  });
  const [first] = devices;
  const checked = meanSpeedUp(names, "unchecked", first);
  return [
    ratio("Speed against OpenMP C, geometric mean", undefined, "cpu", meanSpeedUp(names, "cpu", "c")),
    ratio("Speed against ISPC, geometric mean", atLeast(1), "cpu", meanSpeedUp(names, "cpu", "ispc")),
    ratio("Speed against `cpu`, geometric mean", atLeast(0.4), "wasm", meanSpeedUp(names, "wasm", "cpu")),
    {
      ...ratio("Cost of bounds checks, geometric mean", atMost(10, "%"), first, (run) => 100 * (checked(run) - 1)),
      unit: "%",
    },
    ...devices.map((device) =>
      ratio(
        `${threads} threads against one, Mandelbrot, on \`${device}\``,
        threads === 2 ? atLeast(device === "wasm" ? 1.7 : 1.8) : undefined,
        device,
        speedUp(SCALING_WORKLOAD, device, onOneThread(device)),
      ),
    ),
  ];
}

export function alsoTable(results: Results): string[] {
  const { devices } = results.settings;
  const rows = [...comparisons(results), ...CALLS, ...PROBED].flatMap(({ title, unit, target, on }) => {
    const values = devices.map(on).map((figure) => (figure ? across(results, figure) : Number.NaN));
    const measured = values.filter((value) => !Number.isNaN(value));
    if (measured.length === 0) return [];
    const worst = measured.find((value) => !target?.isMetBy(value)) ?? measured[0];
    return [[title, ...values.map((value) => withUnit(value, unit)), ...verdict(results, target, worst)]];
  });
  return table(
    "### Means, costs and memory",
    ["Figure", ...devices.map((name) => `\`${name}\``), "Target", "Met"],
    rows,
  );
}
