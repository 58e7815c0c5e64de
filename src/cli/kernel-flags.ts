// The flags that say which kernel to compile, and for what launch.
import { type LaunchFacts, viewFacts } from "../codegen/facts.ts";
import { asProcessorsRun, usualFacts } from "../compiler/inspect.ts";
import { sizeOf } from "../core/element-types.ts";
import type { EmitOptions, EmitTarget, ScalarType } from "../index.ts";
import type { Program } from "../ir/nodes.ts";
import type { Cost } from "../ir/passes/share-out.ts";
import { constantTypesOf } from "../language/parameters.ts";
import { specialise } from "../runtime/emit.ts";
import { overlaps } from "../runtime/overlap.ts";
import { isView } from "../runtime/view.ts";
import { badCommand, type Call } from "./command.ts";
import type { ExportedKernel } from "./kernel-file.ts";

export const KERNEL_FLAGS = {
  kernel: { value: "NAME", help: "Take only this export: a kernel, or a function of a queue that calls algorithms." },
  threads: { value: "SHAPE", help: "The block's shape, such as 64 or 4,32. By default, as for { elements }." },
  constants: { value: "LIST", help: "The values of the constant parameters in order, such as 16,true." },
  views: {
    value: "LIST",
    help: "The shapes of the views in order, such as 4096x4096,4096. By default they are small.",
  },
};

export const FILE_DETAILS = `FILE is imported, so its top-level code runs. It may be TypeScript if tsx is installed in its
project, or if the runtime imports TypeScript itself.`;

export const itemsOf = (list: string): string[] => list.split(",").map((item) => item.trim());

export function threadsIn({ threads }: Call["values"]): number[] | undefined {
  if (threads === undefined) return undefined;
  if (/^\d+(,\d+){0,2}$/.test(threads)) return itemsOf(threads).map(Number);
  throw badCommand(`--threads is "${threads}". Give 1 to 3 whole numbers, slowest dimension first, as in 4,32.`);
}

function constantFrom(text: string, type: ScalarType): number | bigint | boolean {
  if (type === "bool") {
    if (text === "true" || text === "false") return text === "true";
  } else if (type === "i64" || type === "u64") {
    if (/^-?\d+n?$/.test(text)) return BigInt(text.replace("n", ""));
  } else if (text === "NaN" || (text !== "" && !Number.isNaN(Number(text)))) return Number(text);
  throw badCommand(`"${text}" in --constants is no value of the type ${type}.`);
}

/** A kernel without constant parameters ignores the list, which may be meant for another kernel of its file. */
function constantsFor({ name, kernel }: ExportedKernel, { constants }: Call["values"]): EmitOptions["constants"] {
  const types = constantTypesOf(kernel.signature);
  const texts = constants === undefined ? [] : itemsOf(constants);
  if (types.length > 0 && texts.length !== types.length) {
    throw badCommand(`${name} needs a value for each constant parameter: --constants <${types.join(">,<")}>.`);
  }
  return types.map((type, n) => constantFrom(texts[n], type));
}

function shapesFor({ name }: ExportedKernel, program: Program, { views }: Call["values"]): number[][] | undefined {
  if (views === undefined) return undefined;
  const texts = itemsOf(views);
  const shapes = texts.map((text) => (text === "" ? [] : text.split("x").map(Number)));
  const ranks = program.views.map(({ extents }) => extents.length);
  const isExtent = (extent: number): boolean => Number.isInteger(extent) && extent > 0;
  if (String(shapes.map(({ length }) => length)) === String(ranks) && shapes.flat().every(isExtent)) return shapes;
  const example = ranks.map((rank) => Array(rank).fill(1000).join("x")).join(",");
  throw badCommand(`--views is "${views}". ${name} needs a shape for each of its views, as in --views ${example}.`);
}

/** The program and the facts of the launch that the flags describe or, for an algorithm's kernel, that its call makes. */
export function launchOf(
  exported: ExportedKernel,
  target: EmitTarget,
  threads: number[] | undefined,
  values: Call["values"],
): { program: Program; facts: LaunchFacts; costs: readonly Cost[] } {
  const { kernel, launch, name } = exported;
  if (!launch) {
    const { costs, ...asked } = specialise(kernel, target, { threads, constants: constantsFor(exported, values) });
    const { program, sweep } = target === "c" ? asProcessorsRun(asked.program, asked.sweep) : asked;
    return { program, costs, facts: usualFacts(program, sweep, shapesFor(exported, program, values)) };
  }
  if (threads || values.views)
    throw badCommand(`${name} gets its block and its views from its call. Drop --threads and --views.`);
  const { program, sweep, costs } = specialise(kernel, target, { threads: launch.grid.threads });
  const given = launch.args.filter(isView);
  const usual = usualFacts(
    program,
    sweep,
    given.map(({ shape }) => shape),
  );
  const views = given.map(({ type, shape, pitches }, n) => ({
    ...usual.views[n],
    ...viewFacts(sizeOf(type), shape, pitches),
  }));
  const aliased = given.some((a, n) => program.views[n].writable && given.some((b, m) => m !== n && overlaps(a, b)));
  return { program, costs, facts: { ...usual, views, aliased } };
}
