// Whether a launch's updates go to tables of each call's own, straight to their views from one call, or through locks.
import type { Privatisation } from "../../codegen/simd/passes/private-updates.ts";
import { roundUp, sizeOf } from "../../core/element-types.ts";
import type { Launch, LaunchView } from "../../runtime/driver.ts";
import { callsOf, costOf, divideLaunch, turnsOf } from "./division.ts";

export interface UpdatePlan {
  /** The most calls that the launch should be cut into, as each clears and merges its tables. */
  readonly calls: number;
  /** The one call updates the views themselves. */
  readonly isDirect: boolean;
}

// Rough cycles.
const STATEMENT = 0.25;
const PLAIN_UPDATE = 2;
const LOCKED_UPDATE = 25;
/** To clear an element of a table, and to look at it again. */
const TABLE_ELEMENT = 1;
/** To add it to the view as part of a vector, whose line another core may have. */
const MERGED_ELEMENT = 4;
/** To call other threads and wait for them. */
const TEAMWORK = 10_000;

/** The share of the work that tables may take for the sake of an even load. Even turns need little, and mostly run in lanes. */
const [BALANCING_SHARE, EVEN_BALANCING_SHARE] = [0.03, 0.002];
/** For each thread, which keeps them until the device closes. */
const MOST_TABLE_BYTES = 2 ** 24;
/** The longest vector: 64 lanes of 8 bytes. */
const TABLE_ALIGNMENT = 512;

const DIRECT: UpdatePlan = { calls: 1, isDirect: true };

/** From the view's first element to its lowest one, and the bytes of a table that has room for all. */
export function spanOf({ shape, pitches }: LaunchView, elementBytes: number): [lowest: number, bytes: number] {
  let [lowest, bytes] = [0, elementBytes];
  for (const [axis, pitch] of pitches.entries()) {
    const reach = Math.max(shape[axis] - 1, 0) * pitch;
    lowest += Math.min(reach, 0);
    bytes += Math.abs(reach);
  }
  return [lowest, roundUp(bytes, TABLE_ALIGNMENT)];
}

function sizeOfTables({ tables }: Privatisation, { program, views }: Launch): { bytes: number; elements: number } {
  let [bytes, elements] = [0, 0];
  for (const { view, type } of tables) {
    const [, size] = spanOf(views[view], sizeOf(program.views[view].element));
    bytes += size;
    elements += size / sizeOf(type);
  }
  return { bytes, elements };
}

/** There is no plan where locks cost least, as for a few updates scattered over a large view. */
export function planUpdates(launch: Launch, threads: number): UpdatePlan | undefined {
  const cost = costOf(launch.program);
  const { privatisation } = cost;
  if (!privatisation || launch.aliased) return undefined;
  const team = Math.min(threads, callsOf(divideLaunch(cost, launch, threads)));
  if (team === 1 && privatisation.isExclusive) return DIRECT;

  const turns = turnsOf(cost, launch);
  const updates = turns * privatisation.updates;
  const work = turns * privatisation.statements * STATEMENT + updates * PLAIN_UPDATE;
  const { bytes, elements } = sizeOfTables(privatisation, launch);
  // Updates tend to cluster, so about half of the elements that could have changed are merged.
  const merge = privatisation.isExclusive ? MERGED_ELEMENT : LOCKED_UPDATE;
  const upkeep = elements * TABLE_ELEMENT + (Math.min(elements, updates / team) * merge) / 2;
  const canCopy = bytes <= MOST_TABLE_BYTES && privatisation.tables.every(({ reducer }) => reducer);
  const share = cost.isEven ? EVEN_BALANCING_SHARE : BALANCING_SHARE;
  const inTables = { calls: team * Math.ceil((work * share) / (team * upkeep)), isDirect: false };
  if (canCopy && upkeep <= TEAMWORK) return inTables;

  const withTables = canCopy ? TEAMWORK + work / team + upkeep : Number.POSITIVE_INFINITY;
  const withLocks = TEAMWORK + (work + updates * LOCKED_UPDATE) / team;
  if (privatisation.isExclusive && work <= Math.min(withTables, withLocks)) return DIRECT;
  return withTables <= withLocks ? inTables : undefined;
}
