import type { Type } from "../../ir/nodes.ts";
import { bitsOf } from "../../ir/types.ts";
import {
  forEachInstruction,
  type Given,
  type Instruction,
  isVector,
  type Register,
  type StoredType,
} from "../simd/instructions.ts";
import { PARAMETERS } from "./abi.ts";
import { allLanes, anyLane, laneBits } from "./masks.ts";
import { loadScalar, storeScalar, VectorMemory } from "./memory.ts";
import { REPORT_FUNCTION } from "./module.ts";
import { access, type Code, get, i32, op, set } from "./opcodes.ts";
import { laneOf, literal, scalarOperation, valueTypeOf } from "./scalar-math.ts";
import { count, PART_BYTES, type Unit } from "./unit.ts";
import { constantOf, extractLane, permuteLanes, vectorOperation } from "./vector-math.ts";

type Of<Kind> = Extract<Instruction, { kind: Kind }>;
type Assignment = Extract<Instruction, { result: Register }>;

/** The most instructions, over all lanes, of a loop over the lanes that is written out. */
const MOST_UNROLLED = 160;
const SCRATCH = get(PARAMETERS.scratch);
const ATOMIC_NAMES: Readonly<Record<string, string>> = {
  ...{ load: "load", store: "store" },
  ...{ exchange: "rmw.xchg", cas: "rmw.cmpxchg" },
};

const storedTypeOf = (type: Type): StoredType => (type === "bool" ? "i32" : type);

/** The address in scratch memory, but for an offset, of a lane of this type. */
const laneAddress = (type: Type, lane: Code): Code =>
  op("i32.add", SCRATCH, op("i32.mul", lane, i32(bitsOf(type) / 8)));

const atomicAccess = (type: Type, name: string, ...operands: Code[]): Code => [
  op(`${valueTypeOf(type)}.atomic.${name}`, ...operands),
  Math.log2(bitsOf(type) / 8),
  0,
];

function givenValue(unit: Unit, given: Given, type: Type): Code {
  switch (given.of) {
    case "argument":
      return loadScalar(storedTypeOf(type), get(PARAMETERS.slots), 8 * given.slot);
    case "table":
      return op("i32.add", get(PARAMETERS.data), i32(unit.table(given.table)));
    case "firstBlock":
      return op("i64.trunc_sat_f64_s", get(PARAMETERS.first));
    case "endBlock":
      return op("i64.trunc_sat_f64_s", get(PARAMETERS.end));
    case "scratch":
      return op("i32.add", SCRATCH, i32(unit.scratchStart));
    case "faulted":
      return op("i32.ne", atomicAccess("i32", "load", get(PARAMETERS.faulted)), i32(0));
  }
}

function permute(unit: Unit, { vector, second, sources }: Of<"permute">): Code[] {
  if (!("kind" in sources)) return permuteLanes(unit, second ? [vector, second] : [vector], sources);
  const offset = unit.spill(unit.parts(vector));
  const last = unit.repeated("i32", unit.layout.lanes - 1);
  const lanes = unit.parts(sources).map((part) => unit.hold(op("v128.and", part, last)));
  const locate = (lane: number) =>
    [laneAddress(vector.type, laneOf("i32", lanes[lane >> 2], lane & 3)), offset] as const;
  return new VectorMemory(unit, storedTypeOf(vector.type)).gather(locate);
}

function extract(unit: Unit, { vector, lane }: Of<"extract">): Code {
  const last = unit.layout.lanes - 1;
  if (lane.kind === "constant") return extractLane(unit, vector, Number(lane.value) & last);
  const address = laneAddress(vector.type, op("i32.and", unit.scalar(lane), i32(last)));
  return loadScalar(storedTypeOf(vector.type), address, unit.spill(unit.parts(vector)));
}

/** The result's value: one scalar, or each part of a vector. */
function valuesOf(unit: Unit, instruction: Assignment): readonly Code[] {
  const { result } = instruction;
  switch (instruction.kind) {
    case "compute": {
      if (result.vector) return vectorOperation(unit, instruction);
      const { operation, operands } = instruction;
      const last = operands[operands.length - 1];
      const scalars = operands.map((operand) => unit.scalar(operand));
      return [scalarOperation(operation, last.type, result.type, scalars, constantOf(last))];
    }
    case "move":
      return result.vector ? unit.parts(instruction.value) : [unit.scalar(instruction.value)];
    case "given":
      return [givenValue(unit, instruction.given, result.type)];
    case "lanes": {
      const lanes = unit.lanesOf(result.type);
      return count(unit.partsOf(result.type)).map((part) =>
        unit.constant(result.type, instruction.values.slice(part * lanes, (part + 1) * lanes)),
      );
    }
    case "summarise": {
      const parts = unit.parts(instruction.mask);
      return [
        instruction.of === "bits" ? laneBits(unit, parts) : (instruction.of === "any" ? anyLane : allLanes)(parts),
      ];
    }
    case "extract":
      return [extract(unit, instruction)];
    case "permute":
      return permute(unit, instruction);
    case "load":
      return [
        loadScalar(instruction.access.type, unit.scalar(instruction.access.address), unit.offsetOf(instruction.access)),
      ];
    case "atomic": {
      const { operation, address, operands } = instruction;
      const scalars = [address, ...operands].map((operand) => unit.scalar(operand));
      const code = atomicAccess(result.type, ATOMIC_NAMES[operation] ?? `rmw.${operation}`, ...scalars);
      return [operation === "store" ? [code, literal({ type: result.type, value: 0 })] : code];
    }
  }
}

function eachLane(unit: Unit, { mask, inputs, output, body }: Of<"eachLane">): void {
  const { lanes } = unit.layout;
  const gathered = output ? unit.work(unit.partsOf(output.vector.type) * PART_BYTES) : 0;
  function turn(lane: Code, inputAt: (n: number) => Code): void {
    for (const [n, { scalar }] of inputs.entries()) unit.assign(scalar, [inputAt(n)]);
    writeList(unit, body);
    if (!output) return;
    const { type } = output.scalar;
    unit.write(storeScalar(storedTypeOf(type), laneAddress(type, lane), unit.scalar(output.scalar), gathered));
  }
  function loop(): void {
    const offsets = inputs.map(({ vector }) => unit.spill(unit.parts(vector)));
    const bits = isVector(mask)
      ? laneBits(unit, unit.parts(mask))
      : literal({ type: "u64", value: 2n ** BigInt(lanes) - 1n });
    const left = unit.temporary("i64", bits);
    const remains = op("i32.eqz", op("i64.eqz", get(left)));
    unit.if(remains, () =>
      unit.repeat(() => {
        const lane = unit.hold(op("i32.wrap_i64", op("i64.ctz", get(left))), "i32");
        turn(lane, (n) => {
          const { type } = inputs[n].vector;
          return loadScalar(storedTypeOf(type), laneAddress(type, lane), offsets[n]);
        });
        unit.write(set(left, op("i64.and", get(left), op("i64.add", get(left), literal({ type: "i64", value: -1 })))));
        return remains;
      }),
    );
  }

  let size = 1;
  forEachInstruction(body, () => size++);
  if (isVector(mask) || size * lanes > MOST_UNROLLED) loop();
  else for (const lane of count(lanes)) turn(i32(lane), (n) => extractLane(unit, inputs[n].vector, lane));
  if (!output) return;
  const parts = count(unit.partsOf(output.vector.type));
  unit.assign(
    output.vector,
    parts.map((part) => access("v128.load", gathered + part * PART_BYTES, SCRATCH)),
  );
}

function report(unit: Unit, { index, isFault, values }: Of<"report">): void {
  unit.write(values.map((value, n) => storeScalar(storedTypeOf(value.type), SCRATCH, unit.scalar(value), 8 * n)));
  unit.write(op("call", i32(isFault ? ~index : index), i32(values.length)), REPORT_FUNCTION);
  if (isFault) unit.write(op("return"));
}

function writeInstruction(unit: Unit, instruction: Instruction): void {
  if (instruction.kind === "load" && instruction.result.vector) {
    new VectorMemory(unit, instruction.access.type).load(instruction.result, instruction.access);
    return;
  }
  switch (instruction.kind) {
    case "store": {
      const { value, access: place } = instruction;
      if (place.spread !== undefined) new VectorMemory(unit, place.type).store(value, place);
      else unit.write(storeScalar(place.type, unit.scalar(place.address), unit.scalar(value), unit.offsetOf(place)));
      break;
    }
    case "fence":
      unit.write(op("atomic.fence"), 0);
      break;
    case "prefetch":
      break;
    case "report":
      report(unit, instruction);
      break;
    case "if": {
      const { condition, whenTrue, whenFalse, expected } = instruction;
      const otherwise = whenFalse.length > 0 ? () => writeList(unit, whenFalse) : undefined;
      unit.if(unit.scalar(condition), () => writeList(unit, whenTrue), otherwise, expected);
      break;
    }
    case "block":
      unit.nest("block", instruction.target, () => writeList(unit, instruction.body));
      break;
    case "jump":
      unit.jump(instruction.target);
      break;
    case "loop":
      unit.repeat(() => void writeList(unit, instruction.body));
      break;
    case "eachWarp": {
      const { index, busy, body } = instruction;
      unit.assign(index, [i32(0)]);
      unit.repeat(() => {
        writeList(unit, body);
        unit.assign(index, [op("i32.add", unit.scalar(index), i32(1))]);
        return op("i32.lt_u", unit.scalar(index), busy ? unit.scalar(busy) : i32(instruction.count));
      });
      break;
    }
    case "eachLane":
      eachLane(unit, instruction);
      break;
    default:
      unit.assign(instruction.result, valuesOf(unit, instruction));
  }
}

export function writeList(unit: Unit, list: readonly Instruction[]): void {
  for (const instruction of list) unit.scoped(() => writeInstruction(unit, instruction));
}
