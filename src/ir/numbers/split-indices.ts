/**
 * Keeps in 32 bits an index whose range does not show that it fits, as when a part of it was loaded or floored.
 * That part, the core, gets one test, which neighbouring accesses share. Where it fails, so would the index.
 *
 *     x[8 * node + 3]           =>   require -2^26 <= node <= 2^27; x[(8 * node + 3) | 0]
 *     x[(row + 1) * n + cell]   =>   core = row * n + cell; require -2^29 <= core <= 2^30; x[int(core) + n]
 */
import { isSingle, isWholeUpTo, mayBe, SAFE_INTEGER } from "../analysis/float-intervals.ts";
import { corners, type Interval, magnitudeOf, Trait } from "../analysis/intervals.ts";
import type { Builder } from "../builder.ts";
import type { CheckIndex, Compute, Operand, Statement } from "../nodes.ts";
import { rewrite } from "../rewrite.ts";
import { forEachStatement } from "../walk.ts";
import { type Representation, RING, ROUNDINGS } from "./representation.ts";
import { failUnless } from "./whole-numbers.ts";

/** The most for the extent, and for the rest of the index. A valid index then has its core within `CORES`. */
const SMALL = 2 ** 29;
const CORES: Interval = [-SMALL, 2 * SMALL];
/** Up to here no sum of a few terms rounds, so that their order does not matter. */
const MOST_TERM = 2 ** 49;
const MOST_TERMS = 8;
const MOST_DEPTH = 12;

/** An unbounded value in an index, which has `factor` times it. */
interface Term {
  readonly value: Operand;
  readonly interval: Interval;
  readonly factor: Interval;
}

/** A value as `core + rest`, either of which may be absent. */
interface Split {
  readonly terms: readonly Term[];
  readonly core?: (build: Builder) => Operand;
  readonly rest?: (build: Builder) => Operand;
  /** A bound on the size of the rest. */
  readonly size: number;
}

type Part = Split["core"];

const times = (a: Interval, b: Interval): Interval => corners(a, b, (x, y) => x * y);
const sizeOf = ({ interval, factor }: Term): number => magnitudeOf(interval) * Math.max(magnitudeOf(factor), 1);

function scaled(
  { terms, core, rest, size }: Split,
  by: Interval,
  apply: (build: Builder, x: Operand) => Operand,
): Split {
  const through = (part: Part): Part => part && ((build) => apply(build, part(build)));
  const all = terms.map((term) => ({ ...term, factor: times(term.factor, by) }));
  return { terms: all, core: through(core), rest: through(rest), size: size * Math.max(magnitudeOf(by), 1) };
}

const negated = (split: Split): Split => scaled(split, [-1, -1], (build, x) => build.compute("neg", x));

function added(a: Split, b: Split): Split {
  const both = (x: Part, y: Part): Part => (x && y ? (build) => build.compute("add", x(build), y(build)) : (x ?? y));
  const [core, rest] = [both(a.core, b.core), both(a.rest, b.rest)];
  return { terms: [...a.terms, ...b.terms], core, rest, size: a.size + b.size };
}

function split(numbers: Representation, value: Operand, interval: Interval, depth = 0): Split {
  if (isWholeUpTo(interval, SMALL)) return { terms: [], rest: () => value, size: magnitudeOf(interval) };
  const whole: Split = { terms: [{ value, interval, factor: [1, 1] }], core: () => value, size: 0 };
  const made = numbers.computationOf(value);
  if (!made || !RING.has(made.operation) || depth > MOST_DEPTH) return whole;
  const { operation, operands } = made;
  const intervals = numbers.operandsAt(made);
  if (intervals.some((one) => mayBe(one, Trait.fraction))) return whole;
  const part = (n: number): Split => split(numbers, operands[n], intervals[n], depth + 1);
  if (operation === "neg") return negated(part(0));
  if (operation !== "mul") return added(part(0), operation === "sub" ? negated(part(1)) : part(1));
  const by = intervals.findLastIndex((one) => isWholeUpTo(one, SMALL));
  return by < 0 ? whole : scaled(part(1 - by), intervals[by], (build, x) => build.compute("mul", x, operands[by]));
}

function narrowIndex(build: Builder, { index, extent }: CheckIndex, { terms, core, rest }: Split): Operand {
  const require = (value: Operand, [low, high]: Interval): void => {
    const isWithin = build.compute("and", build.compute("le", low, value), build.compute("le", value, high));
    const message = ["an index that is made from ", value, " is out of bounds for an extent of ", extent, "."];
    failUnless(build, isWithin, "index-out-of-bounds", ...message);
  };
  if (terms.every((term) => isWholeUpTo(term.interval, SAFE_INTEGER) && sizeOf(term) <= MOST_TERM)) {
    // The index keeps its form, by which other passes tell whose elements it reaches.
    const [{ value, factor }] = terms;
    const isSteady = terms.length === 1 && factor[0] >= 1 && factor[1] <= 2 * factor[0];
    if (isSteady) require(value, [Math.ceil(CORES[0] / factor[0]), Math.floor(CORES[1] / factor[0])]);
    else require(core!(build), CORES);
    return build.cast("wrap", "i32", index);
  }
  for (const term of terms.length > 1 && rest ? terms : []) {
    const most = MOST_TERM / 2 ** Math.ceil(Math.log2(Math.max(magnitudeOf(term.factor), 1)));
    if (sizeOf(term) > MOST_TERM) require(term.value, [-most, most]);
  }
  const wide = core!(build);
  require(wide, CORES);
  const narrow = build.cast("saturate", "i32", wide);
  return rest ? build.compute("add", narrow, build.cast("wrap", "i32", rest(build))) : narrow;
}

/** The same body if it has no such index. */
export function splitIndices(body: readonly Statement[], numbers: Representation): readonly Statement[] {
  const splits = new Map<Operand, Split>();
  forEachStatement(body, (check) => {
    if (check.kind !== "checkIndex" || check.index.type !== "f64" || splits.has(check.index)) return;
    if (numbers.definedAs(check.extent)[1] > SMALL) return;
    const made: Compute | undefined = numbers.computationOf(check.index);
    if (!made || !RING.has(made.operation) || ["i32", "u32"].includes(numbers.methodOf(made).type)) return;
    const found = split(numbers, check.index, numbers.definedAs(check.index));
    const isWhole = found.terms.every(({ interval }) => !mayBe(interval, Trait.fraction));
    // Only of a rounded float is it taken for a fault if huge terms cancel.
    const isRounded = ({ value, interval }: Term): boolean =>
      (value.kind === "variable" && isSingle(interval)) ||
      ROUNDINGS.has(numbers.computationOf(value)?.operation ?? "add");
    if (
      found.terms.length > 1 &&
      found.rest &&
      found.terms.some((term) => sizeOf(term) > MOST_TERM && !isRounded(term))
    )
      return;
    if (found.core && isWhole && found.terms.length <= MOST_TERMS && found.size <= SMALL)
      splits.set(check.index, found);
  });
  if (splits.size === 0) return body;

  // The front end puts the conversion of an index right behind its check.
  let last: { readonly index: Operand; readonly made: CheckIndex } | undefined;
  return rewrite(body, (statement, build) => {
    if (statement.kind === "compute" && statement.operation === "wrap" && statement.result.type === "i32") {
      const isChecked = last?.index === statement.operands[0] && last.made === build.statements.at(-1);
      return isChecked ? [last!.made.index] : undefined;
    }
    if (statement.kind !== "checkIndex" || numbers.definedAs(statement.extent)[1] > SMALL) return undefined;
    const found = splits.get(statement.index);
    if (!found) return undefined;
    last = { index: statement.index, made: { ...statement, index: narrowIndex(build, statement, found) } };
    build.add([last.made]);
    return [];
  });
}
