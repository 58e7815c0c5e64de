// The last passes over the vector IR.
import { bitsOf } from "../../ir/types.ts";
import type { Context } from "./context.ts";
import { TRUE } from "./emitter.ts";
import {
  type Access,
  forEachInstruction,
  type Instruction,
  listsOf,
  type Register,
  readsOf,
  type StoredType,
  writesOf,
} from "./instructions.ts";

const PURE: ReadonlySet<Instruction["kind"]> = new Set([
  "compute",
  "move",
  "given",
  "lanes",
  "summarise",
  "extract",
  "permute",
  "load",
]);

/** Drops what only feeds registers that nothing needs, such as guards that no access came to use. */
export function removeUnused(body: Instruction[], keep: readonly Register[]): void {
  const sources = new Map<Register, Register[]>();
  const pending = [...keep];
  forEachInstruction(body, (instruction) => {
    const reads = readsOf(instruction);
    if (!PURE.has(instruction.kind)) pending.push(...reads);
    else for (const result of writesOf(instruction)) sources.set(result, [...(sources.get(result) ?? []), ...reads]);
  });
  const needed = new Set<Register>();
  for (let next = pending.pop(); next; next = pending.pop()) {
    if (!needed.has(next)) for (const source of sources.get(next) ?? []) pending.push(source);
    needed.add(next);
  }
  function prune(list: Instruction[]): void {
    let kept = 0;
    for (const instruction of list) {
      const lists = listsOf(instruction);
      for (const inner of lists) prune(inner);
      const isEmpty = lists.length > 0 && lists.every((inner) => inner.length === 0);
      const isUnused = PURE.has(instruction.kind) && !writesOf(instruction).some((result) => needed.has(result));
      if (!isUnused && !(isEmpty && instruction.kind !== "loop" && instruction.kind !== "eachLane"))
        list[kept++] = instruction;
    }
    list.length = kept;
  }
  prune(body);
}

/** What one loop over the warps does with registers. */
interface Stretch {
  readonly body: Instruction[];
  /** Registers whose earlier value may show: all but those that it sets before anything else. */
  readonly needs: Set<Register>;
  readonly writes: Set<Register>;
}

function describeStretch(body: Instruction[]): Stretch {
  const stretch: Stretch = { body, needs: new Set(), writes: new Set() };
  // A register that is set under a condition has either been set before in the same stretch, or is set on every path.
  forEachInstruction(body, (instruction) => {
    const own = instruction.kind === "eachLane" ? instruction.output?.scalar : undefined;
    for (const read of readsOf(instruction)) if (read !== own && !stretch.writes.has(read)) stretch.needs.add(read);
    for (const written of writesOf(instruction)) stretch.writes.add(written);
  });
  return stretch;
}

/** Gives each warp its own copy, in scratch memory, of every register that carries a value across a barrier. */
export function keepAcrossBarriers({ out, frame, layout, warpIndex }: Context, body: Instruction[]): void {
  const stretches: Stretch[] = [];
  const blockWide = new Set<Register>();
  function survey(list: Instruction[]): void {
    for (const instruction of list) {
      for (const written of writesOf(instruction)) blockWide.add(written);
      if (instruction.kind === "eachWarp") stretches.push(describeStretch(instruction.body));
      else for (const inner of listsOf(instruction)) survey(inner);
    }
  }
  survey(body);

  const storedType = ({ type }: Register): StoredType => (type === "bool" ? "i32" : type);
  const bytesOf = (kept: Register): number => (bitsOf(kept.type) / 8) * (kept.vector ? layout.lanes : 1);
  const offsets = new Map<Register, number>();
  for (const kept of stretches.flatMap(({ needs }) => [...needs])) {
    if (!blockWide.has(kept) && !offsets.has(kept)) offsets.set(kept, frame.reserve(bytesOf(kept) * layout.warps));
  }
  const accessTo = (kept: Register): Access => {
    const address = frame.advance(frame.scratchAt(offsets.get(kept) as number), warpIndex, bytesOf(kept));
    return { type: storedType(kept), address, spread: kept.vector ? 1 : undefined, mask: TRUE };
  };

  for (const { body: stretch, needs, writes } of stretches) {
    const inner = stretch.splice(0);
    out.into(stretch, () => {
      for (const kept of needs) {
        if (!offsets.has(kept)) continue;
        const loaded = out.load(kept.type === "bool" ? "i32" : kept.type, accessTo(kept));
        out.move(kept, kept.type === "bool" ? out.compute("ne", loaded, 0) : loaded);
      }
      for (const instruction of inner) out.add(instruction);
      for (const kept of writes) {
        if (offsets.has(kept)) out.store(accessTo(kept), kept.type === "bool" ? out.toInteger(kept) : kept);
      }
    });
  }
}
