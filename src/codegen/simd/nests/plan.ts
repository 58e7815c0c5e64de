import { definitionsOf } from "../../../ir/analysis/use-def.ts";
import { Builder } from "../../../ir/builder.ts";
import { Effect, hasOnly } from "../../../ir/effects.ts";
import type { Distribute, Loop, Program, Statement } from "../../../ir/nodes.ts";
import { instantiate, mapBodies } from "../../../ir/rewrite.ts";
import { escapesOf, fallsThrough, forEachStatement, memoriesOf, someStatement } from "../../../ir/walk.ts";
import type { LaunchFacts } from "../../facts.ts";
import type { Schedule } from "../../schedule.ts";
import type { SimdMachine } from "../../vector-ir/instructions.ts";
import { NestCosts, statementsOf } from "./costs.ts";
import { hazardsOf, reductionsOf } from "./independence.ts";
import { type Plan, Planner, placesIn } from "./planner.ts";
import { collapse, unflatten } from "./reshape.ts";
import { type Staged, stageRows } from "./staging.ts";
import type { Tiling } from "./tiles.ts";

export interface Nest {
  readonly body: readonly Statement[];
  /** One for each loop over `tiles`, in their order. There is none where indices have only changed their order. */
  readonly tilings: readonly Tiling[];
  /** The machine registers that one vector fills. */
  readonly registers?: number;
}

const ORDINARY = Effect.reads | Effect.writes | Effect.faults | Effect.branches | Effect.repeats;

/** The staged loop takes the place of the usual one, and of the plan where that gains less. */
function withStaging(
  plan: Plan,
  { loop, statements, fits, pays }: Staged,
): Plan & { readonly statements: Statement[] } {
  const { site } = loop;
  const build = new Builder(site);
  build.add([...statements, ...(plan.guard?.statements ?? [])]);
  const isLong = plan.guard?.condition;
  const condition = build.compute("and", fits, isLong ? build.compute("or", pays, build.compute("not", isLong)) : pays);
  build.add([{ kind: "if", site, condition, whenTrue: [loop], whenFalse: [plan.loop] }]);
  return { ...plan, statements: build.statements };
}

/** The plan for one loop, with the statements that stand for that loop. */
function planLoop(
  program: Program,
  loop: Distribute,
  facts: LaunchFacts,
  machine: SimdMachine,
  schedule: Schedule,
): (Plan & { readonly statements: readonly Statement[] }) | undefined {
  if (loop.indices.length === 0 || loop.carried.length > 0 || !fallsThrough(loop.body)) return undefined;
  if (statementsOf(loop.body) > schedule.mostDoubledStatements) return undefined;
  // A loop with a way out would not be spread, and then every lane would make each update.
  if (escapesOf(loop.body).size > 0 && someStatement(loop.body, ({ kind }) => kind === "atomic")) return undefined;
  function planFor(subject: Distribute, before: readonly Statement[] = []): Plan | undefined {
    const body = replaced(program.body, new Map([[loop, [...before, subject]]]));
    return new Planner({ ...program, body }, subject, facts, machine, schedule).plan();
  }

  const definitions = definitionsOf(program.body);
  function areApart(inner: Loop): boolean {
    const reductions = reductionsOf(inner, program.math);
    return reductions !== undefined && hazardsOf(inner, reductions, definitions, facts.aliased)?.length === 0;
  }

  const split = unflatten(loop);
  const reshaped = split ?? collapse(loop, areApart);
  const other = reshaped && planFor(reshaped.loop, reshaped.statements);
  // An inner loop does as well by itself, unless it transposes.
  const isBetter = other?.tiling && (split || other.tiling.rows === schedule.tileRows);
  const plan = isBetter ? other : planFor(loop);
  const mayStage = schedule.stageRows && !isBetter && !facts.aliased && !program.isInOrder;
  const staged =
    mayStage && (!plan || plan.tiling?.hasLanesAlong === false) && stageRows(loop, new NestCosts(program, facts));
  if (staged) return withStaging(plan ?? { loop }, staged);
  if (!plan) return undefined;
  const guards = [isBetter ? reshaped : undefined, plan.guard].filter((guard) => guard !== undefined);
  const before = guards.flatMap(({ statements }) => statements);
  const conditions = guards.flatMap(({ condition }) => condition ?? []);
  if (conditions.length === 0) return { ...plan, statements: [...before, plan.loop] };

  const { site } = loop;
  const build = new Builder(site);
  build.add(before);
  const condition = conditions.reduce((a, b) => build.compute("and", a, b));
  const whenFalse = instantiate({ parameters: [], body: [loop], results: [] }, []).body;
  build.add([{ kind: "if", site, condition, expected: true, whenTrue: [plan.loop], whenFalse }]);
  return { ...plan, statements: build.statements };
}

const replaced = (list: readonly Statement[], twins: ReadonlyMap<Statement, readonly Statement[]>): Statement[] =>
  list.flatMap((one) => twins.get(one) ?? mapBodies(one, (inner) => replaced(inner, twins)));

/** Loops that pass elements to each other must all be shared out alike. */
function areIndependent(loops: readonly Distribute[], isAliased: boolean): boolean {
  const writesWhatIsUsed = (writer: Distribute, user: Distribute): boolean =>
    someStatement(
      writer.body,
      (one) =>
        "place" in one &&
        one.kind !== "load" &&
        (isAliased || placesIn(user.body).some(({ memory }) => memory === one.place.memory)),
    );
  return loops.every((a) => loops.every((b) => a === b || !writesWhatIsUsed(a, b)));
}

/** Nothing where the usual way is as good. */
export function planNest(
  program: Program,
  facts: LaunchFacts,
  machine: SimdMachine,
  schedule: Schedule,
): Nest | undefined {
  const loops: Distribute[] = [];
  forEachStatement(program.body, (one) => one.kind === "distribute" && loops.push(one));
  const isSpecial = (one: Statement): boolean =>
    !("place" in one) && one.kind !== "position" && !hasOnly(one, ORDINARY);
  const around = replaced(program.body, new Map(loops.map((loop) => [loop, []])));
  const hasOuterArray = memoriesOf(around).some(({ space }) => space === "local");
  if (hasOuterArray || someStatement(program.body, isSpecial) || !areIndependent(loops, facts.aliased))
    return undefined;

  const plans = loops.map((loop) => planLoop(program, loop, facts, machine, schedule));
  const twins = new Map(plans.flatMap((plan, n) => (plan ? [[loops[n], plan.statements] as const] : [])));
  if (twins.size === 0) return undefined;
  const registers = plans.flatMap((plan) => plan?.registers ?? []);
  return {
    body: replaced(program.body, twins),
    tilings: plans.flatMap((plan) => plan?.tiling ?? []),
    registers: registers.length > 0 ? Math.min(...registers) : undefined,
  };
}
