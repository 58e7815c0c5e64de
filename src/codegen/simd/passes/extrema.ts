/**
 * A processor's own minimum is `a < b ? a : b`, which drops a NaN in `a` and ignores the sign of zero. `Math.min` takes
 * three to five instructions. Where nothing can see a zero's sign, a nest of them takes one each, and one test for NaN.
 *
 *     t = max(min(a, b), c); if (t < d) …   =>   m = a < b ? a : b; t = isNaN(a, b or c) ? NaN : c < m ? m : c
 *
 * Scalar code tests by branches that are never taken, once for all the nests that stand together, as in a box test.
 * Where it branches on their comparison, it tests only on the side that a NaN cannot take.
 */
import type { Site } from "../../../core/source.ts";
import { Liveness } from "../../../ir/analysis/use-def.ts";
import { Builder } from "../../../ir/builder.ts";
import { Effect, hasOnly } from "../../../ir/effects.ts";
import { memoised } from "../../../ir/maps.ts";
import type { Compute, Label, Operand, Statement, Variable } from "../../../ir/nodes.ts";
import type { Operation } from "../../../ir/operations.ts";
import { mapStatement } from "../../../ir/rewrite.ts";
import { constant, isFloat } from "../../../ir/types.ts";
import { countUses, forEachStatement, operandsOf, someStatement } from "../../../ir/walk.ts";

/** These give the same for -0 as for 0. */
const BLIND: readonly Operation[] = ["eq", "ne", "lt", "le", "abs", "wrap", "saturate", "exp", "cos", "hypot", "log"];
/** These give the same but for the sign of a zero. */
const PASSING: readonly Operation[] = [
  ...(["add", "sub", "mul", "fma", "neg", "min", "max", "select", "convert", "sqrt"] as const),
  ...(["floor", "ceil", "trunc", "round", "roundHalfEven", "roundHalfAway"] as const),
];
/** Those of a box test. A longer nest tests in stages, so that a chain does not take quadratic time. */
const MOST_SUSPECTS = 8;

/** The values for which it may matter whether they are 0 or -0. */
function valuesWhoseSignShows(body: readonly Statement[]): Set<Operand> {
  const liveness = new Liveness<Operand>();
  const resultsAt = new Map<Label, readonly Variable[]>();
  forEachStatement(body, (one) => {
    if (one.kind === "block") resultsAt.set(one.label, one.results);
    else if (one.kind === "exit") {
      for (const [n, result] of resultsAt.get(one.label)!.entries()) liveness.feed(result, [one.values[n]]);
    } else if (one.kind === "loop") {
      for (const { variable, initial, next } of one.carried) liveness.feed(variable, [initial, next]);
    } else if (one.kind === "compute" && one.operation === "div") {
      liveness.feed(one.result, [one.operands[0]]);
      liveness.keep([one.operands[1]]);
    } else if (one.kind === "compute" && PASSING.includes(one.operation)) liveness.feed(one.result, one.operands);
    else if (one.kind !== "compute" || !BLIND.includes(one.operation)) liveness.keep(operandsOf(one));
  });
  return liveness.solve();
}

/** The extremum of its terms, unless one of the `suspects` is NaN. Any other value is a nest without terms. */
interface Nest {
  readonly value: Operand;
  readonly operation?: Operation;
  readonly site?: Site;
  readonly terms: readonly Nest[];
  readonly suspects: readonly Operand[];
}

const suspectsOf = (nests: readonly Nest[]): Operand[] => [...new Set(nests.flatMap(({ suspects }) => suspects))];

/** In pairs, as a processor tests two numbers at once. */
function testsForNan(build: Builder, suspects: readonly Operand[]): Operand[] {
  const tests = suspects.map((value) => build.compute("ne", value, value));
  return tests.flatMap((test, n) => (n % 2 === 1 ? [] : tests[n + 1] ? build.compute("or", test, tests[n + 1]) : test));
}

/** Gives a nest's value where it has no NaN, as a balanced tree. A NaN in its last term comes through by itself. */
function rawValues(build: Builder): (nest: Nest) => Operand {
  function pickAmong(operation: Operation, values: readonly Operand[]): Operand {
    if (values.length === 1) return values[0];
    const half = values.length >> 1;
    const [a, b] = [values.slice(0, half), values.slice(half)].map((part) => pickAmong(operation, part));
    return build.compute("select", build.compute("lt", ...(operation === "min" ? [a, b] : [b, a])), a, b);
  }
  const rawOf = memoised(
    ({ value, operation, terms }: Nest): Operand => (operation ? pickAmong(operation, terms.map(rawOf)) : value),
  );
  return rawOf;
}

function valuesOf(build: Builder, nests: readonly Nest[], isScalar: boolean): Operand[] {
  const raws = nests.map(rawValues(build));
  const doubtful = nests.filter(({ suspects }) => suspects.length > 1);
  const exactly = (): Operand[] =>
    nests.map((nest, n) => {
      if (!doubtful.includes(nest)) return raws[n];
      const isNan = testsForNan(build, nest.suspects).reduce((a, b) => build.compute("or", a, b));
      return build.compute("select", isNan, constant(nest.value.type, NaN), raws[n]);
    });
  if (!isScalar || doubtful.length === 0) return exactly();
  return build.block(
    raws.map(({ type }) => type),
    (exit) => {
      build.block([], (doubt) => {
        for (const test of testsForNan(build, suspectsOf(doubtful))) build.if(test, () => doubt(), false);
        exit(...raws);
      });
      exit(...exactly());
    },
  );
}

/** A NaN can only make the comparison false, so the tests for one wait until it has come out true. */
function compared(build: Builder, operation: Operation, nests: readonly Nest[]): Operand {
  const holds = build.compute(operation, ...nests.map(rawValues(build)));
  const suspects = suspectsOf(nests.filter((nest) => nest.suspects.length > 1));
  const [result] = build.block(["bool"], (exit) => {
    build.block([], (fail) => {
      build.if(build.compute("not", holds), () => fail());
      for (const test of testsForNan(build, suspects)) build.if(test, () => fail(), false);
      exit(constant("bool", true));
    });
    exit(constant("bool", false));
  });
  return result;
}

const firstConditionOf = (one: Statement | undefined): Operand | undefined =>
  one?.kind === "block" ? firstConditionOf(one.body[0]) : one?.kind === "if" ? one.condition : undefined;

const isExtremum = (one: Statement): one is Compute =>
  one.kind === "compute" && (one.operation === "min" || one.operation === "max") && isFloat(one.result.type);

export function relaxExtrema(body: readonly Statement[], isScalar: boolean): readonly Statement[] {
  if (!someStatement(body, isExtremum)) return body;
  const [signed, uses] = [valuesWhoseSignShows(body), countUses(body)];
  const replaced = new Map<Operand, Operand>();
  const use = (operand: Operand): Operand => replaced.get(operand) ?? operand;

  function visit(list: readonly Statement[]): readonly Statement[] {
    const statements: Statement[] = [];
    /** Those that are not written yet, as they may grow. */
    const open = new Map<Operand, Nest>();
    /** The uses of each that are no other nest's. */
    const outside = new Map<Nest, number>();

    function close(): void {
      const wanted = [...open.values()].filter((nest) => outside.get(nest)! > 0);
      if (wanted.length > 0) write(wanted);
      open.clear();
    }

    function write(wanted: readonly Nest[]): void {
      const build = new Builder(wanted[0].site!);
      build.statements = statements;
      for (const [n, value] of valuesOf(build, wanted, isScalar).entries()) replaced.set(wanted[n].value, value);
    }

    function termsOf(operand: Operand, operation: Operation): readonly Nest[] {
      const nest = open.get(operand);
      if (!nest) {
        const value = use(operand);
        return [{ value, terms: [], suspects: value.kind === "constant" && !Number.isNaN(value.value) ? [] : [value] }];
      }
      outside.set(nest, outside.get(nest)! - 1);
      return nest.operation === operation && uses.get(operand) === 1 ? nest.terms : [nest];
    }

    function add({ operation, operands, result, site }: Compute): void {
      if (operands.some((one) => (open.get(one)?.suspects.length ?? 0) >= MOST_SUSPECTS)) close();
      const terms = operands.flatMap((one) => termsOf(one, operation));
      terms.sort((a, b) => a.suspects.length - b.suspects.length);
      const nest = { value: result, operation, site, terms, suspects: suspectsOf(terms) };
      open.set(result, nest);
      outside.set(nest, uses.get(result) ?? 0);
    }

    /** Whether it compares nests that nothing else needs, only to branch on that. */
    function isBranchOnNests({ operation, operands, result }: Compute, next: Statement | undefined): boolean {
      const nests = operands.flatMap((one) => open.get(one) ?? []);
      const isOrder = (operation === "lt" || operation === "le") && firstConditionOf(next) === result;
      return isScalar && isOrder && nests.length > 0 && nests.every((nest) => outside.get(nest) === 1);
    }

    for (const [n, one] of list.entries()) {
      if (isExtremum(one) && !signed.has(one.result)) add(one);
      else if (one.kind === "compute" && isBranchOnNests(one, list[n + 1])) {
        const nests = one.operands.flatMap((operand) => termsOf(operand, one.operation));
        const build = new Builder(one.site);
        build.statements = statements;
        replaced.set(one.result, compared(build, one.operation, nests));
      } else {
        if (!hasOnly(one, Effect.reads | Effect.faults) || operandsOf(one).some((value) => open.has(value))) close();
        statements.push(mapStatement(one, use, visit));
      }
    }
    close();
    return statements;
  }
  return visit(body);
}
