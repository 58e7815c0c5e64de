// What `explain` finds: where a kernel's code for a processor is slow, and how often each place may run.
import type { LaunchFacts } from "../codegen/facts.ts";
import { type Instruction, usualListsOf, type VectorProgram } from "../codegen/vector-ir/instructions.ts";
import type { Site } from "../core/source.ts";
import { countTurns } from "../ir/analysis/loops.ts";
import { numbering } from "../ir/maps.ts";
import type { Program, Statement } from "../ir/nodes.ts";
import { bodiesOf, someStatement } from "../ir/walk.ts";
import { compile, type Target } from "./compile.ts";
import { PLAN_NESTS, SELECT_WIDTH, VECTORISE } from "./pipelines.ts";

/** A place where the vectoriser could not treat a vector as a whole. */
export interface Finding {
  readonly site: Site;
  /** `lane-by-lane` is an atomic, a `print` or a 64-bit division that each lane does in turn. */
  readonly kind: "gather" | "scatter" | "bounds-check" | "lane-by-lane";
}

export interface Explanation {
  /** The threads that run together. It is 1 where the findings make vectors not worth it. */
  readonly width: number;
  /** A kernel that runs long is also timed in the other layout, and so may come to have another width. */
  readonly isTuned: boolean;
  /** What the lanes of a vector stand for. */
  readonly lanes: "threads" | "inner-loop";
  /** In the code that usually runs, once for each kind and site. What only edges, faults or the prelude reach is left out. */
  readonly findings: readonly Finding[];
}

function findingAt(instruction: Instruction, reports: VectorProgram["reports"]): Finding | undefined {
  if (instruction.kind === "load" || instruction.kind === "store") {
    const { site } = instruction.access;
    return site && { site, kind: instruction.kind === "load" ? "gather" : "scatter" };
  }
  if (instruction.kind === "eachLane") return instruction.site && { site: instruction.site, kind: "lane-by-lane" };
  if (instruction.kind !== "if" || instruction.expected !== false) return undefined;
  const last = instruction.whenTrue.at(-1);
  const report = last?.kind === "report" ? reports[last.index] : undefined;
  if (report?.kind === "checkIndex") return { site: report.site, kind: "bounds-check" };
  // A check of a whole run of indices looks at single lanes only once it has failed.
  return last?.kind === "if" ? findingAt(last, reports) : undefined;
}

/** The guess for a loop whose length is not known. */
const LONG_TURNS = 100;

function siteKeys(): (site: Site) => string {
  const number = numbering();
  return ({ source, start, end }) => `${number(source)} ${start} ${end}`;
}

/** How many times a site may run for each time that the kernel's body does. It is 0 for one that is not the kernel's. */
export function frequenciesIn({ body }: Program): (site: Site) => number {
  const [frequencies, keyOf] = [new Map<string, number>(), siteKeys()];
  function visit(list: readonly Statement[], frequency: number): void {
    for (const statement of list) {
      const key = keyOf(statement.site);
      frequencies.set(key, Math.max(frequency, frequencies.get(key) ?? 0));
      // The last turn that begins only leaves.
      const begun = statement.kind === "loop" ? countTurns(statement, LONG_TURNS) : undefined;
      const turns = "carried" in statement ? Math.max(1, (begun ?? LONG_TURNS + 1) - 1) : 1;
      for (const inner of bodiesOf(statement)) visit(inner, frequency * turns);
    }
  }
  visit(body, 1);
  return (site) => frequencies.get(keyOf(site)) ?? 0;
}

const usuallyLeaves = (one: Instruction): boolean =>
  one.kind === "if" && one.expected === true && one.whenTrue.at(-1)?.kind === "jump";

/** For a processor's target. */
export function explainVectorisation(program: Program, facts: LaunchFacts, target: Target): Explanation {
  // The first version has full vectors, and so shows why a later one was preferred.
  let first!: VectorProgram;
  let width = 1;
  let lanes: Explanation["lanes"] = "threads";
  const { rival } = compile(program, facts, target, undefined, (pass, code) => {
    if (pass === PLAN_NESTS && someStatement((code as Program).body, (one) => one.kind === "loop" && !!one.inLanes))
      lanes = "inner-loop";
    if (pass === VECTORISE) first ??= code as VectorProgram;
    if (pass === SELECT_WIDTH) width = (code as VectorProgram).layout.width;
  });
  const [frequencyOf, keyOf] = [frequenciesIn(program), siteKeys()];
  const findings = new Map<string, Finding>();
  function visit(list: readonly Instruction[]): void {
    for (const instruction of list) {
      const finding = findingAt(instruction, first.reports);
      if (finding && frequencyOf(finding.site) > 0) findings.set(`${finding.kind} ${keyOf(finding.site)}`, finding);
      usualListsOf(instruction).forEach(visit);
      if (usuallyLeaves(instruction)) return;
    }
  }
  visit(first.body);
  return { width, isTuned: rival !== undefined, lanes, findings: [...findings.values()] };
}
