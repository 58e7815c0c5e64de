// Runs generated programs and compares. JavaScript says what is right wherever it can run the program, and `debug`
// says it for those that need warps, barriers or shared memory.
import fc from "fast-check";
import * as ww from "warpweft";
import { indented, textOf } from "./code.ts";
import { edgy, filled } from "./data.ts";
import { javascript, Unjudged } from "./javascript.ts";
import { type Generated, Programs } from "./programs.ts";

type Outcome = { readonly buffers: unknown[][]; error?: never } | { readonly error: Error & { code?: string } };
type Subject = ww.Device | "javascript";

export interface Verdict {
  /** `discarded`: the reference has no answer, as the generator should not have written this program. */
  readonly kind: "agreed" | "faulted" | "refused" | "discarded" | "differed";
  /** What came of each launch on each device, such as `cpu: agreed`. */
  readonly launches: readonly string[];
  readonly detail?: string;
  /** Who differed and how, which a shrunk program must keep, and in which run. */
  readonly symptom?: string;
  readonly run?: number;
}

/** A miscompiled loop may never end. */
const PATIENCE_MS = 20_000;

/** Runs one program's text on any subject. One that has `rewrite` gets the text by way of that. */
function runnerOf(text: string) {
  const loaded = new Map();
  async function load({ rewrite = (source: string) => source, notes = {} }) {
    const made = {};
    const source = await rewrite(`made.run = (ww, queue, filled, edgy, run) => {\n${text}\n};`);
    new Function("made", ...Object.keys(notes), source)(made, ...Object.values(notes));
    return made.run;
  }
  return async (subject, run: number): Promise<Outcome> => {
    try {
      if (!loaded.has(subject.rewrite)) loaded.set(subject.rewrite, await load(subject));
      // Compiled code that can be stopped is not the code that users run.
      const queue = subject.createQueue(
        subject.backend === "debug" ? { signal: AbortSignal.timeout(PATIENCE_MS) } : {},
      );
      const buffers = [];
      for (const buffer of loaded.get(subject.rewrite)(subject.ww ?? ww, queue, filled, edgy, run))
        buffers.push(Array.from(await queue.read(buffer)));
      // A fault counts even if it spoils no result.
      await queue.wait?.();
      return { buffers };
    } catch (error) {
      return { error };
    }
  };
}

const isSame = (a: unknown, b: unknown): boolean => Object.is(a, b) || fc.stringify(a) === fc.stringify(b);

function difference(expected: Outcome, actual: Outcome, results: readonly string[], reference: string) {
  if (expected.error || actual.error) {
    const [wanted, got] = [expected.error, actual.error];
    if (wanted && got && wanted.code === got.code) return undefined;
    return `${(got?.code ? got : got?.stack) ?? "no fault"}\nwhere ${reference} has ${wanted ?? "no fault"}`;
  }
  for (const [n, values] of expected.buffers.entries()) {
    const at = values.findIndex((value, i) => !isSame(value, actual.buffers[n][i]));
    if (at >= 0)
      return `${results[n]}[${at}] = ${fc.stringify(actual.buffers[n][at])} where ${reference} has ${fc.stringify(values[at])}`;
  }
  return undefined;
}

/** The codes with which a kernel whose turns depend on each other may be refused. */
const DEPENDENCES = /./;

/** Whether the rules allow this error in place of JavaScript's outcome, given what JavaScript has `seen`. */
function isExcused(error, expected: Outcome, seen, text: string, device): boolean {
  if (!(error instanceof ww.WarpweftError)) return false;
  const lacksDoubles = device.features?.has("f64") === false;
  if (!(error instanceof ww.KernelError)) return text.includes("// may be refused") && DEPENDENCES.test(error.code);
  if (error.code === "data-race") return text.includes("// may collide") && seen.collides;
  // An extreme that wraps as it is stored depends on the order of the turns.
  const [, extreme, type] = /: (-?\d+) does not fit the ([iu]\d+) that other turns update/.exec(error.message) ?? [];
  if (extreme && /Math\.(max|min)/.test(error.message)) {
    const wrap = type[0] === "i" ? BigInt.asIntN : BigInt.asUintN;
    return wrap(Number(type.slice(1)), BigInt(extreme)) !== BigInt(extreme);
  }
  // JavaScript stops at its first fault, and another turn may have one of another kind.
  if (expected.error) return lacksDoubles || /BigInt|exact\*/.test(text);
  const unheld = Number(/the whole number (\S+) meets an f32/.exec(error.message)?.[1] ?? 0);
  if (lacksDoubles && Math.fround(unheld) !== unheld) return true;
  const fits = seen.least >= -(2n ** 63n) && seen.most < 2n ** 64n;
  return error.code === "integer-overflow" && (!fits || (lacksDoubles && seen.isUnsafe));
}

export async function judge(
  program: Generated,
  debug: ww.Device,
  subjects: readonly Subject[],
  runs = Array.from({ length: program.runs ?? 1 }, (_, run) => run),
): Promise<Verdict> {
  const text = `${indented(textOf(program.code))}\nreturn [${program.results}];`;
  const isPlain = program.plain && subjects.includes("javascript");
  const devices = [...(isPlain ? [debug] : []), ...subjects.filter((subject) => subject !== "javascript")];
  const outcomeOn = runnerOf(text);
  const launches: string[] = [];
  const kinds = new Set<Verdict["kind"]>();
  for (const run of runs) {
    const seen = javascript.watch();
    const expected = await outcomeOn(isPlain ? javascript : debug, run);
    const fault = expected.error;
    if (fault instanceof Unjudged) {
      launches.push("JavaScript: no answer");
      continue;
    }
    if (fault && fault.code !== "index-out-of-bounds" && !(isPlain && fault instanceof RangeError))
      return { kind: "discarded", launches, detail: `${fault.code ?? fault.name}\n${fault.stack}`, run };
    for (const device of devices) {
      // Only `debug` must report a collision.
      if (device !== debug && seen.collides && text.includes("// may collide")) continue;
      const actual = await outcomeOn(device, run);
      const { error } = actual;
      const found = difference(expected, actual, program.results, isPlain ? "JavaScript" : "debug");
      if (found && !(isPlain && isExcused(error, expected, seen, text, device))) {
        const symptom = `${device.backend}: ${error ? (error.code ?? error.name) : fault ? "no fault" : "wrong value"}`;
        return { kind: "differed", launches, detail: `${device.backend} has ${found}`, symptom, run };
      }
      const kind = !error ? "agreed" : error instanceof ww.KernelError ? "faulted" : "refused";
      kinds.add(kind);
      launches.push(`${device.backend}: ${kind}${error ? ` with ${error.code}` : ""}`);
    }
    if (devices.length === 0) kinds.add(fault ? "faulted" : "agreed");
  }
  const kind = (["refused", "agreed", "faulted"] as const).find((one) => kinds.has(one));
  return { kind: kind ?? "discarded", launches };
}

/** The program as a module to save in the repository's root, and to run with tsx and `WARPWEFT_DEVICE`. */
export const snippetOf = ({ code, results }: Generated, run = 0): string =>
  [
    'import * as ww from "warpweft";',
    'import { edgy, filled } from "./test/fuzz/data.ts";',
    "const queue = (await ww.openDevice()).createQueue();",
    `const run = ${run};`,
    indented(textOf(code)),
    `for (const buffer of [${results.join(", ")}]) console.log(await queue.format(buffer));`,
  ].join("\n");

export interface Summary {
  /** Kernels. One that has agreed may have faulted in another of its runs. */
  readonly counts: Record<Verdict["kind"], number>;
  /** Launches, by device, outcome and code. */
  readonly launches: Record<string, number>;
  /** What differed, each with its shrunk program, and why programs were discarded. */
  readonly failures: string[];
  readonly discards: string[];
}

/** Program `n` comes from the seed `seed + n` alone, so any one can be run again by itself. */
export async function fuzz(
  seed: number,
  count: number,
  subjects,
  onVerdict: (verdict: Verdict, report: string) => void = () => {},
  programs = new Programs(undefined, subjects),
): Promise<Summary> {
  const debug = await ww.openDevice("debug");
  const counts = { agreed: 0, faulted: 0, refused: 0, discarded: 0, differed: 0 };
  const summary: Summary = { counts, launches: {}, failures: [], discards: [] };
  for (let n = seed; n < seed + count; n++) {
    let kept: [Verdict, Generated];
    const property = fc.asyncProperty(programs, async (program) => {
      const verdict = await judge(program, debug, subjects, kept && [kept[0].run]);
      if (kept && verdict.symptom !== kept[0].symptom) return true;
      kept = [verdict, program];
      return verdict.kind !== "differed";
    });
    const { errorInstance } = await fc.check(property, { seed: n, numRuns: 1 });
    if (!kept) throw errorInstance;
    const [verdict, program] = kept;
    const report = verdict.detail ? `seed ${n}: ${verdict.detail}\n\n${snippetOf(program, verdict.run)}\n` : "";
    counts[verdict.kind]++;
    for (const launch of verdict.launches) summary.launches[launch] = (summary.launches[launch] ?? 0) + 1;
    if (verdict.kind === "differed") summary.failures.push(report);
    if (verdict.kind === "discarded" && report) summary.discards.push(report);
    onVerdict(verdict, report);
  }
  await debug.close();
  return summary;
}
