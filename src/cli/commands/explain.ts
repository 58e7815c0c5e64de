import { isAbsolute, relative } from "node:path";
import type { Target } from "../../compiler/compile.ts";
import { type Explanation, explainVectorisation, type Finding, frequenciesIn } from "../../compiler/explain.ts";
import { positionOf, type Site, writtenText } from "../../core/source.ts";
import { DeviceError, WarpweftError } from "../../index.ts";
import { sitesOfWideArithmetic } from "../../ir/numbers/wide-arithmetic.ts";
import type { Cost, Obstacle } from "../../ir/passes/share-out.ts";
import { badCommand, type Call, type Command, JSON_FLAG, STATUS } from "../command.ts";
import { type ExportedKernel, kernelsIn } from "../kernel-file.ts";
import { FILE_DETAILS, KERNEL_FLAGS, launchOf, threadsIn } from "../kernel-flags.ts";
import { columns, indented, print, printJson, showProgress } from "../terminal.ts";

type Remark = Finding | Cost | { readonly kind: "wide-number"; readonly site: Site };

const ADVICE: Record<Remark["kind"], string> = {
  atomic: `Other turns may update the same element. A processor collects such updates in registers, or in a table for each
thread, unless the kernel also reads the view or the view is far larger than the count of updates. A GPU pays for an
atomic each time: there, let each turn gather the terms of an element of its own, or call reduce or histogram.`,
  "carried-value": `A value passes from one turn to the next, so one thread runs the whole kernel.
Declare the variable or the array inside the loop. For a total or a running count, call reduce, scan or filter.`,
  "early-exit": `This ends the turns that come after it, so one thread runs the whole kernel.
Use continue, or narrow the range.`,
  "dependent-turns": `Another turn or another loop uses what this writes, so one thread runs the whole kernel.
Write to a second view, or split the kernel in two launches. For a running sum, call scan.`,
  "ordered-update": `The order of these updates shows, so one thread runs the whole kernel. Their value is used or tested, they
are of several kinds, or an integer drops a fraction or is clamped both ways. If any order will do, use acc.atomicAdd.`,
  "unshared-loop": `The kernel has no acc.elements loop, so one thread runs it.
Write the outer loop as for (const i of acc.elements(n)).`,
  "wide-number": `This is computed in f64, as 32 bits might not give JavaScript's value.
For a fraction, set the option float: "f32". For a whole number that fits 32 bits or is meant to wrap,
write | 0 after a sum, and Math.imul for a product.`,
  gather: `The lanes of a vector load from places that are not adjacent, one at a time, whichever loop they take.
If the index comes from data, sort the data or keep the table small. Else give the views their axes in one order.`,
  scatter: `The lanes of a vector store to places that are not adjacent, which costs more than a gather.
Loop over the output, and give each field that is written a view of its own.`,
  "bounds-check": `The index may be outside the view, so it is compared as the kernel runs. That is cheap, except in a
short inner loop. There, the option checks: false drops the test, once the kernel has run on the debug device.`,
  "lane-by-lane": `Each lane does this in turn, as vectors have no such instruction.
An atomic also takes a lock if its result is used, or if the kernel reads the same view.`,
};

const OBSTACLES = new Set<string>([
  "carried-value",
  "early-exit",
  "dependent-turns",
  "ordered-update",
  "unshared-loop",
] satisfies Obstacle[]);

/** Rough cycles each time that one runs. An obstacle costs the whole kernel its threads, and so comes first. */
const CYCLES: Partial<Record<Remark["kind"], number>> = {
  ...{ "lane-by-lane": 10, atomic: 4, scatter: 3, gather: 1.5 },
  ...{ "wide-number": 0.5, "bounds-check": 0.25 },
};

interface Row {
  readonly kind: Remark["kind"];
  readonly file: string | null;
  readonly line: number | null;
  readonly expression: string;
}

type Report = { readonly kernel: string } & (
  | (Omit<Explanation, "findings"> & { readonly findings: readonly Row[] })
  | { readonly error: { readonly code: string; readonly message: string } }
);

interface Processor {
  readonly device: string;
  readonly instructions: string;
  readonly target: Target;
}

/** The processor's device that a launch here would get. Like `openDevice`, it takes `wasm` where `cpu` cannot work. */
async function processorFor(flag: string | undefined): Promise<Processor> {
  const variable = process.env.WARPWEFT_DEVICE?.match(/^(cpu|wasm)(:0)?$/)?.[1];
  const named = flag ?? variable;
  if (named === "wasm") {
    const target = (await import("../../drivers/wasm/index.ts")).localWasmTarget();
    return { device: named, instructions: target.machine.isRelaxed ? "relaxed SIMD" : "SIMD", target };
  }
  if (named !== undefined && named !== "cpu") throw badCommand(`--device is "${named}". explain knows cpu and wasm.`);
  try {
    const target = await (await import("../../drivers/cpu/index.ts")).localCTarget();
    return { device: "cpu", instructions: target.machine.instructions, target };
  } catch (error) {
    if (named || !(error instanceof DeviceError)) throw error;
    return processorFor("wasm");
  }
}

function rowOf({ kind, site }: Remark): Row {
  const { file = null, line = null } = positionOf(site) ?? {};
  return { kind, file: file && isAbsolute(file) ? relative(".", file) : file, line, expression: writtenText(site) };
}

/** A kernel that does not compile leaves the others to be explained. */
async function reportOn(
  exported: ExportedKernel,
  threads: number[] | undefined,
  values: Call["values"],
  { target, ...described }: Processor,
): Promise<Report> {
  try {
    const { program, facts, costs } = launchOf(exported, "c", threads, values);
    const { findings, ...layout } = explainVectorisation(program, facts, target);
    const isNew = ({ kind, site }: Finding): boolean =>
      kind !== "lane-by-lane" || !costs.some((cost) => cost.site === site);
    // The last operation of a line has the others inside it.
    const wideLines = new Map<string, Remark>();
    for (const site of sitesOfWideArithmetic(program)) {
      const { file, line } = positionOf(site) ?? {};
      wideLines.set(`${file}:${line}`, { kind: "wide-number", site });
    }
    const frequencyOf = frequenciesIn(program);
    const costOf = ({ kind, site }: Remark): number =>
      (CYCLES[kind] ?? Number.MAX_SAFE_INTEGER) * (frequencyOf(site) || 1);
    const remarks = [...costs, ...findings.filter(isNew), ...wideLines.values()];
    const rows = remarks.sort((a, b) => costOf(b) - costOf(a) || a.site.start - b.site.start).map(rowOf);
    const distinct = new Map(rows.map((row) => [JSON.stringify(row), row]));
    return { kernel: exported.name, ...described, ...layout, findings: [...distinct.values()] };
  } catch (error) {
    if (!(error instanceof WarpweftError)) throw error;
    return { kernel: exported.name, error: { code: error.code, message: error.message } };
  }
}

function textFor(report: Report): string {
  if ("error" in report) return `${report.kernel}: not compiled\n${indented(report.error.message, 2)}`;
  const { kernel, width, isTuned, lanes, findings } = report;
  const vectors = `vectors of ${width} ${lanes === "threads" ? "threads" : "turns of an inner loop"}`;
  const heading = `${kernel}: ${width === 1 ? "one thread at a time" : vectors}`;
  const proviso = isTuned
    ? `\n  If it runs long, ${width === 1 ? "vectors are" : "a thread at a time is"} timed too, and the faster kept.`
    : "";
  if (findings.length === 0) return `${heading}, with no gather, scatter or bounds check${proviso}`;
  const rows = findings.map(({ file, line, kind, expression }) => [file ? `${file}:${line}` : "?", kind, expression]);
  if (findings.some(({ kind }) => OBSTACLES.has(kind))) return `${kernel}: in order, on one thread\n${columns(rows)}`;
  return `${heading}${width === 1 ? ", as vectors would not pay with these" : ""}\n${columns(rows)}${proviso}`;
}

export const explain: Command = {
  operand: "FILE",
  summary: "Show where a file's kernels gather, scatter or keep a bounds check.",
  details: `It describes the code that this machine's processor would run, on dense views that do not overlap.\n${FILE_DETAILS}`,
  flags: {
    device: { value: "NAME", help: "cpu or wasm. By default, the one that a launch would get." },
    ...KERNEL_FLAGS,
    ...JSON_FLAG,
  },
  async run({ operand, json, values }) {
    const threads = threadsIn(values);
    const kernels = await kernelsIn(operand, values.kernel, "c");
    const processor = await processorFor(values.device);
    const reports: Report[] = [];
    for (const [n, exported] of kernels.entries()) {
      showProgress(`[${n + 1}/${kernels.length}] ${exported.name}`);
      reports.push(await reportOn(exported, threads, values, processor));
    }
    const kinds = new Set<string>(
      reports.flatMap((one) => ("error" in one ? [] : one.findings.map(({ kind }) => kind))),
    );
    const advice = Object.entries(ADVICE).filter(([kind]) => kinds.has(kind));
    const sizes = values.views === undefined ? "under 16 MiB (give others with --views)" : `of ${values.views}`;
    const views = kernels[0].launch ? "the views of its calls" : `dense views ${sizes}`;
    const heading = `On ${processor.device} (${processor.instructions}), for ${views}:`;
    if (json) printJson(reports);
    else
      print(
        [heading, ...reports.map(textFor), ...advice.map(([kind, text]) => `${kind}\n${indented(text, 2)}`)].join(
          "\n\n",
        ),
      );
    return reports.some((report) => "error" in report) ? STATUS.failed : STATUS.success;
  },
};
