import { roundUp, sizeOf } from "../../core/element-types.ts";
import { containsEffect, Effect, hasEffect } from "../../ir/effects.ts";
import type { ArrayMemory, Memory, Program } from "../../ir/nodes.ts";
import { constant } from "../../ir/types.ts";
import { forEachStatement, memoriesOf } from "../../ir/walk.ts";
import type { LaunchFacts } from "../facts.ts";
import type { VectorBuilder } from "../vector-ir/builder.ts";
import type { Input, Register, SimdMachine, WarpLayout } from "../vector-ir/instructions.ts";
import { CACHE_LINE_BYTES } from "../vector-ir/instructions.ts";
import { MERGE_LOCKS } from "./passes/private-updates.ts";
import type { Values } from "./values.ts";

/** Where a memory's elements are. */
export interface Placement {
  readonly address: Input;
  /** The bytes from there to the first element, for the arrays that share scratch memory. */
  readonly start?: number;
  readonly pitches: readonly Input[];
  /** For `local` arrays, which keep the lanes of each element side by side: the bytes from one warp's copy to the next. */
  readonly warpPitch?: number;
  /** Shared by the memories that may overlap, where there are such. */
  readonly region?: object;
  readonly wide?: boolean;
  readonly isLarge?: boolean;
  readonly streams?: boolean;
}

/** What a call is given: its arguments, and the worker's scratch memory, of which it hands out parts. */
export class CallFrame {
  readonly gridDim: readonly Register[];
  readonly addressType: SimdMachine["addressType"];
  scratchBytes = 0;
  readonly #out: VectorBuilder;
  readonly scratch: Register;
  readonly #firstTableSlot: number;
  readonly #placements = new Map<Memory, Placement>();

  constructor(
    out: VectorBuilder,
    values: Values,
    program: Program,
    facts: LaunchFacts,
    layout: WarpLayout,
    machine: SimdMachine,
    transposed: ReadonlySet<Memory>,
  ) {
    this.#out = out;
    const { addressType } = machine;
    this.addressType = addressType;
    this.scratch = out.given(addressType, { of: "scratch" }, "scratch");
    let slot = 0;
    const argument = (type: Register["type"], name?: string): Register =>
      out.given(type, { of: "argument", slot: slot++ }, name);
    this.gridDim = ["x", "y", "z"].map((axis) => argument("i32", `blocks_${axis}`));
    for (const scalar of program.scalars) values.bind(scalar, argument(scalar.type));

    const read = new Set<Memory>();
    forEachStatement(program.body, (statement) => {
      if ("place" in statement && hasEffect(statement, Effect.reads)) read.add(statement.place.memory);
    });
    for (const [n, view] of program.views.entries()) {
      const { pitches: known, wide, streams } = facts.views[n];
      const address = argument(addressType, view.name);
      for (const extent of view.extents) values.bind(extent, argument("i32"));
      const passed = known.map(() => argument(addressType, `${view.name}_pitch`));
      const pitches = known.map((pitch, axis) => (pitch === null ? passed[axis] : constant(addressType, pitch)));
      this.#placements.set(view, {
        address,
        pitches,
        wide,
        isLarge: streams,
        region: facts.aliased ? program.views : undefined,
        streams: streams && !facts.aliased && !read.has(view),
      });
    }
    this.#firstTableSlot = slot;

    // Without barriers each warp runs to its end before the next starts, so all can use one copy of a local array.
    const copies = containsEffect(program.body, Effect.meetsBlock) ? layout.warps : 1;
    for (const memory of memoriesOf(program.body)) {
      if (memory.space === "argument") continue;
      const lanes = memory.space === "local" ? layout.lanes : 1;
      const sizeFrom = (axis: number): number =>
        memory.shape.slice(axis).reduce((size, extent) => size * extent, sizeOf(memory.element) * lanes);
      const steps = transposed.has(memory)
        ? [sizeFrom(2), sizeFrom(2) * memory.shape[0]]
        : memory.shape.map((_, axis) => sizeFrom(axis + 1));
      const pitches = steps.map((step) => constant(addressType, step));
      const placement =
        memory.space === "table"
          ? { address: out.given(addressType, { of: "table", table: memory }, memory.name) }
          : this.#placeArray(memory, sizeFrom(0), copies);
      this.#placements.set(memory, { ...placement, pitches });
    }
  }

  #placeArray({ space }: ArrayMemory, bytes: number, copies: number): Omit<Placement, "pitches"> {
    const place = { address: this.scratch, start: this.reserve(space === "local" ? bytes * copies : bytes) };
    return space === "local" ? { ...place, warpPitch: copies > 1 ? bytes : 0 } : place;
  }

  placementOf(memory: Memory): Placement {
    return this.#placements.get(memory) as Placement;
  }

  /** For a private table: its view's lowest address, its bytes, and its offset in the worker's memory. */
  tableArguments(table: number): Register[] {
    const first = this.#firstTableSlot + MERGE_LOCKS + 3 * table;
    return [0, 1, 2].map((n) => this.#out.given(this.addressType, { of: "argument", slot: first + n }));
  }

  /** The address of one of the launch's locks. Any number names one. */
  lockAt(number: Input): Input {
    const first = this.#out.given(this.addressType, { of: "slotAddress", slot: this.#firstTableSlot });
    return this.advance(first, this.#out.compute("and", number, MERGE_LOCKS - 1), 8);
  }

  /** Sets scratch memory aside, and returns its offset. */
  reserve(bytes: number): number {
    const offset = this.scratchBytes;
    this.scratchBytes += roundUp(bytes, CACHE_LINE_BYTES);
    return offset;
  }

  scratchAt(offset: number): Input {
    return this.#out.compute("add", this.scratch, offset);
  }

  /** `address + index * pitch`, for a scalar or a vector `i32` index. */
  advance(address: Input, index: Input, pitch: Input | number): Input {
    const out = this.#out;
    return out.compute("add", address, out.compute("mul", out.cast("convert", this.addressType, index), pitch));
  }
}
