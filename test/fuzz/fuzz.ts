// Runs generated programs on `debug` and compares: with other devices, and with JavaScript where it must agree.
import fc from "fast-check";
import * as ww from "warpweft";
import { indented, textOf } from "./code.ts";
import { filled } from "./data.ts";
import { javascript, OutOfBounds } from "./javascript.ts";
import { type Generated, Programs } from "./programs.ts";

type Outcome = { readonly buffers: unknown[][] } | { readonly error: Error & { code?: string } };

export interface Verdict {
  /** `discarded`: `debug` refuses the program, which the generator should not have written. */
  readonly kind: "agreed" | "faulted" | "discarded" | "differed";
  readonly detail?: string;
}

async function outcomeOn(
  { ww, queue, rewrite = (text: string) => text },
  { code, results }: Generated,
): Promise<Outcome> {
  try {
    const made = {};
    new Function(
      "made",
      await rewrite(`made.run = (ww, queue, filled) => {\n${indented(textOf(code))}\nreturn [${results}];\n};`),
    )(made);
    const buffers = [];
    for (const buffer of made.run(ww, queue, filled)) buffers.push(Array.from(await queue.read(buffer)));
    return { buffers };
  } catch (error) {
    return { error };
  }
}

const isSame = (a: unknown, b: unknown): boolean => Object.is(a, b) || fc.stringify(a) === fc.stringify(b);

function difference(expected: Outcome, actual: Outcome, results: readonly string[]): string | undefined {
  if ("error" in expected || "error" in actual) {
    const [wanted, got] = [expected.error, actual.error];
    return wanted && got && wanted.code === got.code
      ? undefined
      : `${got ?? "no fault"}\nwhere debug has ${wanted ?? "no fault"}`;
  }
  for (const [n, values] of expected.buffers.entries()) {
    const at = values.findIndex((value, i) => !isSame(value, actual.buffers[n][i]));
    if (at >= 0)
      return `${results[n]}[${at}] = ${fc.stringify(actual.buffers[n][at])} where debug has ${fc.stringify(values[at])}`;
  }
  return undefined;
}

/** `subject` is a device, or `"javascript"`. One that has `rewrite` gets the program's text by way of that. */
export async function judge(
  program: Generated,
  debug: ww.Device,
  subjects: readonly (ww.Device | "javascript")[],
): Promise<Verdict> {
  const expected = await outcomeOn({ ww, queue: debug.createQueue() }, program);
  const fault = expected.error;
  if (fault && fault.code !== new OutOfBounds().code)
    return { kind: "discarded", detail: `${fault.code ?? fault.name}\n${fault.stack}` };
  for (const subject of subjects) {
    const isPlain = subject === "javascript";
    if (isPlain && !program.plain) continue;
    const actual = await outcomeOn(
      isPlain ? javascript : { ww, queue: subject.createQueue(), rewrite: subject.rewrite },
      program,
    );
    const found = difference(expected, actual, program.results);
    if (found) return { kind: "differed", detail: `${isPlain ? "JavaScript" : subject.backend} has ${found}` };
  }
  return { kind: fault ? "faulted" : "agreed" };
}

/** The program as a module to save in the repository's root, and to run with tsx and `WARPWEFT_DEVICE`. */
export const snippetOf = ({ code, results }: Generated): string =>
  [
    'import * as ww from "warpweft";',
    'import { filled } from "./test/fuzz/data.ts";',
    "const queue = (await ww.openDevice()).createQueue();",
    indented(textOf(code)),
    `for (const buffer of [${results.join(", ")}]) console.log(await queue.format(buffer));`,
  ].join("\n");

export interface Summary {
  readonly counts: Record<Verdict["kind"], number>;
  /** What differed, each with its shrunk program, and why programs were discarded. */
  readonly failures: string[];
  readonly discards: string[];
}

/** Program `n` comes from the seed `seed + n` alone, so any one can be run again by itself. */
export async function fuzz(
  seed: number,
  count: number,
  subjects,
  onVerdict = (_: Verdict, _report: string) => {},
  programs = new Programs(undefined, subjects),
): Promise<Summary> {
  const debug = await ww.openDevice("debug");
  const summary: Summary = { counts: { agreed: 0, faulted: 0, discarded: 0, differed: 0 }, failures: [], discards: [] };
  for (let n = seed; n < seed + count; n++) {
    let kept: [Verdict, Generated];
    const property = fc.asyncProperty(programs, async (program) => {
      const verdict = await judge(program, debug, subjects);
      if (!kept || verdict.kind === "differed") kept = [verdict, program];
      return verdict.kind !== "differed";
    });
    const { errorInstance } = await fc.check(property, { seed: n, numRuns: 1 });
    if (!kept) throw errorInstance;
    const [verdict, program] = kept;
    const report = verdict.detail ? `seed ${n}: ${verdict.detail}\n\n${snippetOf(program)}\n` : "";
    summary.counts[verdict.kind]++;
    if (verdict.kind === "differed") summary.failures.push(report);
    if (verdict.kind === "discarded") summary.discards.push(report);
    onVerdict(verdict, report);
  }
  await debug.close();
  return summary;
}
