// Whether linear constraints on integers can hold, by the Omega test's form of Fourier-Motzkin elimination.
import { greatestCommonDivisor } from "../../core/shapes.ts";
import { type Affine, keyOfTerms, sum } from "./affine.ts";

/** An integer. A formula that names it brings in its facts. */
export interface Unknown {
  readonly id: number;
  facts: Formula;
}

export type Linear = Affine<Unknown>;

export type Formula =
  | { readonly kind: "zero" | "notNegative"; readonly form: Linear }
  | { readonly kind: "all" | "any"; readonly parts: readonly Formula[] }
  | { readonly kind: "doubt" };

/** `never` is proven. `perhaps` says that each solution rests on a `DOUBT`. */
export type Verdict = "never" | "perhaps" | "surely";

export const TRUE: Formula = { kind: "all", parts: [] };
export const FALSE: Formula = { kind: "any", parts: [] };
/** A condition that only the data decide. */
export const DOUBT: Formula = { kind: "doubt" };

export const fixed = (offset: number): Linear => ({ terms: new Map(), offset });
export const linear = (unknown: Unknown): Linear => ({ terms: new Map([[unknown, 1]]), offset: 0 });

export function all(...given: Formula[]): Formula {
  const parts = given.filter((part) => part !== TRUE);
  return parts.includes(FALSE) ? FALSE : parts.length > 1 ? { kind: "all", parts } : (parts[0] ?? TRUE);
}

export function any(...given: Formula[]): Formula {
  const parts = given.filter((part) => part !== FALSE);
  if (parts.includes(TRUE)) return TRUE;
  return parts.includes(DOUBT) ? DOUBT : parts.length > 1 ? { kind: "any", parts } : (parts[0] ?? FALSE);
}

function divisorOf({ terms }: Linear): number {
  let divisor = 0;
  for (const count of terms.values()) divisor = greatestCommonDivisor(divisor, Math.abs(count));
  return divisor;
}

export function equal(a: Linear, b: Linear | number): Formula {
  const form = sum(a, b, -1);
  if (form.terms.size === 0) return form.offset === 0 ? TRUE : FALSE;
  return form.offset % divisorOf(form) === 0 ? { kind: "zero", form } : FALSE;
}

/** `a + gap <= b` */
export function atMost(a: Linear | number, b: Linear | number, gap = 0): Formula {
  const form = sum(sum(fixed(-gap), b), a, -1);
  return form.terms.size > 0 ? { kind: "notNegative", form } : form.offset >= 0 ? TRUE : FALSE;
}

export const between = (low: Linear | number, value: Linear, high: Linear | number): Formula =>
  all(atMost(low, value), atMost(value, high));

export const differ = (a: Linear, b: Linear): Formula => any(atMost(a, b, 1), atMost(b, a, 1));

/** These only bound the time. Past them, constraints count as satisfiable. */
const MOST_CONSTRAINTS = 300;
const MOST_CASES = 500;
const MOST_SPLINTERS = 200;

/** A constraint with larger numbers is dropped, as its next product could be rounded. */
function isExact({ terms, offset }: Linear): boolean {
  for (const count of terms.values()) if (Math.abs(count) > 2 ** 50) return false;
  return Math.abs(offset) <= 2 ** 50;
}

/** Divides by the coefficients' divisor, and rounds the constant down. */
function tightened(form: Linear): Linear {
  const divisor = divisorOf(form);
  if (divisor <= 1) return form;
  const terms = new Map(Array.from(form.terms, ([unknown, count]) => [unknown, count / divisor]));
  return { terms, offset: Math.floor(form.offset / divisor) };
}

/** The inequalities with every equation solved into them, or nothing if one has no solution. */
function withoutEquations(equations: readonly Linear[], inequalities: readonly Linear[]): Linear[] | undefined {
  let [open, rest] = [[...equations], [...inequalities]];
  for (let given = open.pop(); given; given = open.pop()) {
    if (given.offset !== 0 && given.offset % divisorOf(given) !== 0) return undefined;
    if (given.terms.size === 0) continue;
    const equation = tightened(given);
    const [unknown, count] = [...equation.terms].reduce((a, b) => (Math.abs(b[1]) < Math.abs(a[1]) ? b : a));
    // Without a coefficient of 1, a change of variable shrinks the others, as in Euclid's algorithm.
    let change = sum(fixed(0), equation, -count);
    if (Math.abs(count) > 1) {
      change = fixed(0);
      for (const [other, factor] of equation.terms) {
        if (other !== unknown) change = sum(change, linear(other), -Math.round(factor / count));
      }
      open.push(equation);
    }
    const apply = (form: Linear): Linear =>
      form.terms.has(unknown) ? sum(form, change, form.terms.get(unknown)) : form;
    [open, rest] = [open.map(apply).filter(isExact), rest.map(apply).filter(isExact)];
  }
  return rest;
}

/** Eliminating an unknown loses nothing if it has only coefficients of 1 on one side, and the smaller they are, the less. */
function cheapestUnknown(forms: readonly Linear[]): Unknown {
  const tallies = new Map<Unknown, { bounds: number[]; largest: number[] }>();
  for (const { terms } of forms) {
    for (const [unknown, count] of terms) {
      const tally = tallies.get(unknown) ?? { bounds: [0, 0], largest: [0, 0] };
      const side = count > 0 ? 0 : 1;
      tally.bounds[side]++;
      tally.largest[side] = Math.max(tally.largest[side], Math.abs(count));
      tallies.set(unknown, tally);
    }
  }
  const costs = Array.from(tallies, ([unknown, { bounds, largest }]) => ({
    unknown,
    cost: bounds[0] * bounds[1] + Math.max(Math.min(...largest) - 1, 0) * MOST_CONSTRAINTS ** 2,
  }));
  return costs.reduce((a, b) => (b.cost < a.cost ? b : a)).unknown;
}

const keyOf = (form: Linear): string => keyOfTerms(form, ({ id }) => id);

/** It errs only towards yes, and only once the `budget` for exact answers is spent. */
function isFeasible(equations: readonly Linear[], inequalities: readonly Linear[], budget: { left: number }): boolean {
  const solved = withoutEquations(equations, inequalities);
  if (!solved) return false;
  const tightest = new Map<string, Linear>();
  for (const form of solved.map(tightened)) {
    if (form.terms.size === 0 && form.offset < 0) return false;
    const key = keyOf(form);
    if (key && form.offset < (tightest.get(key)?.offset ?? Number.POSITIVE_INFINITY)) tightest.set(key, form);
  }
  const forms = [...tightest.values()];
  if (forms.length === 0 || forms.length > MOST_CONSTRAINTS) return true;
  for (const form of forms) {
    const room = form.offset + (tightest.get(keyOf(sum(fixed(0), form, -1)))?.offset ?? Number.POSITIVE_INFINITY);
    if (room <= 0) return room === 0 && isFeasible([form], forms, budget);
  }
  const unknown = cheapestUnknown(forms);
  const countIn = ({ terms }: Linear): number => terms.get(unknown) ?? 0;
  const [lowers, uppers] = [1, -1].map((sign) => forms.filter((form) => sign * countIn(form) > 0));
  /** Without the unknown. The dark shadow leaves so much room between its bounds that an integer surely fits. */
  const shadow = (isDark: boolean): Linear[] => {
    const next = forms.filter((form) => countIn(form) === 0);
    for (const lower of lowers) {
      for (const upper of uppers) {
        const [p, q] = [countIn(lower), -countIn(upper)];
        const [a, b] = [sum(fixed(isDark ? (1 - p) * (q - 1) : 0), lower, q), sum(fixed(0), upper, p)];
        if (isExact(a) && isExact(b)) next.push(sum(a, b));
      }
    }
    return next;
  };
  if (!isFeasible([], shadow(false), budget)) return false;
  const sizeIn = (form: Linear): number => Math.abs(countIn(form));
  const [low, high] = [lowers, uppers].map((side) => Math.max(1, ...side.map(sizeIn)));
  if (low === 1 || high === 1 || budget.left-- <= 0 || isFeasible([], shadow(true), budget)) return true;
  // Any solution that is left lies just inside a bound. This is what tells the colours of a red-black sweep apart.
  const [side, other] = low < high ? [lowers, high] : [uppers, low];
  return side.some((bound) => {
    for (let gap = 0; gap <= sizeIn(bound) - 1 - sizeIn(bound) / other; gap++) {
      if (budget.left-- <= 0 || isFeasible([sum(bound, -gap)], forms, budget)) return true;
    }
    return false;
  });
}

interface Case {
  readonly zero: Linear[];
  readonly notNegative: Linear[];
  readonly choices: (readonly Formula[])[];
  readonly seen: Set<Formula>;
  isDoubtful: boolean;
}

function assume(known: Case, formula: Formula): void {
  const pending = [formula];
  for (const next of pending) {
    if (known.seen.has(next)) continue;
    known.seen.add(next);
    if (next.kind === "doubt") known.isDoubtful = true;
    else if ("form" in next) {
      known[next.kind].push(next.form);
      for (const { facts } of next.form.terms.keys()) pending.push(facts);
    } else if (next.kind === "any") known.choices.push(next.parts);
    else pending.push(...next.parts);
  }
}

/** Choices are tried in the order in which they stand, so those that are likely to settle it should come first. */
export function solve(formula: Formula): Verdict {
  let cases = 0;
  const budget = { left: MOST_SPLINTERS };
  function search(outer: Case, chosen: Formula): Verdict {
    const known: Case = {
      zero: [...outer.zero],
      notNegative: [...outer.notNegative],
      choices: outer.choices.slice(1),
      seen: new Set(outer.seen),
      isDoubtful: outer.isDoubtful,
    };
    assume(known, chosen);
    // While choices are open, a quick yes will do.
    const allowed = known.choices.length === 0 ? budget : { left: 0 };
    if (known.seen.has(FALSE) || !isFeasible(known.zero, known.notNegative, allowed)) return "never";
    const best = known.isDoubtful ? "perhaps" : "surely";
    if (known.choices.length === 0 || ++cases > MOST_CASES) return best;
    let verdict: Verdict = "never";
    for (const part of known.choices[0]) {
      const found = search(known, part);
      if (found === best) return best;
      if (found !== "never") verdict = found;
    }
    return verdict;
  }
  return search({ zero: [], notNegative: [], choices: [], seen: new Set(), isDoubtful: false }, formula);
}
