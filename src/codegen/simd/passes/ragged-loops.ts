/**
 * A loop over one row of a ragged array loads its bounds, so only a test just before it can stand for its checks.
 *
 *     for k of a..b { check k < n; … }   =>   if (0 <= a && b <= n) for k of a..b { … } else the loop as it was
 */
import { counterOf } from "../../../ir/analysis/loops.ts";
import { definitionsOf, dependsOn } from "../../../ir/analysis/use-def.ts";
import { Builder } from "../../../ir/builder.ts";
import { Effect, hasOnly } from "../../../ir/effects.ts";
import type { Loop, Operand, Program, Statement } from "../../../ir/nodes.ts";
import { findInterior } from "../../../ir/passes/interior.ts";
import { inline, mapBodies } from "../../../ir/rewrite.ts";
import { constant } from "../../../ir/types.ts";
import { countStatements, someStatement } from "../../../ir/walk.ts";
import type { Schedule } from "../../schedule.ts";

const { reads, faults, branches } = Effect;

/** For warps of one thread. */
export function splitRaggedLoops(program: Program, { mostRaggedStatements }: Schedule): Statement[] {
  const definitions = definitionsOf(program.body);
  const isLoaded = dependsOn(definitions, (operand) => definitions.get(operand)?.kind === "load");

  function split(loop: Loop): Statement[] {
    const { site } = loop;
    const counter = counterOf(loop, definitions);
    if (!counter || ![counter.initial, counter.limit].some(isLoaded)) return [loop];
    const build = new Builder(site);
    const body = [loop];
    const known = { definitions: definitionsOf(body), given: (operand: Operand) => operand, isFarSource: () => false };
    const interior = findInterior(build, { program, body, width: 1, ...known });
    if (interior.savings === 0) return [loop];
    const condition = build.compute("lt", 0, interior.reach(constant("i64", 1)));
    const arm = new Builder(site);
    inline(arm, { parameters: [], body: interior.simplified(body), results: [] }, []);
    const choice: Statement = {
      kind: "if",
      site,
      condition,
      expected: true,
      whenTrue: arm.statements,
      whenFalse: body,
    };
    return [...build.statements, choice];
  }

  const onlyReads = ({ body }: Loop): boolean =>
    countStatements(body) <= mostRaggedStatements &&
    !someStatement(body, (one) => !hasOnly(one, reads | faults | branches));
  const visit = (list: readonly Statement[]): Statement[] =>
    list.flatMap((statement) =>
      statement.kind === "loop" && onlyReads(statement) ? split(statement) : mapBodies(statement, visit),
    );
  return visit(program.body);
}
