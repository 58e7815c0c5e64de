// A comparison with NaN is false both ways, so most operators that choose by one are not associative once they meet it.
// A trial finds what they do instead.

import type { Scalar } from "../ir/nodes.ts";

/** The scalars of a value, or nothing if the operator could not be worked out. */
export type Sample = readonly Scalar[] | undefined;

/** Scalars that one comparison takes from one operand or the other, as an extreme and its index. */
export interface Contest {
  readonly scalars: readonly number[];
  /** An element that does not compare is passed over, or takes the total's place and then loses to the next. */
  readonly atNaN: "skips" | "restarts";
  /** Two values that do compare. The operator shows by them whether an element does. */
  readonly winner: readonly Scalar[];
  readonly loser: readonly Scalar[];
}

export interface Trial {
  readonly apply: (a: Sample, b: Sample) => Sample;
  /** The scalars in which two results differ by more than rounding. */
  readonly differences: (a: Sample, b: Sample) => number[];
  /** Of ordinary values, each in both orders. */
  readonly pairs: readonly (readonly [Sample, Sample])[];
}

/** The scalars that regrouping changes where `odd` is among the elements. */
function spoiltBy(odd: Sample, { apply, differences, pairs }: Trial): number[] {
  const spoilt = (a: Sample, b: Sample, c: Sample): number[] =>
    differences(apply(apply(a, b), c), apply(a, apply(b, c)));
  const all = pairs.flatMap(([a, b]) => [...spoilt(odd, a, b), ...spoilt(a, odd, b), ...spoilt(a, b, odd)]);
  return [...new Set(all)].sort((a, b) => a - b);
}

function contestOver(scalars: number[], odd: Sample, { apply, differences, pairs }: Trial): Contest | undefined {
  const same = (a: Sample, b: Sample): boolean => !!a && !!b && !differences(a, b).some((n) => scalars.includes(n));
  const [winner, loser] = pairs.find(([a, b]) => same(apply(a, b), a) && same(apply(b, a), a) && !same(a, b)) ?? [];
  if (!winner || !loser) return undefined;
  const skips = pairs.every(([a]) => same(apply(a, odd), a) && same(apply(odd, a), odd));
  const restarts = pairs.every(([a]) => same(apply(a, odd), odd) && same(apply(odd, a), apply(a, a)));
  return skips || restarts ? { scalars, atNaN: skips ? "skips" : "restarts", winner, loser } : undefined;
}

/** The contests that explain what these values do to the operator, and which of the values none explains. */
export function contestsOf(odds: readonly Sample[], trial: Trial): { contests: Contest[]; unexplained: Sample[] } {
  const contests: Contest[] = [];
  const unexplained = odds.filter((odd) => {
    const scalars = spoiltBy(odd, trial);
    if (scalars.length === 0) return false;
    const contest = contestOver(scalars, odd, trial);
    const rival = contests.find((other) => other.scalars.some((n) => scalars.includes(n)));
    if (contest && !rival) contests.push(contest);
    return !contest || (rival && (rival.atNaN !== contest.atNaN || `${rival.scalars}` !== `${scalars}`));
  });
  return { contests, unexplained };
}
