import { sizeOf } from "../../../core/element-types.ts";
import { hasInnerLoop } from "../../../ir/analysis/loops.ts";
import { definitionsOf } from "../../../ir/analysis/use-def.ts";
import { Builder } from "../../../ir/builder.ts";
import { Effect, hasOnly } from "../../../ir/effects.ts";
import type { Distribute, Program, Statement } from "../../../ir/nodes.ts";
import { instantiate, mapBodies } from "../../../ir/rewrite.ts";
import { bodiesOf, escapesOf, fallsThrough, forEachStatement, memoriesOf, someStatement } from "../../../ir/walk.ts";
import type { LaunchFacts } from "../../facts.ts";
import type { Schedule } from "../../schedule.ts";
import type { Machine } from "../machine.ts";
import { NestCosts, statementsOf } from "./costs.ts";
import { hazardsOf, neverCollide, reductionsOf } from "./independence.ts";
import { type Plan, Planner, placesIn } from "./planner.ts";
import { type Collapsed, collapse, type Reshaped, unflatten } from "./reshape.ts";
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

/** A shorter row would leave most lanes of a vector of bytes idle. */
const LEAST_ROW = 64;

/** Bytes get short lanes only where a turn's row and column are plain indices. */
function alongLongRows(split: Reshaped): (Reshaped & { readonly plan: Plan }) | undefined {
  const { loop, statements, condition } = split;
  const length = loop.end[1];
  const isShort = length.kind === "constant" && Number(length.value) < LEAST_ROW;
  if (isShort || !placesIn(loop.body).some(({ type }) => sizeOf(type) < 4)) return undefined;
  const build = new Builder(loop.site);
  build.add(statements);
  const isLong = build.compute("and", condition!, build.compute("le", LEAST_ROW, length));
  return { loop, statements: build.statements, condition: isLong, plan: { loop } };
}

/** The plan for one loop, with the statements that stand for that loop. */
function planLoop(
  program: Program,
  loop: Distribute,
  facts: LaunchFacts,
  machine: Machine,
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

  /** Whether the turns of the new box may run in any order. Most show it by their indices, without the solver. */
  function areApart({ inner, prefix, statements, loop: whole }: Collapsed): boolean {
    const reductions = !prefix && reductionsOf(inner, program.math);
    if (reductions && hazardsOf(inner, reductions, definitionsOf(program.body), facts.aliased)?.length === 0)
      return true;
    const loops = prefix ? [prefix, whole] : [whole];
    const body = replaced(program.body, new Map([[loop, [...statements, ...loops]]]));
    return !facts.aliased && neverCollide({ ...program, body }, loops);
  }

  function betterBox(): (Reshaped & Pick<Collapsed, "prefix"> & { readonly plan: Plan }) | undefined {
    const split = unflatten(loop);
    const plan = split && planFor(split.loop, split.statements);
    if (split) return plan?.tiling ? { ...split, plan } : alongLongRows(split);
    const whole = collapse(loop);
    const other = whole && planFor(whole.loop, whole.statements);
    if (!whole || !other) return undefined;
    // An inner loop does as well by itself, unless it goes down the columns, or its bounds keep rows from running together.
    const [{ indices }, counter] = [other.loop, whole.loop.indices.at(-1)!];
    // A short row has become a loop, and is no index any more.
    const isOuter = indices.length < whole.loop.indices.length ? indices.includes(counter) : indices.at(-1) !== counter;
    const isTurned =
      other.tiling?.rows === schedule.tileRows || (facts.sweep && !hasInnerLoop(whole.loop.body) && isOuter);
    const gains = whole.isTriangular ? other.tiling?.jamsRows : isTurned;
    return gains && areApart(whole) ? { ...whole, plan: other } : undefined;
  }

  const reshaped = betterBox();
  const plan = reshaped?.plan ?? planFor(loop);
  const mayStage = schedule.stageRows && !reshaped && !facts.aliased && !program.isInOrder;
  const staged =
    mayStage && (!plan || plan.tiling?.hasLanesAlong === false) && stageRows(loop, new NestCosts(program, facts));
  if (staged) return withStaging(plan ?? { loop }, staged);
  if (!plan) return undefined;
  const guards = [reshaped, plan.guard].filter((guard) => guard !== undefined);
  const before = guards.flatMap(({ statements }) => statements);
  const conditions = guards.flatMap(({ condition }) => condition ?? []);
  const planned = reshaped?.prefix ? [reshaped.prefix, plan.loop] : [plan.loop];
  if (conditions.length === 0) return { ...plan, statements: [...before, ...planned] };

  const { site } = loop;
  const build = new Builder(site);
  build.add(before);
  const condition = conditions.reduce((a, b) => build.compute("and", a, b));
  const whenFalse = instantiate({ parameters: [], body: [loop], results: [] }, []).body;
  build.add([{ kind: "if", site, condition, expected: true, whenTrue: planned, whenFalse }]);
  return { ...plan, statements: build.statements };
}

const replaced = (list: readonly Statement[], twins: ReadonlyMap<Statement, readonly Statement[]>): Statement[] =>
  list.flatMap((one) => twins.get(one) ?? mapBodies(one, (inner) => replaced(inner, twins)));

/** Loops that pass elements to each other must all be shared out alike. */
function areIndependent({ body }: Program, loops: readonly Distribute[], isAliased: boolean): boolean {
  const areVersions = (a: Distribute, b: Distribute): boolean =>
    body.some(
      (one) => one.kind === "if" && [a, b].every((loop) => bodiesOf(one).some(([arm, more]) => arm === loop && !more)),
    );
  const writesWhatIsUsed = (writer: Distribute, user: Distribute): boolean =>
    someStatement(
      writer.body,
      (one) =>
        "place" in one &&
        one.kind !== "load" &&
        (isAliased || placesIn(user.body).some(({ memory }) => memory === one.place.memory)),
    );
  return loops.every((a) => loops.every((b) => a === b || areVersions(a, b) || !writesWhatIsUsed(a, b)));
}

/** Nothing where the usual way is as good. */
export function planNest(program: Program, facts: LaunchFacts, machine: Machine, schedule: Schedule): Nest | undefined {
  const loops: Distribute[] = [];
  forEachStatement(program.body, (one) => one.kind === "distribute" && loops.push(one));
  const isSpecial = (one: Statement): boolean =>
    !("place" in one) && one.kind !== "position" && !hasOnly(one, ORDINARY);
  const around = replaced(program.body, new Map(loops.map((loop) => [loop, []])));
  const hasOuterArray = memoriesOf(around).some(({ space }) => space === "local");
  if (hasOuterArray || someStatement(program.body, isSpecial) || !areIndependent(program, loops, facts.aliased))
    return undefined;

  const plans = loops.map((loop) => planLoop(program, loop, facts, machine, schedule));
  const twins = new Map(plans.flatMap((plan, n) => (plan ? [[loops[n], plan.statements] as const] : [])));
  if (twins.size === 0) return undefined;
  // Lanes on an inner loop lose little by a second register, and a strip of columns beside them gains much.
  const isWide = plans.some((plan) => (plan?.registers ?? 0) > 2);
  const registers = plans.flatMap((plan) =>
    isWide && plan?.tiling?.hasLanesAlong === false ? 2 : (plan?.registers ?? []),
  );
  return {
    body: replaced(program.body, twins),
    tilings: plans.flatMap((plan) => plan?.tiling ?? []),
    registers: registers.length > 0 ? Math.min(...registers) : undefined,
  };
}
