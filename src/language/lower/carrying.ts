/**
 * Which variables a loop carries, and in what form, is only known once its body has been compiled, and yet the body
 * needs it. So the body is compiled again until it finds nothing new; the earlier attempts are thrown away.
 */
import type { Carried, Operand, Statement, Variable } from "../../ir/nodes.ts";
import { type Aliases, aliasesAmong, linkAliases, retag, type Source, snapshots } from "./aliasing.ts";
import { type Context, callPathOf, type Join, UNREACHABLE } from "./context.ts";
import { arrive, dispatch, fork, reachesEnd, withJoin } from "./flow.ts";
import {
  areAlike,
  type Form,
  fillSlots,
  findSources,
  formOf,
  hasSlots,
  instantiate,
  isNumeric,
  type Made,
  partsLike,
  sameForm,
} from "./forms.ts";
import { plainOf } from "./number-types.ts";
import { int, ZERO } from "./operands.ts";
import { decisionsOf, keepInSpare } from "./placement.ts";
import {
  type Cell,
  type Compound,
  literal,
  lookUp,
  partsOf,
  type Stack,
  type Typed,
  typed,
  unusable,
  type Value,
  withParts,
} from "./values.ts";
import type { Changes } from "./variables.ts";

/** A variable that takes more widenings than this keeps growing, as in `a = [a]`. */
const MAX_WIDENINGS = 12;

const STEPS_PER_ATTEMPT = 100;

const KEEPS_GROWING = unusable(
  "changing-shape",
  "This value has another shape in each turn of a loop. Make one array before the loop, and push() to it.",
);

const FROM_EARLIER_TURN = unusable(
  "outlives-turn",
  "This function, class or local array was made in an earlier turn of a loop, and ended with it. Make it before the loop, or swap two.",
);

interface Carry {
  /** The value before the loop, then each value at the end of a turn that widened the form. */
  samples: Value[];
  form: Form;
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
const solutions = (): Map<string, { find(): Cell | undefined; samples: Value[] }[]> => new Map();

/** The cell behind a variable: a stack's length, or the fields of an object that is in no view. */
function cellBehind({ value }: Cell): Cell | undefined {
  if (value?.kind === "stack") return value.length;
  return value?.kind === "aggregate" && value.keys && !value.contents.frozen ? value.cell : undefined;
}

/** Another attempt at the loops around this one makes its cells anew, so they are found again by the names in scope. */
function finderOf(cx: Context, cell: Cell): () => Cell | undefined {
  if (lookUp(cx.scope, cell.name) === cell) return () => lookUp(cx.scope, cell.name);
  const first = cell.value;
  for (let { scope } = cx; scope && first; scope = scope.parent) {
    for (const [name, holder] of scope.cells) {
      if (cellBehind(holder) !== cell) continue;
      return () => {
        if (cell.value) return cell;
        const now = lookUp(cx.scope, name);
        const behind = now && cellBehind(now);
        return behind?.value && haveSameFields(first, behind.value) ? behind : undefined;
      };
    }
  }
  return () => cell;
}

const haveSameFields = (a: Value, b: Value): boolean =>
  a.kind === "contents" && b.kind === "contents" ? `${a.keys}` === `${b.keys}` : a.kind === b.kind;

/** Whether a value means the same in any attempt at the loops around it. */
function isPlainData(value: Value): boolean {
  if (value.kind === "choice") return value.options.every(isPlainData);
  if (value.kind === "snapshot") return !!value.contents && isPlainData(value.contents);
  if (value.kind === "contents") return [...value.items, value.home].every(isPlainData);
  return value.kind === "literal" || isNumeric(value);
}

/** Replaces what cannot last into another turn. */
function surviving(value: Value, since: number): Value {
  if (value.kind === "closure" || value.kind === "class") return value.birth >= since ? FROM_EARLIER_TURN : value;
  if (value.kind === "aggregate") return value.cell.birth >= since ? FROM_EARLIER_TURN : value;
  const view = value.kind === "stack" ? value.view : value;
  if (view.kind !== "view" || view.root.space !== "local" || (view.birth ?? view.root.birth) < since) return value;
  return { ...FROM_EARLIER_TURN, avoid: view.root.keepInRegisters };
}

/** Applies `change` to the parts of `value` that are not objects, each with the same part of `other`. */
function zipParts(value: Value, other: Value, change: (part: Value, otherPart: Value) => Value): Value {
  if (!areAlike(value, other)) return value;
  if (value.kind !== "snapshot" && value.kind !== "contents") return change(value, other);
  const [parts, others] = [partsOf(value), partsLike(value, other)];
  if (!parts || !others) return value;
  return withParts(
    value as Compound,
    parts.map((part, n) => zipParts(part, others[n], change)),
  );
}

/** What follows from a whole literal at the top of the loop says nothing of its kind, and only that it changes. */
const asSample = (top: Value, next: Value): Value =>
  zipParts(next, top, (after, before) => {
    if (before.kind !== "literal" || after.kind !== "literal" || Object.is(before.value, after.value)) return after;
    if (typeof before.value === "bigint") return literal(BigInt(!before.value));
    return Number.isInteger(before.value) ? literal(Number(!before.value)) : after;
  });

/** A turn may give a plain number only because another variable has not yet turned out to be an `f32`. */
const superseded = (earlier: Value, latest: Value): Value =>
  zipParts(earlier, latest, (old, now) => {
    const isSingle = now.kind === "typed" && now.operand.type === "f32" && !plainOf(now);
    return isSingle && old.kind === "typed" && plainOf(old) ? now : old;
  });

const givenUp = (value: Value): Value =>
  value.kind === "contents" ? { ...value, items: value.items.map(() => KEEPS_GROWING) } : KEEPS_GROWING;

const countOf = (aliases: Aliases<Form>): number => [...aliases.values()].reduce((sum, { size }) => sum + size, 0);

/**
 * In `while (…) { const next = []; …; level = next; }` all turns have one memory for `next`. So at the end of each its items
 * are copied to a spare stack from before the loop, which `level` then names.
 */
function copyToSpares(cx: Context, spares: readonly (readonly [Cell, Stack])[], since: number): void {
  // Two names for one stack must not get a copy each.
  const copied = new Set<Value>();
  for (const [cell, spare] of spares) {
    const kept = dispatch(cx, cell.value as Value, (one) => {
      const root = one.kind === "stack" && !copied.has(one) ? one.view.root : undefined;
      if (!root || root.birth < since || root.array !== spare.view.root.array) return one;
      copied.add(one);
      cx.variables.set(spare.length, typed(ZERO));
      cx.call(cx.arrayMethod(" append") as Value, [one], spare);
      return spare;
    });
    cx.variables.set(cell, kept);
  }
}

/** Compiles `turn` as the body of a loop. Afterwards the state is as before, and the caller emits the loop. */
export function compileTurn(cx: Context, turn: () => void): Turn {
  const key = `${callPathOf(cx)} ${cx.node.start} ${cx.frame.turn}`;
  const spares = Array.from(
    decisionsOf(cx).spares.get(key) ?? [],
    ([name, make]) => [lookUp(cx.scope, name) as Cell, make()] as const,
  );
  const { node, variables, clock: since } = cx;
  const { mark } = variables;
  const rollBack = cx.checkpoint();
  const carries = new Map<Cell, Carry>();
  const beforeLoop = snapshots(cx);
  const initialOf = (cell: Cell): Value => beforeLoop(cell.value as Value);
  /** The state before the loop, and at the end of each attempt. */
  const ends: Changes[] = [new Map()];
  const tags: Operand[] = [];
  let aliases: Aliases<Form>;

  /** Whether the variable's form had to grow to take the sample. */
  const widen = (cell: Cell, sample: Value): boolean => {
    const initial = initialOf(cell);
    const carry = carries.get(cell) ?? { samples: [initial], form: formOf(cx, [initial], since) };
    const samples = carry.samples.map((one, n) => (n > 0 ? superseded(one, sample) : one));
    const form = formOf(cx, [...samples, sample], since, true);
    // A choice keeps its form when it is given one of its own options.
    if (sameForm(carry.form, form) && (carries.has(cell) || !hasSlots(form))) return false;
    const givesUp = samples.length > MAX_WIDENINGS;
    carry.samples = [...samples, givesUp ? givenUp(sample) : sample];
    carry.form = givesUp ? formOf(cx, carry.samples, since, true) : form;
    carries.set(cell, carry);
    return true;
  };
  const findAliases = (): Aliases<Form> => {
    const paths = ends.map((end) => {
      const sources: Source<Form>[] = [];
      for (const [cell, { form }] of carries) findSources(form, end.get(cell) ?? initialOf(cell), sources);
      return sources;
    });
    return aliasesAmong(cx, paths, since);
  };
  const renew = (): Variable[] => {
    const operands: Variable[] = [];
    const made: Made = new Map();
    for (const [cell, { form }] of carries) {
      variables.set(
        cell,
        instantiate(cx, form, (type) => operands[operands.push(cx.variable(type, cell.name)) - 1], made),
      );
    }
    linkAliases(aliases, made);
    return operands;
  };
  const slotsOf = (valueIn: (cell: Cell) => Value | undefined): Operand[] => {
    const slots: Operand[] = [];
    for (const [cell, { form }] of carries) fillSlots(cx, form, valueIn(cell), slots);
    return slots;
  };
  /** What the turn has done to the variables and objects from before the loop. */
  const stateAtEnd = (): Changes => {
    copyToSpares(cx, spares, since);
    const changes = [...variables.changesSince(mark)].filter(([cell]) => cell.birth < since);
    // Any other name for a spare meant the items that it had before.
    const isSpare = (value: Value): boolean =>
      spares.some(([, spare]) => value === spare || (value.kind === "view" && value.root === spare.view.root));
    const take = snapshots(cx, undefined, (value) => (isSpare(value) ? FROM_EARLIER_TURN : surviving(value, since)));
    const lasting = (cell: Cell, value: Value): Value => {
      if (value.kind === "choice") return { ...value, options: value.options.map((one) => lasting(cell, one)) };
      if (value.kind !== "stack" || lookUp(cx.scope, cell.name) !== cell) return take(value);
      if (spares.some(([owner, spare]) => owner === cell && spare === value)) return value;
      const isNew = value.view.root.birth >= since;
      return isNew ? { ...FROM_EARLIER_TURN, avoid: () => keepInSpare(cx, key, cell.name, value) } : take(value);
    };
    changes.sort(([a], [b]) => a.birth - b.birth);
    const values = changes.map(([cell, value]) => lasting(cell, value));
    retag(cx, values, since, tags);
    return new Map(changes.map(([cell], n) => [cell, values[n]]));
  };

  for (const { find, samples } of cx.once(solutions).get(key) ?? []) {
    const now = find();
    if (now?.value && !now.ended) for (const sample of samples) widen(now, sample);
  }

  for (;;) {
    cx.spend(STEPS_PER_ATTEMPT);
    aliases = findAliases();
    const initial = slotsOf(initialOf);
    const tops = renew();
    const take = snapshots(cx);
    const atTop = new Map([...carries.keys()].map((cell) => [cell, take(cell.value as Value)]));
    let changes: Changes = new Map();
    let repeats = false;
    const body = cx.collect(() => {
      cx.loops.push(since);
      repeats = reachesEnd(cx, turn);
      cx.loops.pop();
      cx.node = node;
      if (repeats) changes = stateAtEnd();
    });
    variables.undo(mark);
    for (const cell of changes.keys()) if (!cell.value) changes.delete(cell);
    ends.push(changes);

    // A fraction stays a literal for now, as it may yet turn out to meet an `f32`.
    const isFraction = ([cell, next]: [Cell, Value]): boolean =>
      !carries.has(cell) &&
      next.kind === "literal" &&
      cell.value?.kind === "literal" &&
      !Number.isInteger(cell.value.value);
    const widenAll = (entries: [Cell, Value][]): boolean =>
      entries.map(([cell, next]) => widen(cell, asSample(atTop.get(cell) ?? initialOf(cell), next))).includes(true);
    const entries = [...changes];
    const hasWidened = widenAll(entries.filter((entry) => !isFraction(entry))) || widenAll(entries.filter(isFraction));
    if (!hasWidened && countOf(findAliases()) === countOf(aliases)) {
      if (cx.loops.length === 0 && cx.doubts.length > 0) throw cx.doubts[0]();
      let next: Operand[] = tops;
      if (repeats) body.push(...cx.collect(() => (next = slotsOf((cell) => changes.get(cell)))));
      const solution = [...carries].map(([cell, { samples }]) => ({
        find: finderOf(cx, cell),
        samples: samples.slice(1).filter(isPlainData),
      }));
      cx.once(solutions).set(key, solution);
      const carried = tops.map((variable, n) => ({ variable, initial: initial[n], next: next[n] }));
      return { body, carried, repeats, finish: renew };
    }
    rollBack();
  }
}

export function leaveUnless(cx: Context, condition: Operand, end: Join): void {
  if (condition.kind === "variable") {
    fork(
      cx,
      condition,
      () => {},
      () => arrive(cx, end),
    );
  } else if (!condition.value) {
    arrive(cx, end);
    throw UNREACHABLE;
  }
}

/** Emits a loop, which control leaves only by a jump. */
export function repeat(cx: Context, turn: () => void): false {
  const { body, carried } = compileTurn(cx, turn);
  cx.emit({ kind: "loop", carried, body, site: cx.site });
  return false;
}

/** A loop over `0 <= index < length()`, which needs no checks. */
export function countedLoop(cx: Context, length: () => Operand, turn: (index: Operand) => void): void {
  withJoin(cx, "break", (end) => {
    const counter = cx.newCell("index");
    cx.variables.set(counter, typed(ZERO));
    repeat(cx, () => {
      const { operand: index } = counter.value as Typed;
      leaveUnless(cx, cx.compute("lt", [index, length()]), end);
      turn(index);
      cx.variables.set(counter, typed(cx.compute("add", [index, int(1)])));
    });
    cx.variables.end(counter);
    return undefined;
  });
}
