/**
 * JavaScript's arrays in a thread's own memory, where `placement.ts` sends those that data index, and stacks. Such an
 * array is a view. The items of a plain one have a form, as a variable of a loop has, and each slot of it is a memory.
 */
import type { ScalarType } from "../../core/element-types.ts";
import type { ArrayMemory, Operand, Type } from "../../ir/nodes.ts";
import { constant, loadedType } from "../../ir/types.ts";
import { liveAliases, snapshots, snapshotsIn } from "./aliasing.ts";
import { countedLoop } from "./carrying.ts";
import type { Context, Frame } from "./context.ts";
import { either, formOf, instantiate, sameForm, slotsFor } from "./forms.ts";
import { checkedIndex } from "./indices.ts";
import { int, ZERO } from "./operands.ts";
import { decisionsOf, keepInRegisters, letItemsChange, type Plan, stackPlan, turnIntoStack } from "./placement.ts";
import { detached, detachItems, IS_COPY, itemIn } from "./stack-items.ts";
import { store } from "./stores.ts";
import {
  ABSENT,
  type Contents,
  describe,
  knownValue,
  optionsOf,
  type Root,
  type Stack,
  type Typed,
  typed,
  UNDEFINED,
  type Unusable,
  type Value,
  type View,
} from "./values.ts";
import { load, narrow, viewOfMemory, viewOfRoot } from "./views.ts";

const DEFAULT_STACK = 64;
/** More equal items than this are written by a loop. */
const MOST_FILLED_AT_ONCE = 16;
/** Items that take more widenings than this hold something that is made anew each time. */
const MAX_WIDENINGS = 32;

/** The memory of an array, or of all those that a run-time index chooses among. */
interface Block {
  readonly plan: Plan;
  readonly shape: number[];
  readonly whole: View;
  /** Where it was cleared. Later rows are still zeros if no path has parted or joined since. */
  readonly body: Context["body"];
  readonly arrivals: number;
}

/** Narrowing finds a cheaper type for the numbers in an `f64` memory, as it does for a variable. */
function newMemory(
  cx: Context,
  element: ScalarType,
  shape: number[],
  name: () => string,
  isPlain = false,
  unzeroed = false,
): ArrayMemory {
  const content = isPlain && element === "f64" ? { content: cx.variable("f64") } : {};
  const memory: ArrayMemory = {
    space: "local",
    element,
    shape,
    unzeroed,
    ...content,
    get name() {
      return name();
    },
  };
  cx.emit({ kind: "clear", memory, site: cx.site });
  if (unzeroed) {
    // To pop from an empty stack loads its first item, if only to drop it.
    const place = { memory, indices: shape.map(() => ZERO), type: element, offset: 0 };
    cx.emit({ kind: "store", place, value: constant(loadedType(element), 0), site: cx.site });
  }
  return memory;
}

/** What memory can hold of the value. The objects in it become read-only, as their copies will not follow them. */
function asItem(cx: Context, plan: Plan, root: Root, value: Value): Value {
  const { birth } = root;
  const frozen: Unusable = { ...IS_COPY, avoid: () => letItemsChange(plan) };
  const refuse = (problem: string): never => {
    keepInRegisters(plan);
    return cx.fail("changing-shape", `An array whose length changes at run time cannot hold ${problem}`);
  };
  const item = snapshots(cx, undefined, (part) => {
    if (part.kind === "aggregate" && cx.loops.some((since) => since > birth && since <= part.cell.birth)) {
      refuse("instances of a class that each turn of a loop defines anew. Define it before the loop.");
    }
    // The home of an item that is changed where it is.
    if (part.kind === "view" && part.root.storage && part.axes.length === 0) cx.usable(frozen);
    const isLocal = part.kind === "stack" || (part.kind === "view" && part.root.space === "local");
    const isMadeHere = isLocal || ((part.kind === "closure" || part.kind === "class") && part.birth >= 0);
    return isMadeHere ? refuse(`${describe(part)} that the kernel has made. Keep an index instead.`) : cx.usable(part);
  })(value);
  for (const snapshot of snapshotsIn([item])) {
    const { object } = snapshot;
    const contents = snapshot.contents as Contents;
    if (optionsOf(contents.home).some((home) => home.kind === "view" && !home.root.frozen)) {
      refuse("a struct that a store may change. Keep its index, or a copy, as in { ...ps[i] }.");
    }
    const { keys, items } = contents;
    const isMoved = plan.ownsItems && !contents.frozen && optionsOf(item).includes(snapshot);
    const copy: Contents = { kind: "contents", keys, items, home: UNDEFINED, frozen: isMoved ? undefined : frozen };
    Object.assign(snapshot, { tag: typed(ZERO), contents: copy });
    if (object.cell.birth < 0) continue;
    for (const one of [object, ...liveAliases(object)]) {
      const kept = { ...one.contents, frozen: one.contents.frozen ?? frozen };
      cx.variables.set(one.cell, isMoved ? detached(kept, root) : kept);
    }
  }
  return item;
}

function plainRoot(cx: Context, plan: Plan, shape: number[], name: () => string, isStack: boolean): Root {
  const formFor = (samples: readonly Value[]) => formOf(cx, samples, 0, true);
  const form = plan.samples.length > 0 ? formFor(plan.samples) : undefined;
  const slots = form ? slotsFor(cx, form, undefined) : [];
  const memories = slots.map(({ type }) => newMemory(cx, type, shape, name, true, isStack));
  const placeOf = (slot: number, indices: readonly Operand[]) => {
    const memory = memories[slot];
    return { memory, indices, type: memory.element, offset: 0 };
  };
  const storage: Root["storage"] = {
    read(indices) {
      let slot = 0;
      const fill = (type: Type): Operand => {
        const result = cx.variable(type);
        cx.emit({ kind: "load", result, place: placeOf(slot++, indices), site: cx.site });
        return result;
      };
      return form ? instantiate(cx, form, fill) : ABSENT;
    },
    write(indices, value) {
      const { samples } = plan;
      const item = asItem(cx, plan, root, value);
      if (samples.length === 0 || !sameForm(formFor(samples), formFor([...samples, item]))) {
        if (samples.push(item) > MAX_WIDENINGS) {
          keepInRegisters(plan);
          cx.fail("changing-shape", "This array's items take too many shapes. Give them all the same fields.");
        }
        decisionsOf(cx).isStale = true;
      }
      if (!form || decisionsOf(cx).isStale) return;
      for (const [slot, operand] of slotsFor(cx, form, item).entries()) {
        cx.emit({ kind: "store", place: placeOf(slot, indices), value: operand, site: cx.site });
      }
    },
  };
  const locate = (): never => cx.fail("bad-argument", "This takes a view or a typed array, not a plain array.");
  const root: Root = { element: "f64", space: "local", birth: cx.clock++, homes: new Map(), locate, storage };
  return root;
}

function newBlock(cx: Context, plan: Plan, length: number, element: ScalarType | undefined, isStack = false): Block {
  const shape = plan.isPooled ? [1, length] : [length];
  let suggested: string | undefined;
  const name = (): string => suggested ?? "array";
  const more = {
    array: element ?? "plain",
    keepInRegisters: () => keepInRegisters(plan),
    letGrow: plan.place === "memory" ? () => turnIntoStack(plan) : undefined,
    suggestName(given: string): void {
      suggested ??= given;
    },
  } as const;
  const whole = element
    ? viewOfMemory(cx, newMemory(cx, element, shape, name), shape.map(int), more)
    : viewOfRoot(Object.assign(plainRoot(cx, plan, shape, name, isStack), more), shape.map(int));
  return { plan, shape, whole, body: cx.body, arrivals: cx.arrivals };
}

/** Drops the stores of zeros, which memory that has just been cleared does not need. */
function withoutZeros(cx: Context, write: () => void): void {
  for (const statement of cx.collect(write)) {
    const isZero =
      statement.kind === "store" && statement.value.kind === "constant" && Object.is(Number(statement.value.value), 0);
    if (!isZero) cx.body.push(statement);
  }
}

function initialise(cx: Context, view: View, items: readonly Value[], isZeroed: boolean): void {
  const put = (index: Operand, item: Value): void => store(cx, narrow(cx, view, 0, index), item);
  const putFirst = (n: number): void =>
    isZeroed ? withoutZeros(cx, () => put(int(n), items[n])) : put(int(n), items[n]);
  if (items.length <= MOST_FILLED_AT_ONCE || items.some((item) => item !== items[0])) {
    for (const n of items.keys()) putFirst(n);
    return;
  }
  const emitted = cx.body.length;
  putFirst(0);
  if (cx.body.length === emitted) return;
  countedLoop(
    cx,
    () => int(items.length),
    (index) => put(index, items[0]),
  );
}

/** Without `items`, the caller writes each before anything reads it. */
export function arrayInMemory(
  cx: Context,
  plan: Plan,
  length: number,
  element?: ScalarType,
  items?: readonly Value[],
): View {
  const earlier = plan.isPooled ? (cx.rows as Block[]).filter((block) => block.plan === plan) : [];
  const block = earlier[0] ?? newBlock(cx, plan, length, element);
  let view = block.whole;
  if (plan.isPooled) {
    cx.rows.push(block);
    block.shape[0] = earlier.length + 1;
    view = { ...narrow(cx, view, 0, int(earlier.length)), birth: cx.clock++ };
  }
  if (items) initialise(cx, view, items, block.body === cx.body && block.arrivals === cx.arrivals);
  return view;
}

/** The option of the nearest function that has it. */
export function stackCapacity(cx: Context): number {
  for (let frame: Frame | undefined = cx.frame; frame; frame = frame.caller) {
    const { stack } = frame.definition.options;
    if (stack !== undefined) return stack;
  }
  return DEFAULT_STACK;
}

export const overflowMessage = (capacity: Operand): (string | Operand)[] => [
  "this array is full, with ",
  capacity,
  " items. Give the kernel a larger option stack, as in { stack: 256 }.",
];

export function newStack(cx: Context, plan: Plan, items: readonly Value[], element?: ScalarType): Stack {
  const view = newBlock(cx, plan, Math.max(stackCapacity(cx), items.length), element, true).whole;
  initialise(cx, view, items, false);
  const length = cx.newCell("length");
  cx.variables.set(length, typed(int(items.length)));
  const planSpare = (): (() => Stack) => {
    const own = stackPlan();
    return () => newStack(cx, own, [], element);
  };
  return { kind: "stack", view, length, planSpare };
}

const lengthOf = (stack: Stack): Operand => (stack.length.value as Typed).operand;

/** `stack[key] = value`, which appends if the key is the length. Without a key it always does. */
export function storeInStack(cx: Context, stack: Stack, key: Value | undefined, value: Value): void {
  const [length, [capacity]] = [lengthOf(stack), stack.view.extents];
  const longer = cx.compute("add", [length, int(1)]);
  const index = key ? checkedIndex(cx, key, longer) : length;
  cx.require(cx.compute("lt", [index, capacity]), "stack-overflow", ...overflowMessage(capacity));
  if (key) detachItems(cx, stack.view.root);
  store(cx, narrow(cx, stack.view, 0, index), value);
  cx.variables.set(stack.length, typed(key ? cx.compute("max", [length, cx.compute("add", [index, int(1)])]) : longer));
}

export function popFromStack(cx: Context, stack: Stack): Value {
  const length = lengthOf(stack);
  if (knownValue(typed(length)) === 0) return ABSENT;
  const shorter = cx.compute("max", [cx.compute("sub", [length, int(1)]), ZERO]);
  cx.variables.set(stack.length, typed(shorter));
  detachItems(cx, stack.view.root);
  const slot = narrow(cx, stack.view, 0, shorter);
  const item = slot.root.storage ? itemIn(cx, slot, true) : load(cx, slot);
  return either(cx, cx.compute("lt", [ZERO, length]), item, ABSENT);
}

/** `stack.length = value`, which may only make it shorter. */
export function truncateStack(cx: Context, stack: Stack, value: Value): void {
  detachItems(cx, stack.view.root);
  cx.variables.set(stack.length, typed(checkedIndex(cx, value, cx.compute("add", [lengthOf(stack), int(1)]))));
}
