/**
 * Definite assignment for shared arrays: which of them may have an element read before it is written.
 *
 * It runs one block's threads side by side. It knows the integers that follow from constants and thread indices, and
 * where a thread's condition is unknown, that thread takes both ways. A write counts for its own thread at once, and
 * for the others from the next barrier on. Whatever it cannot follow counts as no write, and as any read.
 */
import { coordinatesOf, elementCount } from "../../core/shapes.ts";
import { containsEffect, Effect, hasEffect } from "../effects.ts";
import type {
  ArrayMemory,
  Distribute,
  If,
  Label,
  Loop,
  Memory,
  Operand,
  Place,
  Position,
  Program,
  Scalar,
  Statement,
} from "../nodes.ts";
import { evaluator } from "../operations.ts";
import { isFloat } from "../types.ts";
import { boundBy, escapesOf, forEachStatement, resultsOf, someStatement } from "../walk.ts";
import type { Interval } from "./intervals.ts";
import { analyseRanges } from "./ranges.ts";
import { analyseUniformity, type Uniformity } from "./uniformity.ts";
import { computationOf, type Definitions, definitionsOf } from "./use-def.ts";

/** Values and elements looked at, which bounds the time of a compilation. Past half of it no loop is counted out. */
const MOST_STEPS = 1_000_000;

/**
 * Who has surely written an element. A thread's number says that it has, if it is at this place. `BY_BARRIER` says
 * that some thread will have by the next barrier, and `VISIBLE` that every thread may read it.
 */
const [NOBODY, BY_BARRIER, VISIBLE] = [-1, -2, -3];

/** What holds of a whole array, or with a `bound`, of the elements whose first index is below that uniform value. */
interface Writes {
  readonly memory: ArrayMemory;
  readonly bound?: Operand;
  readonly writers: Int16Array;
}

/** For each thread. */
type Values = readonly (Scalar | undefined)[];

interface State {
  /** The threads that may be at this place. */
  readonly threads: ReadonlySet<number>;
  readonly writes: readonly Writes[];
  /** On the way out of a block: its results. */
  readonly results?: readonly Values[];
}

const UNREACHED: State = { threads: new Set(), writes: [] };

const writersIn = ({ writes }: State, memory: Memory, bound?: Operand): Int16Array | undefined =>
  writes.find((one) => one.memory === memory && one.bound === bound)?.writers;

const mapWriters = (state: State, change: (writer: number, element: number, of: Writes) => number): State => ({
  ...state,
  writes: state.writes.map((one) => ({ ...one, writers: one.writers.map((writer, n) => change(writer, n, one)) })),
});

/** What holds whichever way a thread has come. */
function join(a: State, b: State): State {
  if (a.threads.size === 0 || b.threads.size === 0) return a.threads.size === 0 ? b : a;
  const follows = (writer: number, other: number, { threads }: State): boolean =>
    writer === other || other === VISIBLE || (writer >= 0 && !threads.has(writer));
  const writes = a.writes.flatMap((one) => {
    const others = writersIn(b, one.memory, one.bound);
    if (!others || others === one.writers) return others ? [one] : [];
    const writers = one.writers.map((writer, n) => {
      if (writer !== NOBODY && follows(writer, others[n], b)) return writer;
      return follows(others[n], writer, a) ? others[n] : NOBODY;
    });
    return [{ ...one, writers }];
  });
  const threads = new Set([...a.threads, ...b.threads]);
  const results = a.results?.map((own, n) => {
    const [others, joined] = [b.results![n], [] as (Scalar | undefined)[]];
    for (const t of threads) {
      if (!a.threads.has(t)) joined[t] = others[t];
      else if (!b.threads.has(t) || own[t] === others[t]) joined[t] = own[t];
    }
    return joined;
  });
  return { threads, writes, results };
}

/** What range analysis knows of an access's indices, or of the ends of a loop's box. */
interface Known {
  readonly intervals: readonly Interval[];
  /** The bounds that the first index is below. */
  readonly below: readonly Operand[];
}

class Walk {
  /** The arrays of which no read has been in doubt so far. */
  readonly sound: Set<Memory>;
  readonly #program: Program;
  readonly #uniformity: Uniformity;
  readonly #definitions: Definitions;
  readonly #known: Map<Statement, Known>;
  readonly #values = new Map<Operand, Values>();
  #exits = new Map<Label, State>();
  /** In a `tileElements` loop, the threads here stand for its turns. Which real thread takes one is not known. */
  #turns: Set<Operand> | undefined;
  #steps = 0;

  constructor(program: Program, arrays: readonly ArrayMemory[]) {
    this.sound = new Set(arrays);
    this.#program = program;
    this.#uniformity = analyseUniformity(program);
    this.#definitions = definitionsOf(program.body);
    const bounds = new Set<Operand | undefined>();
    forEachStatement(program.body, (statement) => {
      if (statement.kind === "if" && this.#touches(statement.whenTrue)) bounds.add(this.#guardOf(statement)?.[1]);
      if (statement.kind === "distribute") bounds.add(statement.end[0]);
    });
    this.#known = analyseRanges(program, (statement, ranges) => {
      if (statement.kind === "distribute") return { intervals: statement.end.map(ranges.intervalOf), below: [] };
      if (!this.#isAccess(statement)) return undefined;
      const { indices } = statement.place;
      const isAbove = (bound?: Operand): bound is Operand =>
        bound?.kind === "variable" && !!indices[0] && ranges.gap(indices[0], bound) < 0;
      return { intervals: indices.map(ranges.intervalOf), below: [...bounds].filter(isAbove) };
    });
    this.#list(program.body, {
      threads: new Set(Array(elementCount(program.blockDim)).keys()),
      writes: arrays.map((memory) => ({ memory, writers: new Int16Array(elementCount(memory.shape)).fill(NOBODY) })),
    });
  }

  #isAccess(statement: Statement): statement is Statement & { readonly place: Place } {
    return "place" in statement && this.sound.has(statement.place.memory);
  }

  #touches(body: readonly Statement[]): boolean {
    return someStatement(body, (statement) => this.#isAccess(statement));
  }

  /** The two sides of a condition such as `thread < count`. */
  #guardOf({ condition }: If): readonly Operand[] | undefined {
    const test = computationOf(condition, this.#definitions);
    const isGuard = test?.operation === "lt" && test.operands[0].type === "i32";
    return isGuard && !this.#uniformity.varies(test.operands[1]) ? test.operands : undefined;
  }

  #spend(steps: number): void {
    this.#steps += steps;
    if (this.#steps > MOST_STEPS) this.sound.clear();
  }

  #valuesOf(operand: Operand): Values {
    if (operand.kind === "constant") return Array(elementCount(this.#program.blockDim)).fill(operand.value);
    const isHidden = this.#turns && !this.#turns.has(operand) && this.#uniformity.varies(operand);
    return (!isHidden && this.#values.get(operand)) || [];
  }

  /** With no `values`, the variables become unknown. */
  #define(variables: readonly Operand[], values: readonly Values[] = []): void {
    for (const [n, variable] of variables.entries()) {
      this.#values.set(variable, values[n] ?? []);
      this.#turns?.add(variable);
    }
  }

  #list(body: readonly Statement[], before: State): State {
    let state = before;
    for (const statement of body) {
      if (state.threads.size === 0 || this.sound.size === 0) return UNREACHED;
      this.#spend(state.threads.size);
      this.#define(resultsOf(statement));
      state = this.#statement(statement, state);
    }
    return state;
  }

  #statement(statement: Statement, state: State): State {
    switch (statement.kind) {
      case "compute": {
        const { operation, operands, result } = statement;
        // A device may round a float otherwise than the host.
        if ([result, ...operands].some(({ type }) => isFloat(type))) return state;
        const inputs = operands.map((operand) => this.#valuesOf(operand));
        if (inputs.some(({ length }) => length === 0)) return state;
        const evaluate = evaluator(operation, operands.at(-1)!.type, result.type);
        const values = Array.from(inputs[0], (_, t) => {
          const own = inputs.map((input) => input[t]);
          return own.every((value) => value !== undefined) ? evaluate(...own) : undefined;
        });
        this.#define([result], [values]);
        return state;
      }
      case "position":
        if (!this.#turns) this.#define([statement.result], [positionsOf(statement, this.#program)]);
        return state;
      case "if":
        return this.#if(statement, state);
      case "block": {
        const end = this.#list(statement.body, state);
        const { results, ...left } = this.#exits.get(statement.label) ?? UNREACHED;
        this.#exits.delete(statement.label);
        this.#define(statement.results, results);
        return join(end, left);
      }
      case "exit":
        this.#leave(statement.label, { ...state, results: statement.values.map((value) => this.#valuesOf(value)) });
        return UNREACHED;
      case "loop":
        return this.#loop(statement, state);
      case "distribute":
        return this.#distribute(statement, state);
      default:
        if (hasEffect(statement, Effect.meetsBlock)) return this.#barrier(state);
        return this.#isAccess(statement) ? this.#access(statement, state) : state;
    }
  }

  #join(a: State, b: State): State {
    for (const { memory, bound, writers } of a.writes) {
      if (writersIn(b, memory, bound) !== writers) this.#spend(writers.length);
    }
    return join(a, b);
  }

  #leave(label: Label, state: State): void {
    this.#exits.set(label, this.#join(this.#exits.get(label) ?? UNREACHED, state));
  }

  #barrier(before: State): State {
    for (const { writers } of before.writes) this.#spend(writers.length);
    const state = mapWriters(before, (writer) =>
      writer === NOBODY || (writer >= 0 && !before.threads.has(writer)) ? NOBODY : VISIBLE,
    );
    // No read can be in doubt from here on, so this way needs no following.
    const isWhole = (memory: Memory): boolean => writersIn(state, memory)!.every((writer) => writer === VISIBLE);
    return [...this.sound].every(isWhole) ? UNREACHED : state;
  }

  #access(statement: Statement & { readonly place: Place }, state: State): State {
    const memory = statement.place.memory as ArrayMemory;
    const indices = statement.place.indices.map((index) => this.#valuesOf(index));
    /** `NaN` unless it is known, and within the array. */
    const elementOf = (t: number): number =>
      memory.shape.reduce((outer, extent, axis) => {
        const index = Number(indices[axis][t]);
        return index >= 0 && index < extent ? outer * extent + index : Number.NaN;
      }, 0);
    const own = writersIn(state, memory)!;
    this.#spend(own.length >> 4);
    if (statement.kind === "store" || (statement.kind === "atomic" && statement.operation === "store")) {
      const writers = own.slice();
      for (const t of state.threads) if (writers[elementOf(t)] === NOBODY) writers[elementOf(t)] = t;
      return { ...state, writes: state.writes.map((one) => (one.writers === own ? { ...one, writers } : one)) };
    }
    const { intervals, below } = this.#known.get(statement)!;
    const tables = [own, ...below.flatMap((bound) => writersIn(state, memory, bound) ?? [])];
    const isWritten = (element: number, t = VISIBLE): boolean =>
      tables.some((writers) => writers[element] === VISIBLE || writers[element] === t);
    const mayBeRead = (element: number): boolean =>
      coordinatesOf(element, memory.shape).every(
        (index, axis) => index >= intervals[axis][0] && index <= intervals[axis][1],
      );
    if (![...state.threads].every((t) => isWritten(elementOf(t), t))) {
      this.#spend(own.length);
      if (!own.every((_, element) => isWritten(element) || !mayBeRead(element))) this.sound.delete(memory);
    }
    return state;
  }

  #if(statement: If, state: State): State {
    const holds = this.#valuesOf(statement.condition);
    const [whenTrue, whenFalse] = [statement.whenTrue, statement.whenFalse].map((arm, n) => {
      const threads = new Set([...state.threads].filter((t) => holds[t] === undefined || !holds[t] === (n === 1)));
      return this.#list(arm, { ...state, threads });
    });
    const joined = this.#join(whenTrue, whenFalse);
    const guard = holds.length === 0 && whenTrue.threads.size > 0 && this.#guardOf(statement);
    return guard ? underBound(joined, whenTrue, this.#valuesOf(guard[0]), guard[1]) : joined;
  }

  #loop(loop: Loop, before: State): State {
    const variables = boundBy(loop);
    let values = loop.carried.map(({ initial }) => this.#valuesOf(initial));
    let state = before;
    let isCounted = this.#touches(loop.body);
    while (isCounted && state.threads.size > 0) {
      this.#define(variables, values);
      const outer = this.#exits;
      this.#exits = new Map();
      const { threads, writes } = this.#list(loop.body, state);
      const exits = this.#exits;
      this.#exits = outer;
      for (const [label, left] of exits) this.#leave(label, left);
      values = loop.carried.map(({ next }) => this.#valuesOf(next));
      // A bound that the body defines has another value in the next turn.
      state = { threads, writes: writes.filter(({ memory, bound }) => writersIn(before, memory, bound)) };
      const isInDoubt = [...exits.values()].some((left) => [...threads].some((t) => left.threads.has(t)));
      isCounted = !isInDoubt && this.#steps < MOST_STEPS / 2;
    }
    // Writes only add up, so one turn with unknown values stands for all that are left.
    this.#define(variables);
    this.#list(loop.body, state);
    return UNREACHED;
  }

  #distribute(loop: Distribute, before: State): State {
    this.#define(boundBy(loop));
    const [begin, end] = [loop.begin, loop.end].map((ends) => ends.map((one) => Number(this.#valuesOf(one)[0])));
    const bound = Number.isNaN(end[0]) ? loop.end[0] : undefined;
    if (bound) end[0] = this.#known.get(loop)!.intervals[0][1];
    const shape = end.map((limit, axis) => Math.max(0, limit - begin[axis]));
    const count = elementCount(shape);
    const isShared = loop.over === "tileElements" && !this.#turns && !this.#uniformity.divergenceAt(loop);
    const isPlain = escapesOf(loop.body).size === 0 && !containsEffect(loop.body, Effect.meetsBlock);
    if (!(isShared && isPlain && this.#touches(loop.body) && count * loop.body.length <= MOST_STEPS / 2)) {
      this.#list(loop.body, before);
      return before;
    }
    // The turns of one round see each other's writes no more than they see those of real threads.
    const start = mapWriters(before, (writer) => (writer === VISIBLE ? writer : NOBODY));
    const written = new Map(
      before.writes.flatMap(({ memory, bound: own, writers }) =>
        own === bound || !own ? [[memory, writers.slice()] as const] : [],
      ),
    );
    const size = elementCount(this.#program.blockDim);
    this.#turns = new Set();
    for (let first = 0; first < count; first += size) {
      const places = Array.from({ length: Math.min(size, count - first) }, (_, t) => coordinatesOf(first + t, shape));
      const indices = shape.map((_, axis) => places.map((place) => begin[axis] + place[axis]));
      this.#define(loop.indices, indices);
      const after = this.#list(loop.body, { ...start, threads: new Set(places.keys()) });
      for (const { memory, writers } of after.writes.filter((one) => !one.bound)) {
        this.#spend(writers.length);
        for (const [element, t] of writers.entries()) {
          const isTaken = after.threads.has(t) && (!bound || isWithin(memory, element, indices[0][t]));
          if (isTaken && written.get(memory)![element] !== VISIBLE) written.get(memory)![element] = BY_BARRIER;
        }
      }
    }
    this.#turns = undefined;
    const others = before.writes.filter((one) => one.bound !== bound);
    return {
      ...before,
      writes: [...others, ...Array.from(written, ([memory, writers]) => ({ memory, bound, writers }))],
    };
  }
}

/** Whether the element's first index being below a bound implies that `tested` is. */
const isWithin = ({ shape }: ArrayMemory, element: number, tested: Scalar | undefined): boolean =>
  shape.length > 0 && Number(tested) <= coordinatesOf(element, shape)[0];

/** Adds what threads have written that went one way because their `tested` value was below the bound. */
function underBound(joined: State, taken: State, tested: Values, bound: Operand): State {
  const added = taken.writes.flatMap(({ memory, bound: own, writers }) => {
    if (own || writersIn(joined, memory) === writers) return [];
    const earlier = writersIn(joined, memory, bound);
    const kept = writers.map((t, element) =>
      isWithin(memory, element, tested[t]) ? t : (earlier?.[element] ?? NOBODY),
    );
    return [{ memory, bound, writers: kept }];
  });
  return {
    ...joined,
    writes: [
      ...added,
      ...joined.writes.filter((one) => !writersIn({ ...joined, writes: added }, one.memory, one.bound)),
    ],
  };
}

function positionsOf({ of, axis }: Position, { blockDim, warpSize }: Program): Values {
  if (of === "blockIdx" || of === "gridDim") return [];
  return Array.from({ length: elementCount(blockDim) }, (_, t) => {
    if (of === "threadIdx") return coordinatesOf(t, blockDim.toReversed())[2 - axis];
    return of === "lane" ? t % warpSize : Math.floor(t / warpSize);
  });
}

/** Those of these shared arrays of which the program may read an element that its block has not written. */
export function mayBeReadUnwritten(program: Program, arrays: readonly ArrayMemory[]): ArrayMemory[] {
  if (arrays.length === 0) return [];
  const { sound } = new Walk(program, arrays);
  return arrays.filter((memory) => !sound.has(memory));
}
