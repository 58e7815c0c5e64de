// Kernels as CUDA, HIP or OpenCL C.

import { elementCount } from "../../core/shapes.ts";
import { analyseRanges } from "../../ir/analysis/ranges.ts";
import { computationOf, definitionsOf } from "../../ir/analysis/use-def.ts";
import { containsEffect, Effect, hasEffect } from "../../ir/effects.ts";
import type { ArgumentMemory, Memory, Operand, Program, Variable } from "../../ir/nodes.ts";
import { simplifyRoutine } from "../../ir/passes/simplify.ts";
import { forEachStatement } from "../../ir/walk.ts";
import type { LaunchFacts } from "../facts.ts";
import type { GpuProgram } from "../gpu/lower-distribute.ts";
import { faultBytesOf } from "../gpu/records.ts";
import { structure } from "../gpu/structure.ts";
import { atom, compose, Level, perform } from "../gpu/syntax.ts";
import { lowerClears } from "../lower/clear.ts";
import type { GpuKernel, GpuMachine } from "./abi.ts";
import { Environment, localBytesOf } from "./environment.ts";
import { CNames } from "./names.ts";
import { printAroundOneBarrier } from "./one-barrier.ts";
import { packOf } from "./packs.ts";
import { printBody, type Style } from "./print.ts";
import { type RoutinePrinter, TranslationUnit } from "./translation-unit.ts";
import { CWriter } from "./writer.ts";

const NO_FACTS: LaunchFacts = { views: [], aliased: false };

/**
 * CUDA and HIP keep a kernel's stack for every thread that the GPU can hold, and CUDA never gives that back. This much
 * comes to 1 GiB on an H100. Larger local arrays lie in a buffer.
 */
const MOST_STACK_BYTES = 4096;

const styleFor = ({ needsRolledLoops }: GpuMachine): Style =>
  needsRolledLoops ? { loopPragma: "#pragma clang loop vectorize(disable) unroll(disable)" } : {};

const printRoutine: RoutinePrinter = (unit, routine, floatsFit) => {
  const names = new CNames();
  const parameters = new Map<Operand, string>(routine.parameters.map((one, n) => [one, names.fresh("abc"[n])]));
  const environment = new Environment(unit, NO_FACTS, names, () => false);
  const assumptions = { fitting: new Set<Operand>(), floatsFit };
  const given = (operand: Operand) => atom(parameters.get(operand)!);
  const { body, results } = simplifyRoutine(routine);
  const writer = new CWriter({ unit, environment, names, assumptions, given }, lowerClears(body), results);
  const nodes = writer.write();
  const value = writer.values.take(results[0]);
  nodes.push(perform(compose(`return ${value.text}`, Level.loose, [value])));
  return [
    ...environment.prologue().map((line) => `  ${line}`),
    ...printBody(structure(nodes, false), styleFor(unit.target)),
  ];
};

/** `restrict` lets a compiler keep a value across a barrier, so a view that threads talk through must not have it. */
function findPrivateViews({ body }: Program, { aliased }: LaunchFacts): (view: ArgumentMemory) => boolean {
  const written = new Set<Memory>();
  forEachStatement(body, (statement) => {
    if (!("place" in statement && hasEffect(statement, Effect.writes))) return;
    written.add(packOf(statement.place.memory)?.view ?? statement.place.memory);
  });
  const talks = containsEffect(body, Effect.synchronises);
  return (view) => !aliased && !(talks && written.has(view));
}

/** The results of `i32` arithmetic that are known not to be negative, and so cannot have wrapped. */
function findFitting(program: Program): Set<Operand> {
  const found = analyseRanges(program, (statement, ranges) => {
    if (statement.kind !== "compute" || !["add", "sub", "mul"].includes(statement.operation)) return undefined;
    const { result } = statement;
    return result.type === "i32" && ranges.intervalOf(result)[0] >= 0 ? result : undefined;
  });
  return new Set(found.values());
}

function findVotedBits({ body }: Program): Set<Operand> {
  const [definitions, voted] = [definitionsOf(body), new Set<Operand>()];
  forEachStatement(body, (statement) => {
    const test = statement.kind === "warpVote" ? computationOf(statement.predicate, definitions) : undefined;
    const masked = test && computationOf(test.operands[0], definitions);
    if (masked?.operation === "and") voted.add(masked.result);
  });
  return voted;
}

export function printGpuC(program: GpuProgram, facts: LaunchFacts, target: GpuMachine): GpuKernel {
  const unit = new TranslationUnit(program, target, printRoutine);
  const names = new CNames();
  const entry = names.fresh(`${program.name.slice(0, 40)}_kernel`);
  const buffersLocals = !unit.dialect.isOpenCl && localBytesOf(program.body) > MOST_STACK_BYTES;
  const takesSlices = facts.large === true || buffersLocals;
  const isPrivate = findPrivateViews(program, facts);
  const environment = new Environment(unit, { ...facts, large: takesSlices }, names, isPrivate, buffersLocals);
  const assumptions = {
    fitting: findFitting(facts.covers ? { ...program, blockDim: [1, 1, 1] } : program),
    voted: findVotedBits(program),
    floatsFit: false,
  };
  const given = (operand: Operand) => environment.argument(operand as Variable);
  const writer = new CWriter({ unit, environment, names, assumptions, given }, program.body);
  const tree = structure(writer.write(), true);

  const { dialect } = unit;
  const { blockDim, parameters } = environment;
  const { collectives, reports } = writer;
  const body =
    collectives.waits > 0
      ? printAroundOneBarrier(tree, collectives.waits, dialect.barrier)
      : printBody(tree, styleFor(target));
  const prologue = [...environment.prologue(), ...collectives.prologue()].map((line) => `  ${line}`);
  const options = dialect.options(program.math);
  const head = dialect.kernel(
    elementCount(blockDim),
    facts.covers ? undefined : blockDim,
    collectives.usesLanes ? target.lanes : undefined,
  );
  const signature = `${head} ${entry}(${parameters.map(({ text }) => `\n    ${text}`).join(",")})`;
  const title = [
    `// ${entry}, ${facts.covers ? "on a grid that covers its elements" : `in blocks of ${blockDim.join(" x ")} threads`}.`,
    ...(collectives.usesLanes ? [`// The hardware's warps must have ${target.lanes} lanes.`] : []),
    ...(options.length > 0 ? [`// Compile with ${options.join(" ")}`] : []),
  ];
  return {
    source: `${title.join("\n")}\n${[...unit.preamble(), [`${signature} {`, ...prologue, ...body, "}"].join("\n")].join("\n\n")}\n`,
    entry,
    options,
    parameters: parameters.map(({ parameter }) => parameter),
    blockDim,
    elementsPerThread: program.elementsPerThread ?? 1,
    dynamicSharedBytes: dialect.isOpenCl ? 0 : environment.sharedBytes,
    takesSlices,
    localBytes: environment.bufferedBytes,
    faultBytes: faultBytesOf(reports),
    prints: reports.some(({ kind }) => kind === "print"),
    hasBarrier: containsEffect(program.body, Effect.meetsBlock),
    reports,
  };
}
