/**
 * Which variables a loop carries, and in what form, is only known once its body has been compiled, and yet the body
 * needs it. So the body is compiled again until it finds nothing new; the earlier attempts are thrown away.
 */
import type { Carried, Operand, Statement, Variable } from "../../ir/nodes.ts";
import { isFloat } from "../../ir/types.ts";
import { type Context, callPathOf } from "./context.ts";
import { reachesEnd } from "./flow.ts";
import { areAlike, type Form, fillSlots, formOf, instantiate, isNumeric, partsLike, sameForm } from "./forms.ts";
import { mapObjects } from "./objects.ts";
import { int } from "./operands.ts";
import { restoreIdentities } from "./renaming.ts";
import { type Cell, type Identity, literal, lookUp, typed, unusable, type Value } from "./values.ts";
import type { Changes } from "./variables.ts";

/** A variable that takes more widenings than this keeps growing, as in `a = [...a, x]`. */
const MAX_WIDENINGS = 12;

const STEPS_PER_ATTEMPT = 100;

const KEEPS_GROWING = unusable(
  "changing-shape",
  "This value has another shape in each turn of a loop, but a kernel's arrays and objects are fixed. Use acc.local().",
);

const FROM_EARLIER_TURN = unusable(
  "outlives-turn",
  "This function or local array was made in an earlier turn of a loop, and ended with it. Make it before the loop.",
);

interface Carry {
  /** The value before the loop, then each value at the end of a turn that widened the form. */
  readonly samples: Value[];
  form: Form;
}

interface Summaries {
  /** Objects that differ in where they live, or in why they are read-only, are kept apart by their number here. */
  readonly kinds: unknown[];
  readonly identities: Map<string, Identity>;
}

export interface Turn {
  readonly body: Statement[];
  readonly carried: Carried[];
  /** Whether control reaches the end of the body. */
  readonly repeats: boolean;
  /** Gives each carried variable a new value of its form, and returns the operands of those. */
  finish(): Variable[];
}

/** What each loop carried when it was last compiled. Without it, nested loops would take exponential time. */
const solutions = (): Map<string, { cell: Cell; isNamed: boolean; samples: Value[] }[]> => new Map();

/** Whether a value means the same in any attempt at the loops around it. */
function isPlainData(value: Value): boolean {
  if (value.kind === "choice") return value.options.every(isPlainData);
  return value.kind === "aggregate" ? value.items.every(isPlainData) : value.kind === "literal" || isNumeric(value);
}

/** Replaces what cannot last into another turn. */
function surviving(cx: Context, value: Value, since: number): Value {
  const isYoung = (one: Value): boolean =>
    one.kind === "choice"
      ? one.options.some(isYoung)
      : (one.kind === "closure" && one.birth >= since) ||
        (one.kind === "view" && one.root.space === "local" && one.root.birth >= since);
  if (isYoung(value)) return FROM_EARLIER_TURN;
  return mapObjects(cx, value, (object) =>
    object.items.some(isYoung)
      ? { ...object, items: object.items.map((item) => (isYoung(item) ? FROM_EARLIER_TURN : item)) }
      : object,
  );
}

/**
 * Each turn makes new objects. All that matters of them in the next one is which places hold the same object, so
 * each gets the identity that stands for its set of places.
 */
function summarise(cx: Context, changes: Changes, since: number, { kinds, identities: summaries }: Summaries): void {
  const places = new Map<Identity, string>();
  const visit = (value: Value, place: string): void => {
    if (value.kind === "choice") for (const option of value.options) visit(option, place);
    if (value.kind !== "aggregate") return;
    cx.spend(1);
    for (const identity of value.identities) {
      if (identity.birth < since) continue;
      if (!kinds.includes(identity.home ?? identity.frozen)) kinds.push(identity.home ?? identity.frozen);
      places.set(identity, `${places.get(identity) ?? kinds.indexOf(identity.home ?? identity.frozen)} ${place}`);
    }
    for (const [n, item] of value.items.entries()) visit(item, `${place}.${value.keys?.[n] ?? n}`);
  };
  for (const [cell, value] of [...changes].sort(([a], [b]) => a.birth - b.birth)) visit(value, String(cell.birth));

  const summaryOf = (identity: Identity): Identity => {
    const key = places.get(identity);
    if (key === undefined) return identity;
    if (!summaries.has(key)) summaries.set(key, { birth: cx.clock++, frozen: identity.frozen, home: identity.home });
    return summaries.get(key) as Identity;
  };
  for (const [cell, value] of places.size > 0 ? changes : []) {
    changes.set(
      cell,
      mapObjects(cx, value, (object) => ({ ...object, identities: [...new Set(object.identities.map(summaryOf))] })),
    );
  }
}

/**
 * While a whole number at the top of the loop is still taken for a literal, what follows from it is worked out without
 * wrapping, and says nothing of its type. Then the sample only says that it changes.
 */
function asSample(top: Value, next: Value, isOversized: boolean): Value {
  if (top.kind === "aggregate" && next.kind === "aggregate" && areAlike(top, next)) {
    const before = partsLike(next, top);
    return { ...next, items: next.items.map((item, n) => asSample(before[n], item, isOversized)) };
  }
  if (top.kind !== "literal" || !areAlike(top, next)) return next;
  if (typeof top.value !== "bigint" && !Number.isInteger(top.value)) return next;
  const isMisleading =
    next.kind === "literal"
      ? !Object.is(top.value, next.value)
      : isOversized && next.kind === "typed" && isFloat(next.operand.type);
  if (!isMisleading) return next;
  if (Object.is(top.value, -0)) return typed(int(0));
  return literal(typeof top.value === "bigint" ? BigInt(!top.value) : Number(!top.value));
}

/** Compiles `turn` as the body of a loop. Afterwards the state is as before, and the caller emits the loop. */
export function compileTurn(cx: Context, turn: () => void): Turn {
  const { body: outer, node, operations, steps, variables, clock: since } = cx;
  const start = outer.length;
  const { mark } = variables;
  const edgeCounts = cx.joins.map(({ edges }) => edges.length);
  const carries = new Map<Cell, Carry>();
  const summaries: Summaries = { kinds: [], identities: new Map() };

  /** Whether the variable's form had to grow to take the sample. */
  const widen = (cell: Cell, sample: Value): boolean => {
    const initial = cell.value as Value;
    const carry = carries.get(cell) ?? { samples: [initial], form: formOf(cx, [initial], since) };
    const form = formOf(cx, [...carry.samples, sample], since);
    if (sameForm(carry.form, form)) return false;
    carry.samples.push(carry.samples.length > MAX_WIDENINGS ? KEEPS_GROWING : sample);
    carry.form = carry.samples.at(-1) === sample ? form : { kind: "fixed", value: KEEPS_GROWING };
    carries.set(cell, carry);
    return true;
  };
  const renew = (): Variable[] => {
    const made: Variable[] = [];
    for (const [cell, { form }] of carries) {
      variables.set(
        cell,
        instantiate(form, (type) => made[made.push(cx.variable(type, cell.name)) - 1]),
      );
    }
    return made;
  };
  const slotsOf = (valueIn: (cell: Cell) => Value | undefined): Operand[] => {
    const slots: Operand[] = [];
    for (const [cell, { form }] of carries) fillSlots(cx, form, valueIn(cell), slots);
    return slots;
  };

  const key = `${callPathOf(cx)} ${node.start} ${cx.frame.turn}`;
  for (const { cell, isNamed, samples } of cx.once(solutions).get(key) ?? []) {
    const now = isNamed ? lookUp(cx.scope, cell.name) : cell;
    if (now?.value && !now.ended) for (const sample of samples) widen(now, sample);
  }

  for (;;) {
    cx.spend(STEPS_PER_ATTEMPT);
    const initial = slotsOf((cell) => cell.value);
    const tops = renew();
    const atTop = variables.changesSince(mark);
    const oversized = cx.oversizedLiterals;
    let repeats = false;
    const body = cx.collect(() => {
      repeats = reachesEnd(cx, turn);
    });
    cx.node = node;
    const changes: Changes = repeats ? variables.changesSince(mark) : new Map();
    variables.undo(mark);
    for (const [cell, value] of changes) {
      if (cell.birth >= since || !cell.value) changes.delete(cell);
      else changes.set(cell, surviving(cx, value, since));
    }
    restoreIdentities(cx, changes);
    summarise(cx, changes, since, summaries);

    // A fraction becomes the default float only if nothing else turns out to give it a type.
    const isFraction = ([cell, next]: [Cell, Value]): boolean =>
      !carries.has(cell) &&
      next.kind === "literal" &&
      cell.value?.kind === "literal" &&
      !Number.isInteger(cell.value.value);
    const widenAll = (entries: [Cell, Value][]): boolean =>
      entries
        .map(([cell, next]) =>
          widen(cell, asSample(atTop.get(cell) ?? (cell.value as Value), next, cx.oversizedLiterals > oversized)),
        )
        .includes(true);
    const entries = [...changes];
    const fractions = entries.filter(isFraction);
    if (!widenAll(entries.filter((entry) => !isFraction(entry))) && !widenAll(fractions)) {
      let next: Operand[] = tops;
      if (repeats) body.push(...cx.collect(() => (next = slotsOf((cell) => changes.get(cell)))));
      const solution = [...carries].map(([cell, { samples }]) => ({
        cell,
        isNamed: lookUp(cx.scope, cell.name) === cell,
        samples: samples
          .slice(1)
          .filter(isPlainData)
          .map((sample) => mapObjects(cx, sample, (object) => ({ ...object, identities: [] }))),
      }));
      cx.once(solutions).set(key, solution);
      const carried = tops.map((variable, n) => ({ variable, initial: initial[n], next: next[n] }));
      return { body, carried, repeats, finish: renew };
    }

    outer.length = start;
    for (const [n, count] of edgeCounts.entries()) cx.joins[n].edges.length = count;
    cx.refund(operations, steps);
  }
}
