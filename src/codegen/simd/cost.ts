import { sizeOf } from "../../core/element-types.ts";
import type { Divergence } from "../../ir/analysis/divergence.ts";
import { counterOf, USUAL_TURNS } from "../../ir/analysis/loops.ts";
import { definitionsOf, dependsOnLoads } from "../../ir/analysis/use-def.ts";
import type { Loop, Statement } from "../../ir/nodes.ts";
import type { Operation } from "../../ir/operations.ts";
import { bitsOf, isFloat } from "../../ir/types.ts";
import { bodiesOf, someStatement } from "../../ir/walk.ts";
import type { SimdMachine } from "../vector-ir/instructions.ts";
import { type Instruction, listsOf, type Register, readsOf, type VectorProgram } from "../vector-ir/instructions.ts";

// Rough cycles on current desktop and server cores. Only the ratios matter, and only to choose one of two versions.

/** A core starts three or four in a cycle. */
const SCALAR_STEP = 0.3;
/** And two of these, for each machine register. */
const VECTOR_STEP = 0.5;
/** A division, a root or an atomic that nobody contends for. */
const SLOW_STEP = 5;
/** One that is predicted. */
const BRANCH = 0.5;
/** A lane that is moved on its own: its address, its access, and its way into or out of the vector. */
const IRREGULAR_LANE = 1.5;
/** Each value that a loop over the lanes takes from memory. */
const LANE_INPUT = 0.5;
/** A prefetcher cannot follow as many rows as there are lanes. */
const FAR_LANE = 6;
/** All the bytes between the lanes are loaded too, about 32 in a cycle. */
const STRIDED_LOAD_BYTE = 0.03;
/** A store must also keep what lies between. */
const STRIDED_STORE_BYTE = 0.08;
/** Of an addition. */
const FLOAT_LATENCY = 3.5;
/** Of a load and the steps to the next address, with a share of the branch that ends the loop unforeseen. Lanes overlap these. */
const CHASE_LATENCY = 10;
/** The share of turns that are taken to meet an edge or a failed guard. */
const RARE = 0.02;
/** The share of the lanes that are on in a loop that wanders. */
const WANDERING_LANES = 0.3;
const MOST_OF_THE_TIME = 0.8;

export const SLOW: ReadonlySet<Operation> = new Set(["div", "rem", "sqrt"]);

export interface Estimate {
  readonly cyclesPerThread: number;
  /** The part of them spent on lanes one at a time: in gathers, scatters, strided accesses and atomics. */
  readonly irregularShare: number;
  /** Some loop wanders, and so wastes most of its lanes. */
  readonly hasWandering: boolean;
  /** Lanes leave some loop one by one, and only the data tell how long the others then wait. */
  readonly hasParting: boolean;
}

/** The cycles for each lane of an instruction that cannot treat a vector as a whole. */
function irregularStepOf(instruction: Instruction, { registerBytes }: SimdMachine): number {
  if (instruction.kind === "permute" && instruction.second) {
    // Only AVX-512 picks freely from two registers in one step.
    return ((registerBytes === 64 ? 1 : 2) * bitsOf(instruction.result.type)) / 8 / registerBytes;
  }
  if (instruction.kind === "eachLane")
    return IRREGULAR_LANE + LANE_INPUT * Math.max(new Set(instruction.inputs.map(({ vector }) => vector)).size, 1);
  if (instruction.kind === "load" && instruction.access.crossesRows) return FAR_LANE;
  const spread = "access" in instruction ? (instruction.access.spread ?? 1) : 1;
  if (typeof spread === "object") return IRREGULAR_LANE;
  if (spread === 1 || !("access" in instruction)) return 0;
  const bytes = Math.abs(spread) * sizeOf(instruction.access.type);
  return Math.min(IRREGULAR_LANE, bytes * (instruction.kind === "store" ? STRIDED_STORE_BYTE : STRIDED_LOAD_BYTE));
}

/** Whether lanes leave the loop when their data say so, and on the way part over what to load or store. */
export function wanders(loop: Loop, { parts, strideOf }: Divergence): boolean {
  if (!parts(loop)) return false;
  const accesses = (list: readonly Statement[]): boolean =>
    someStatement(list, (one) => "place" in one && one.place.indices.some((index) => strideOf(index) === undefined));
  const branches = (one: Statement): boolean =>
    one.kind === "if" && strideOf(one.condition) !== 0 && accesses([...one.whenTrue, ...one.whenFalse]);
  return !counterOf(loop, definitionsOf(loop.body)) && someStatement(loop.body, branches);
}

/** Whether nearly all the time goes into loops over memory whose ends only the data tell, as in a search or a list. */
export function isLedByData(body: readonly Statement[]): boolean {
  const definitions = definitionsOf(body);
  const isLoaded = dependsOnLoads(definitions);
  let [led, all] = [0, 0];
  function weigh(list: readonly Statement[], weight: number, isLed: boolean): void {
    for (const statement of list) {
      all += weight;
      if (isLed) led += weight;
      if (statement.kind === "loop") {
        const counter = counterOf(statement, definitions);
        const isOpen = !counter || [counter.initial, counter.limit].some(isLoaded);
        weigh(statement.body, weight * USUAL_TURNS, isOpen && someStatement(statement.body, (one) => "place" in one));
      } else for (const inner of bodiesOf(statement)) weigh(inner, weight, isLed);
    }
  }
  weigh(body, 1, false);
  return led > MOST_OF_THE_TIME * all;
}

/** Whether its straight code writes to places that the data name. That takes its time, a lane after the other. */
export function onlyScatters(body: readonly Statement[]): boolean {
  const definitions = definitionsOf(body);
  const isLoaded = dependsOnLoads(definitions);
  const scatters = (one: Statement): boolean =>
    (one.kind === "store" || (one.kind === "atomic" && one.table === undefined)) && one.place.indices.some(isLoaded);
  return !someStatement(body, ({ kind }) => kind === "loop") && someStatement(body, scatters);
}

/** Each turn of such a loop waits for the last one. */
const carriesFloat = (loop: Instruction): boolean =>
  loop.kind === "loop" && loop.body.some((one) => one.kind === "move" && isFloat(one.result.type));

/** Whether what a turn of the loop loads decides where the next one loads, as in a list or a search. */
function chases(list: readonly Instruction[]): boolean {
  function following(
    seeds: readonly Register[],
    isSeed?: (one: Instruction) => boolean,
  ): (one: Instruction) => boolean {
    const found = new Set(seeds);
    const follows = (one: Instruction): boolean => readsOf(one).some((read) => found.has(read));
    for (const one of list) if ("result" in one && (isSeed?.(one) || follows(one))) found.add(one.result);
    return follows;
  }
  const isLoad = ({ kind }: Instruction): boolean => kind === "load";
  const loaded = list.filter(following([], isLoad)).flatMap((one) => (one.kind === "move" ? one.result : []));
  return list.filter(isLoad).some(following(loaded));
}

export function estimate({ body, layout, machine }: VectorProgram): Estimate {
  let [cycles, irregular, hasWandering, hasParting] = [0, 0, false, false];
  const registersOf = ({ type }: Register): number =>
    Math.ceil((layout.lanes * (type === "bool" ? layout.mainBits : bitsOf(type))) / 8 / machine.registerBytes);

  function stepOf(instruction: Instruction, isScalar: boolean): number {
    if (instruction.kind === "if") return instruction.expected === undefined ? BRANCH : SCALAR_STEP;
    if (instruction.kind === "store") return instruction.access.spread === undefined ? 1 : 2;
    if (!("result" in instruction) || instruction.kind === "move" || instruction.kind === "lanes") return 0;
    const { result } = instruction;
    const isSlow = instruction.kind === "atomic" || (instruction.kind === "compute" && SLOW.has(instruction.operation));
    // Scalars beside vectors run on other ports. Addresses and conditions mostly fold into their access or branch.
    const folds =
      instruction.kind === "compute" &&
      (result.type === "bool" || result.type === "i64" || instruction.operation === "convert");
    if (!result.vector) return isSlow ? SLOW_STEP : isScalar && !folds ? SCALAR_STEP : 0;
    return registersOf(result) * (isSlow ? 2 * SLOW_STEP : VECTOR_STEP);
  }

  function visit(list: readonly Instruction[], weight: number, isScalar: boolean): void {
    for (const instruction of list) {
      const perLane = irregularStepOf(instruction, machine);
      if (perLane > 0) irregular += weight * perLane * layout.lanes;
      else if (isScalar && layout.width > 1) irregular += weight * stepOf(instruction, true);
      else cycles += weight * stepOf(instruction, isScalar);
      if (instruction.kind === "if") {
        visit(instruction.whenTrue, instruction.expected === false ? weight * RARE : weight, isScalar);
        visit(instruction.whenFalse, instruction.expected === true ? weight * RARE : weight, isScalar);
      } else {
        const repeats = instruction.kind === "loop" && !instruction.rarelyRepeats;
        const usualTurns = repeats
          ? USUAL_TURNS / (instruction.wanders ? WANDERING_LANES : (instruction.copies ?? 1))
          : instruction.kind === "eachLane"
            ? layout.lanes
            : 1;
        const turns = instruction.kind === "eachWarp" ? instruction.count : usualTurns;
        hasWandering ||= instruction.kind === "loop" && instruction.wanders === true;
        hasParting ||= instruction.kind === "loop" && instruction.parts === true;
        const before = cycles;
        for (const inner of listsOf(instruction))
          visit(inner, weight * turns, isScalar || instruction.kind === "eachLane");
        const isChase = isScalar && instruction.kind === "loop" && chases(instruction.body);
        const latency = isChase ? CHASE_LATENCY : carriesFloat(instruction) ? FLOAT_LATENCY : 0;
        cycles = Math.max(cycles, before + weight * turns * latency);
      }
    }
  }
  visit(body, 1, layout.width === 1);
  const all = cycles + irregular;
  return { cyclesPerThread: all / layout.threads, irregularShare: irregular / all, hasWandering, hasParting };
}
