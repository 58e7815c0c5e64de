// What each of the compiler's heuristics gains. docs/performance.md has the method.
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { parseArgs } from "node:util";
import type { Queue } from "warpweft";
import { fail, median, milliseconds } from "../../examples/support.ts";
import { WASM_PIPELINE } from "../../src/compiler/pipelines.ts";
import { checkResults } from "../check.ts";
import { ROWS } from "../everyday/rows/index.ts";
import { onDevice, problemOf } from "../everyday/runners.ts";
import { inOutput } from "../paths.ts";
import { PROGRAMS } from "../programs/programs.ts";
import type { Runner } from "../workload.ts";
import { WORKLOADS } from "../workloads/index.ts";
import { KERNELS } from "./kernels.ts";
import { CONTROL, openSwitched, type Switch, type SwitchedDevice, USUAL } from "./switched-device.ts";

const USAGE = `npm run bench-heuristics -- [option...] [name...]

  name...          Only the kernels and workloads whose names contain one of these
  --on A,B         Of avx512, avx2, neon and wasm (avx2,wasm)
  --switches A,B   Only these heuristics
  --rounds N       The timed turns of each version (15)
  --prepare        Builds every version and checks its results, and times nothing
  --replay         Measures nothing, and reports the results so far. Each run adds to those.`;

const NEVER = 2 ** 30;
/** These clean up after other passes or keep sums accurate, and choose nothing. */
const NO_CHOICES = /^(simplify|dead-code)|^(find|block)-sums$/;

const PASS_SWITCHES = WASM_PIPELINE.filter(({ name, isRequired }) => !isRequired && !NO_CHOICES.test(name)).map(
  ({ name }): [string, Switch] => [name, ({ skip }) => ({ skip: [...skip, name] })],
);

const SCHEDULE_SWITCHES: Readonly<Record<string, Switch>> = {
  vectors: () => ({ vectors: "always" }),
  registers: () => ({ registers: 1, accumulators: 1 }),
  accumulators: ({ registers }) => ({ accumulators: registers }),
  mostSpeculated: () => ({ mostSpeculated: 0 }),
  mostUnrolledLoads: () => ({ mostUnrolledLoads: NEVER }),
  mostDoubledStatements: () => ({ mostDoubledStatements: 0 }),
  jammedTurns: () => ({ jammedTurns: 1 }),
  mostJammedRegisters: () => ({ mostJammedRegisters: NEVER }),
  mostUnrolledAtEdges: ({ mostUnrolledStatements }) => ({ mostUnrolledAtEdges: mostUnrolledStatements }),
  scalarTurns: () => ({ mostScalarStatements: 0 }),
  overlapTurns: () => ({ overlapTurns: false }),
  prefetchRows: () => ({ prefetchRows: 0 }),
  alignStores: () => ({ alignStores: false }),
  streamStores: () => ({ streamStores: false }),
  leastPrefetchedStatements: () => ({ leastPrefetchedStatements: NEVER }),
  leastStatementsPerPrefetch: () => ({ leastStatementsPerPrefetch: NEVER }),
  combiningRegisters: () => ({ combiningRegisters: 2 }),
  iteratingRegisters: () => ({ iteratingRegisters: 2 }),
  mostPairedStatements: () => ({ mostPairedStatements: 0 }),
  stageRows: () => ({ stageRows: false }),
  transposeRows: () => ({ transposeRows: false }),
  mostJoinedReductions: () => ({ mostJoinedReductions: 1 }),
  mostUntestedStatements: () => ({ mostUntestedStatements: 0 }),
  mostGuardedOperations: () => ({ mostGuardedOperations: 0 }),
  transposeShared: () => ({ transposeShared: false }),
  skipIdleWarps: () => ({ skipIdleWarps: false }),
  mostUnrolledLaneInstructions: () => ({ mostUnrolledLaneInstructions: 0 }),
  mostHeldConstants: () => ({ mostHeldConstants: 0 }),
};

interface Subject {
  start(queue: Queue): Runner;
  readonly tolerance: number;
  readonly outliers?: number;
  /** A run may start from the last one's result, so versions cannot be compared on the same buffers. */
  readonly updates?: boolean;
}

const SUBJECTS: readonly (readonly [string, Subject])[] = [
  ...Object.entries(WORKLOADS).flatMap(([name, workload]): [string, Subject][] => {
    const start = (queue: Queue): Runner => workload.warpweft(queue, workload.input(workload.sizes.usual));
    return workload.timesOneCall ? [] : [[name, { ...workload, start }]];
  }),
  ...Object.entries(KERNELS).map(([name, start]) => [name, { start, tolerance: 1e-4 }] as const),
  ...Object.entries(ROWS).map(([name, { row }]): [string, Subject] => [
    name,
    { start: ({ device }) => onDevice(problemOf(row, row.sizes), device), tolerance: 1e-4, updates: true },
  ]),
  ...Object.entries(PROGRAMS).map(([name, make]): [string, Subject] => {
    const problem = make(false);
    return [name, { ...problem, start: problem.on }];
  }),
];

/** By the machine, the subject and the switch: the time with the heuristic off, over the time with it on. */
type Gains = Record<string, Record<string, Record<string, number>>>;

const RESULTS = inOutput("heuristics.json");
/** V8 optimises WebAssembly in the background, once it has run for a while. */
const WARM_UP_ROUNDS = 3;

async function measure(switched: SwitchedDevice, runner: Runner, rounds: number): Promise<Record<string, number>> {
  const names = [...switched.changed];
  function time(name: string): Promise<number> {
    switched.chosen = name;
    return milliseconds(runner.run);
  }
  for (let round = 0; round < WARM_UP_ROUNDS; round++) {
    for (const name of [USUAL, ...names]) await time(name);
    await sleep(30);
  }
  const ratios = names.map((): number[] => []);
  for (let round = 0; round < rounds; round++) {
    for (const [n, name] of names.entries()) {
      // Side by side, so that both meet the same machine, and first by turns.
      const pair =
        round % 2 === 0 ? [await time(name), await time(USUAL)] : [await time(USUAL), await time(name)].reverse();
      ratios[n].push(pair[0] / pair[1]);
    }
  }
  return Object.fromEntries(names.map((name, n) => [name, median(ratios[n])]));
}

function check(switched: SwitchedDevice, runner: Runner, subject: Subject): Promise<void> {
  const peers = [...switched.changed, USUAL].map((name) => ({
    name,
    async result() {
      switched.chosen = name;
      await runner.run();
      return runner.result();
    },
  }));
  return checkResults({ ...subject, peers });
}

/** For each heuristic, its best and its worst kernel on each machine. */
function report(gains: Gains, names: readonly string[]): string {
  const machines = Object.keys(gains);
  function cell(name: string, machine: string): string {
    const all = Object.entries(gains[machine]).filter(([, row]) => name in row);
    const texts = all
      .sort(([, a], [, b]) => b[name] - a[name])
      .map(([subject, row]) => `${row[name].toFixed(2)} ${subject}`);
    return [...new Set([texts[0], texts.at(-1)])].join("; ");
  }
  const rows = [CONTROL, ...names].map((name) => [name, ...machines.map((machine) => cell(name, machine))]);
  const heading = ["Heuristic", ...machines];
  return [heading, heading.map(() => "---"), ...rows].map((row) => `| ${row.join(" | ")} |`).join("\n");
}

const [flag, text] = [{ type: "boolean" }, { type: "string" }] as const;
const options = { on: text, switches: text, rounds: text, prepare: flag, replay: flag, help: flag };
const { values, positionals } = parseArgs({ options, allowPositionals: true });
const all = new Map([...PASS_SWITCHES, ...Object.entries(SCHEDULE_SWITCHES)]);
if (values.help) {
  console.log(
    `${USAGE}\n\nHeuristics: ${[...all.keys()].join(", ")}\nNames: ${SUBJECTS.map(([name]) => name).join(", ")}`,
  );
  process.exit(0);
}
const switches = new Map(
  values.switches?.split(",").map((name) => [name, all.get(name) ?? fail(`no heuristic is called "${name}".`)]) ?? all,
);
const subjects = SUBJECTS.filter(
  ([name]) => positionals.length === 0 || positionals.some((part) => name.includes(part)),
);
const rounds = Number(values.rounds ?? 15);
if (subjects.length === 0 || !(rounds >= 1)) fail(`there is nothing to measure.\n\n${USAGE}`);

mkdirSync(inOutput(), { recursive: true });
const gains: Gains = existsSync(RESULTS) ? JSON.parse(readFileSync(RESULTS, "utf8")) : {};
for (const machine of values.replay ? [] : (values.on ?? "avx2,wasm").split(",")) {
  if (machine !== "wasm") process.env.WARPWEFT_SIMD = machine;
  for (const [name, subject] of subjects) {
    const switched = await openSwitched(machine === "wasm" ? "wasm" : "cpu", switches);
    const runner = subject.start(switched.device.createQueue());
    await runner.run();
    if (values.prepare && !subject.updates) await check(switched, runner, subject);
    if (!values.prepare) {
      const measured = await measure(switched, runner, rounds);
      gains[machine] = { ...gains[machine], [name]: { ...gains[machine]?.[name], ...measured } };
      writeFileSync(RESULTS, JSON.stringify(gains));
    }
    console.error(`${name} on ${machine}: ${switched.changed.size - 1} switches change its code.`);
    await switched.device.close();
  }
}
if (!values.prepare) console.log(report(gains, [...switches.keys()]));
