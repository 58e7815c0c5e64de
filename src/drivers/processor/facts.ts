// What a launch lets its code assume.
import { type LaunchFacts, viewFacts } from "../../codegen/facts.ts";
import { sizeOf } from "../../core/element-types.ts";
import { elementCount, sameShape } from "../../core/shapes.ts";
import type { Program } from "../../ir/nodes.ts";
import type { Launch, LaunchView } from "../../runtime/driver.ts";
import { costOf } from "./division.ts";
import { planUpdates } from "./tables.ts";

type Layout = Pick<LaunchView, "shape" | "pitches">;

/** It holds no memory, which it would keep from being freed. */
const lastOf = new WeakMap<Program, { readonly layouts: readonly Layout[]; readonly facts: LaunchFacts }>();

function sameLayouts(a: readonly Layout[], b: readonly Layout[]): boolean {
  for (let n = 0; n < a.length; n++) {
    if (!sameShape(a[n].shape, b[n].shape) || !sameShape(a[n].pitches, b[n].pitches)) return false;
  }
  return true;
}

/** Rows of these lengths are long enough for lanes that gather, and for those that do not. */
const LONG_RAGGED_ROWS = [64, 24];
/** With so many rows, what they gather from has outgrown the core's cache. A vector has more misses under way at once. */
const [MANY_ROWS, LEAST_MISSING_TURNS] = [2 ** 18, 16];

/** The largest view is taken to be the one that the rows are cut from. */
function raggedTurnsOf({ program, views, sweep }: Launch): number | undefined {
  if (sweep === undefined || !costOf(program).isRagged) return undefined;
  const largest = Math.max(...views.map(({ shape }) => elementCount(shape)));
  if (sweep >= MANY_ROWS && LEAST_MISSING_TURNS * sweep <= largest) return LONG_RAGGED_ROWS[0];
  return LONG_RAGGED_ROWS.find((turns) => turns * sweep <= largest);
}

/** A vector has at most twice as many lanes as the last of these. */
const FEW_TURNS = [8, 32];
/** Work on smaller views is not worth another version of the kernel. */
const LEAST_LONG_ELEMENTS = 2 ** 17;

function turnsPerThreadOf({ program, views, sweep }: Launch, threads: number): number | undefined {
  const few = sweep !== undefined && FEW_TURNS.find((turns) => sweep <= turns * threads);
  return few && costOf(program).loops && views.some(({ shape }) => elementCount(shape) >= LEAST_LONG_ELEMENTS)
    ? few
    : undefined;
}

/** Most launches repeat the layouts of their kernel's last one, and then get the very same object. */
export function factsOf(launch: Launch, threads: number, cancellable = false): LaunchFacts {
  const { program, views, aliased, sweep } = launch;
  const hasTables = planUpdates(launch, threads) !== undefined;
  const raggedTurns = raggedTurnsOf(launch);
  const turnsPerThread = turnsPerThreadOf(launch, threads);
  const last = lastOf.get(program);
  const isSweep = sweep !== undefined;
  const isAlike =
    last?.facts.aliased === aliased && last.facts.sweep === isSweep && last.facts.cancellable === cancellable;
  const isPlannedAlike =
    isAlike &&
    last.facts.hasTables === hasTables &&
    last.facts.raggedTurns === raggedTurns &&
    last.facts.turnsPerThread === turnsPerThread;
  if (isPlannedAlike && sameLayouts(last.layouts, views)) return last.facts;
  const layouts = views.map(({ shape, pitches }) => ({ shape, pitches }));
  const facts = {
    views: layouts.map(({ shape, pitches }, index) => viewFacts(sizeOf(program.views[index].element), shape, pitches)),
    aliased,
    sweep: isSweep,
    hasTables,
    raggedTurns,
    turnsPerThread,
    cancellable,
  };
  lastOf.set(program, { layouts, facts });
  return facts;
}
