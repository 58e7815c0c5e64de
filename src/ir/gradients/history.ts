/**
 * Puts memory back as it was, so that code which reads it can run again.
 *
 * While a bookmark watches a location, each store first pushes the old value on a log, and going back pops the log.
 * The logs of several threads have no order among them. So where the way back passes a barrier, the block takes a
 * snapshot of its shared arrays instead, of which each thread keeps a part.
 */
import { elementCount } from "../../core/shapes.ts";
import { memoised } from "../maps.ts";
import type { ArrayMemory, Atomic, Dim3, Memory, Operand, Place, Statement, Type } from "../nodes.ts";
import { loadedType } from "../types.ts";
import { type Carrier, type Location, locationOf, locationsIn, type Refusal } from "./activity.ts";
import { int, placeIn, type Writer } from "./writer.ts";

/** Memory for the columns of logs that is not the thread's own. Only a launch of one thread can have it. */
export interface LogRoom {
  readonly capacity: Operand;
  column(type: Type): Memory;
}

export interface Circumstances {
  readonly blockDim: Dim3;
  /** What lets threads see each other's stores. */
  readonly hasBarriers: boolean;
  readonly hasWarpSyncs: boolean;
  /** No two threads of a block meet there, whatever orders them. */
  isOwn(location: Location): boolean;
  readonly room?: LogRoom;
}

export interface Bookmark {
  /** The heights of its logs now. The first ones are those at the bookmark itself. */
  heights(): Operand[];
  readonly first: readonly Operand[];
  rewind(heights?: readonly Operand[]): void;
  /** Ends the watch. `last` may change memory freely, as long as that is only what this bookmark covers. */
  close(last?: () => void): void;
}

interface Log {
  readonly height: Place;
  /** Set by the first store, whose indices tell how many columns there are. The last column holds the values. */
  entries?: { readonly place: Place; readonly columns: readonly Memory[] };
  /** Where the columns are declared. */
  readonly declarations: Statement[];
}

const LOCAL_LOG_ENTRIES = 1024;

const OUT_OF_ROOM =
  " stores into one array would have to be undone for its gradient, and there is no room for more. Keep what " +
  "changes in variables or plain arrays, write each value to an element of its own, or split the work into more launches.";

const UNORDERED =
  "This store changes memory that the gradient must read again, while other threads may see it. Write the new " +
  "values to another view or array.";

export class History {
  readonly ties = new Map<Statement, Location>();
  /** They count only if that value or location turns out to be needed. */
  readonly refusals = new Map<Carrier, Refusal>();
  readonly #out: Writer;
  readonly #circumstances: Circumstances;
  readonly #watched = new Map<Location, Log>();
  /** The columns of closed logs, for the next log of the same location. */
  readonly #spare = memoised((_: Location): (readonly Memory[])[] => []);

  constructor(out: Writer, circumstances: Circumstances) {
    this.#out = out;
    this.#circumstances = circumstances;
  }

  /** Notes the state of these locations. `passesBarrier` must be set before any statement that has a barrier. */
  bookmark(locations: readonly Location[], passesBarrier: boolean): Bookmark {
    const watched = this.#watched;
    const isSnapped = ({ memory }: Location): boolean => passesBarrier && memory.space === "shared";
    const suspended = [...watched].filter(([location]) => isSnapped(location));
    const needed = locations.filter(isSnapped);
    const restore = this.#snapshot(new Set([...needed, ...suspended.map(([location]) => location)]));
    for (const [location] of suspended) watched.delete(location);

    const logged = locations.filter((location) => !isSnapped(location));
    const own = logged.filter((location) => !watched.has(location));
    for (const location of own) watched.set(location, this.#open());
    const logs = logged.map((location) => watched.get(location)!);
    const heights = (): Operand[] => logs.map(({ height }) => this.#out.load(height));
    const first = heights();
    return {
      first,
      heights,
      rewind: (wanted = first) => {
        for (const [n, log] of logs.entries()) this.#pop(log, wanted[n]);
        restore(needed);
      },
      close: (last) => {
        for (const location of own) this.#close(location);
        last?.();
        restore(suspended.map(([location]) => location));
        for (const [location, log] of suspended) watched.set(location, log);
      },
    };
  }

  beforeStore(place: Place): void {
    const out = this.#out;
    const location = locationOf(place);
    const log = this.#watched.get(location);
    if (!log) return;
    const { room, hasBarriers, hasWarpSyncs, isOwn } = this.#circumstances;
    const entry = [...place.indices, out.load(place)];
    const { columns } = log.entries ?? this.#furnish(log, place, entry);
    const [values] = locationsIn(columns.at(-1)!);
    const { space } = place.memory;
    const mayBeSeen = (space !== "local" && hasWarpSyncs) || (space === "argument" && hasBarriers);
    if (mayBeSeen && !isOwn(location)) this.refusals.set(values, { site: out.site, reason: UNORDERED });
    const [height, capacity] = [out.load(log.height), room?.capacity ?? int(LOCAL_LOG_ENTRIES)];
    const fits = out.compute("lt", height, capacity);
    this.ties.set(out.require(fits, "gradient-out-of-room", "more than ", capacity, OUT_OF_ROOM), values);
    for (const [n, column] of columns.entries()) out.store(placeIn(column, height), entry[n]);
    out.store(log.height, out.compute("add", height, 1));
  }

  /** Other threads have a hand in an atomic, so it can be neither undone, nor trusted to give the same again. */
  beforeAtomic({ result, place, operation, site }: Atomic): void {
    const location = locationOf(place);
    const commutes = ["add", "sub", "min", "max", "and", "or", "xor"].includes(operation);
    this.refusals.set(result, {
      site,
      reason:
        "What this atomic returns depends on the order of the threads, so the gradient cannot compute it again. " +
        "Store it in a view in one launch, and use it in the next.",
    });
    if (place.memory.space === "shared" && commutes && !this.#watched.has(location)) return;
    this.refusals.set(location, {
      site,
      reason: "The kernel also reads what this atomic changes. Read it in a later launch.",
    });
  }

  #open(): Log {
    const out = this.#out;
    const height = placeIn(out.scratch("height", "i32", 1), int(0));
    out.store(height, int(0));
    return { height, declarations: out.statements };
  }

  #furnish(log: Log, place: Place, entry: readonly Operand[]): NonNullable<Log["entries"]> {
    const { room } = this.#circumstances;
    const column = ({ type: element }: Operand): Memory =>
      room?.column(element) ?? { space: "local", name: "log", element, shape: [LOCAL_LOG_ENTRIES], unzeroed: true };
    const columns = this.#spare(locationOf(place)).pop() ?? entry.map(column);
    const clears = columns.flatMap((memory) =>
      memory.space === "local" ? [{ kind: "clear", site: this.#out.site, memory } as const] : [],
    );
    log.declarations.unshift(...clears);
    log.entries = { place, columns };
    return log.entries;
  }

  #close(location: Location): void {
    const { entries } = this.#watched.get(location)!;
    if (entries) this.#spare(location).push(entries.columns);
    this.#watched.delete(location);
  }

  #pop({ height, entries }: Log, wanted: Operand): void {
    if (!entries) return;
    const out = this.#out;
    const top = out.compute("sub", out.load(height), 1);
    out.count(int(0), out.compute("sub", out.load(height), wanted), [], (popped) => {
      const row = out.compute("sub", top, popped);
      const entry = entries.columns.map((column) => out.load(placeIn(column, row)));
      out.store({ ...entries.place, indices: entry.slice(0, -1) }, entry.at(-1)!);
      return [];
    });
    out.store(height, wanted);
  }

  /** Gives the function that puts some of these shared arrays back. */
  #snapshot(locations: ReadonlySet<Location>): (wanted: readonly Location[]) => void {
    const out = this.#out;
    const { blockDim } = this.#circumstances;
    const threads = elementCount(blockDim);
    const parts = new Map<Location, ArrayMemory>();
    for (const location of locations) {
      const length = Math.ceil(elementCount((location.memory as ArrayMemory).shape) / threads);
      parts.set(location, out.scratch("snapshot", loadedType(location.type), length));
    }
    const copy = (wanted: readonly Location[], move: (shared: Place, own: Place) => void): void => {
      if (wanted.length === 0) return;
      out.barrier();
      const thread = ([2, 1, 0] as const).reduce(
        (outer, axis) => out.compute("add", out.compute("mul", outer, blockDim[axis]), out.position("threadIdx", axis)),
        int(0),
      );
      for (const location of wanted) {
        const [memory, part] = [location.memory as ArrayMemory, parts.get(location)!];
        out.count(int(0), int(part.shape[0]), [], (k) => {
          const n = out.compute("add", out.compute("mul", k, threads), thread);
          out.if(out.compute("lt", n, elementCount(memory.shape)), () =>
            move(placeIn(memory, ...out.unflatten(n, memory.shape)), placeIn(part, k)),
          );
          return [];
        });
      }
      out.barrier();
    };
    copy([...locations], (shared, own) => out.store(own, out.load(shared)));
    return (wanted) => copy(wanted, (shared, own) => out.store(shared, out.load(own)));
  }
}
