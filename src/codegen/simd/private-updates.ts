// The tables and registers that passes/private-updates.ts has assigned: how a call starts them, and merges them at its end.
import { sizeOf } from "../../core/element-types.ts";
import { identityOf } from "../../ir/analysis/updates.ts";
import type { Atomic, AtomicOperation, Reducer, Statement } from "../../ir/nodes.ts";
import { bitsOf, constant, isFloat } from "../../ir/types.ts";
import { forEachStatement } from "../../ir/walk.ts";
import { TRUE, type VectorBuilder } from "../vector-ir/builder.ts";
import type { Access, Input, Register, StoredType } from "../vector-ir/instructions.ts";
import { applyAt, underLock, wordOf } from "./cells.ts";
import type { Context, Privates } from "./context.ts";
import { reducerOf } from "./passes/private-updates.ts";
import { reduceLanes } from "./reductions.ts";

/** The part of a table that is merged under one lock. */
const LOCKED_BYTES = 2 ** 13;

interface Table {
  readonly update: Atomic;
  /** The view's lowest address. */
  readonly start: Input;
  /** Whole vectors of any layout. It is 0 where the view itself is the table. */
  readonly bytes: Input;
  /** From an element of the view to its place in the table. */
  readonly shift: Input;
}

interface Accumulator {
  readonly update: Atomic;
  /** Where its total is to go, or 0 before the first update. */
  readonly address: Register;
  readonly partial: Register;
  /** What that holds before any update. */
  readonly start: Input;
}

/** Between the bits of a float and the signed integer that has its order, in either direction. */
function flipped(out: VectorBuilder, bits: Input): Input {
  const sign = out.compute("shr", bits, constant(bits.type, bitsOf(bits.type) - 1));
  return out.compute("xor", bits, out.compute("and", sign, identityOf("min", bits.type)));
}

function keyOf(out: VectorBuilder, operation: AtomicOperation, value: Input): Input {
  const type = value.type === "f32" ? "i32" : "i64";
  // Both ends of the integers stand for a NaN.
  const winner = identityOf(operation === "max" ? "min" : "max", type);
  return out.compute("select", out.compute("eq", value, value), flipped(out, out.cast("bitcast", type, value)), winner);
}

export class PrivateUpdates implements Privates {
  readonly #context: Omit<Context, "privates">;
  readonly #tables = new Map<number, Table>();
  readonly #accumulators = new Map<number, Accumulator>();

  /** Writes the code with which a call starts. */
  constructor(context: Omit<Context, "privates">, body: readonly Statement[]) {
    this.#context = context;
    forEachStatement(body, (update) => {
      if (update.kind !== "atomic") return;
      const { table, accumulator } = update;
      if (table !== undefined && !this.#tables.has(table)) this.#tables.set(table, this.#startTable(update, table));
      if (accumulator !== undefined && !this.#accumulators.has(accumulator))
        this.#accumulators.set(accumulator, this.#startAccumulator(update));
    });
  }

  redirect({ table }: Atomic, address: Input): Input {
    return table === undefined ? address : this.#context.out.compute("add", address, this.#tables.get(table)!.shift);
  }

  accumulate(update: Atomic, address: Input, mask: Input): void {
    const { out, values } = this.#context;
    const accumulator = this.#accumulators.get(update.accumulator!)!;
    const { partial } = accumulator;
    const moveOn = (): void => {
      this.#flush(accumulator);
      out.move(accumulator.address, address);
      out.move(partial, accumulator.start);
    };
    // With no lane on, the address may be invalid.
    out.rarely(out.compute("ne", address, accumulator.address), () => out.if(out.any(mask), moveOn));
    const given = values.lanesOf(update.operands[0]);
    const term = this.#isKeptAsKey(update)
      ? keyOf(out, update.operation, given)
      : out.cast("convert", partial.type, given);
    const combined = (value: Input): Input => out.compute(update.operation as Reducer, partial, value);
    // Without masks in the processor, to choose 0 is one step, and to choose between two vectors up to three.
    const addsIntegers = reducerOf(update) === "add" && !isFloat(partial.type);
    out.move(
      partial,
      addsIntegers
        ? combined(out.compute("select", mask, term, 0))
        : out.compute("select", mask, combined(term), partial),
    );
  }

  /** Writes the code with which a call ends. */
  finish(): void {
    this.#context.out.site = undefined;
    for (const accumulator of this.#accumulators.values()) this.#flush(accumulator);
    for (const table of this.#tables.values()) {
      if (table.update.implied) this.#mergeUnderLocks(table);
      else this.#mergeByAtomics(table);
    }
  }

  /**
   * A float's maximum takes several steps, each of which the next turn would wait for. That of an integer takes one,
   * though in 64 bits only with AVX-512.
   */
  #isKeptAsKey({ operation, result: { type } }: Atomic): boolean {
    const isQuicker = type === "f32" || (type === "f64" && this.#context.machine.registerBytes === 64);
    return isQuicker && (operation === "min" || operation === "max");
  }

  #startAccumulator(update: Atomic): Accumulator {
    const { out, frame } = this.#context;
    const reducer = reducerOf(update)!;
    // A long sum of `f32` would drift.
    const type = update.result.type === "f32" && (reducer === "add" || reducer === "mul") ? "f64" : update.result.type;
    const start = this.#isKeptAsKey(update)
      ? keyOf(out, reducer, identityOf(reducer, type))
      : identityOf(reducer, type);
    const partial = out.mutable(start, out.lanes > 1, "partial");
    return { update, start, partial, address: out.mutable(constant(frame.addressType, 0), false) };
  }

  #flush({ update, address, partial }: Accumulator): void {
    const { out } = this.#context;
    const operation = reducerOf(update)!;
    out.if(out.compute("ne", address, 0), () => {
      const [total] = reduceLanes(this.#context, operation, [partial], TRUE);
      const { type } = update.result;
      const term = this.#isKeptAsKey(update)
        ? out.cast("bitcast", type, flipped(out, total))
        : out.cast("convert", type, total);
      applyAt(out, { ...update, operation }, address, [term]);
    });
  }

  #startTable(update: Atomic, number: number): Table {
    const { out, frame } = this.#context;
    const [start, bytes, offset] = frame.tableArguments(number);
    const own = out.compute("add", out.given(frame.addressType, { of: "allScratch" }), offset);
    const distance = out.compute("sub", own, start);
    const table = { update, start, bytes, shift: out.compute("select", out.compute("eq", bytes, 0), 0, distance) };
    this.#forEachVector(table, (access, identity) => out.store(access, identity));
    return table;
  }

  /** Visits the vectors of a table in which this call has changed something. `access` is to those lanes in the view. */
  #forEachChange(table: Table, visit: (access: Access, totals: Input) => void): void {
    const { out } = this.#context;
    this.#forEachVector(table, (access, identity) => {
      const totals = out.load(table.update.result.type, access);
      const [held, unchanged] = [totals, identity].map((input) => out.cast("bitcast", wordOf(input.type), input));
      const mask = out.compute("ne", held, unchanged);
      out.if(out.any(mask), () => {
        const address = out.compute("sub", access.address, table.shift);
        visit({ ...access, address, mask: out.lanes > 1 ? mask : TRUE }, totals);
      });
    });
  }

  /** A kernel on another queue may update the view meanwhile. */
  #mergeByAtomics(table: Table): void {
    const { out, frame } = this.#context;
    const merging = { ...table.update, operation: reducerOf(table.update)!, table: undefined };
    this.#forEachChange(table, ({ address, mask, type }, totals) => {
      const lanes = out.lanes > 1 ? out.perLane("i32", (lane) => lane) : constant("i32", 0);
      out.eachLane(mask, [lanes, totals], ([lane, total]) => {
        applyAt(out, merging, frame.advance(address, lane, sizeOf(type)), [total]);
        return undefined;
      });
    });
  }

  /** Only this launch's calls meet there. Each part has a lock, so that they can follow each other closely. */
  #mergeUnderLocks(table: Table): void {
    const { out, frame } = this.#context;
    const reducer = reducerOf(table.update);
    if (!reducer) return;
    const part = out.mutable(constant("i32", 0), false);
    out.block("merged", (merged) =>
      out.loop(() => {
        const offset = frame.advance(constant(frame.addressType, 0), part, LOCKED_BYTES);
        out.jumpUnless(out.compute("lt", offset, table.bytes), merged);
        const bytes = out.compute("min", out.compute("sub", table.bytes, offset), LOCKED_BYTES);
        underLock(out, frame.lockAt(part), () =>
          this.#forEachChange({ ...table, start: out.compute("add", table.start, offset), bytes }, (access, totals) =>
            out.store(access, out.compute(reducer, out.load(totals.type, access), totals)),
          ),
        );
        out.move(part, out.compute("add", part, 1));
      }),
    );
  }

  #forEachVector({ update, start, bytes, shift }: Table, visit: (access: Access, identity: Input) => void): void {
    const { out } = this.#context;
    const reducer = reducerOf(update);
    if (!reducer) return;
    const type = update.place.type as StoredType;
    const address = out.mutable(out.compute("add", start, shift), false);
    const end = out.compute("add", address, bytes);
    out.block("covered", (covered) =>
      out.loop(() => {
        out.jumpUnless(out.compute("ne", address, end), covered);
        visit({ type, address, spread: out.lanes > 1 ? 1 : undefined, mask: TRUE }, identityOf(reducer, type));
        out.move(address, out.compute("add", address, out.lanes * sizeOf(type)));
      }),
    );
  }
}
