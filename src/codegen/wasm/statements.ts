import type { Type } from "../../ir/nodes.ts";
import { bitsOf } from "../../ir/types.ts";
import {
  countInstructions,
  type Given,
  type Instruction,
  isShort,
  isVector,
  type Register,
  type StoredType,
} from "../vector-ir/instructions.ts";
import { PARAMETERS } from "./abi.ts";
import { count, type FunctionWriter, PART_BYTES } from "./function-writer.ts";
import { allLanes, anyLane, laneBits } from "./masks.ts";
import { loadScalar, storeScalar, VectorMemory } from "./memory.ts";
import { REPORT_FUNCTION } from "./module.ts";
import { access, type Code, get, i32, op, set } from "./opcodes.ts";
import { laneOf, literal, scalarOperation, splat, valueTypeOf } from "./scalar-math.ts";
import { loadShorts, shortOperation, storeShorts } from "./short-lanes.ts";
import { constantOf, extractLane, extremum, isFloatExtremum, permuteLanes, vectorOperation } from "./vector-math.ts";

type Of<Kind> = Extract<Instruction, { kind: Kind }>;
type Assignment = Extract<Instruction, { result: Register }>;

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

const FAULTED = atomicAccess("i32", "load", get(PARAMETERS.faulted));

function givenValue(writer: FunctionWriter, given: Given, type: Type): Code {
  switch (given.of) {
    case "argument":
      return loadScalar(storedTypeOf(type), get(PARAMETERS.slots), 8 * given.slot);
    case "slotAddress":
      return op("i32.add", get(PARAMETERS.slots), i32(8 * given.slot));
    case "table":
      return op("i32.add", get(PARAMETERS.data), i32(writer.table(given.table)));
    case "firstBlock":
      return op("i64.trunc_sat_f64_s", get(PARAMETERS.first));
    case "endBlock":
      return op("i64.trunc_sat_f64_s", get(PARAMETERS.end));
    case "scratch":
      return op("i32.add", SCRATCH, i32(writer.scratchStart));
    case "allScratch":
      return SCRATCH;
    case "faulted":
      return op("i32.ne", FAULTED, i32(0));
  }
}

function permute(writer: FunctionWriter, { vector, second, sources }: Of<"permute">): Code[] {
  if (!("kind" in sources)) return permuteLanes(writer, second ? [vector, second] : [vector], sources);
  const offset = writer.spill(writer.parts(vector));
  const last = writer.repeated("i32", writer.layout.lanes - 1);
  const lanes = writer.parts(sources).map((part) => writer.hold(op("v128.and", part, last)));
  const locate = (lane: number) =>
    [laneAddress(vector.type, laneOf("i32", lanes[lane >> 2], lane & 3)), offset] as const;
  return new VectorMemory(writer, storedTypeOf(vector.type)).gather(locate);
}

function extract(writer: FunctionWriter, { vector, lane }: Of<"extract">): Code {
  const last = writer.layout.lanes - 1;
  if (lane.kind === "constant") return extractLane(writer, vector, Number(lane.value) & last);
  const address = laneAddress(vector.type, op("i32.and", writer.scalar(lane), i32(last)));
  return loadScalar(storedTypeOf(vector.type), address, writer.spill(writer.parts(vector)));
}

/** The result's value: one scalar, or each part of a vector. */
function valuesOf(writer: FunctionWriter, instruction: Assignment): readonly Code[] {
  const { result } = instruction;
  switch (instruction.kind) {
    case "compute": {
      if (result.vector) return vectorOperation(writer, instruction);
      const { operation, operands } = instruction;
      const last = operands[operands.length - 1];
      const scalars = operands.map((operand) => writer.scalar(operand));
      if (isFloatExtremum(instruction)) {
        const lanes = scalars.map((scalar) => splat(result.type, scalar));
        return [laneOf(result.type, extremum(instruction, lanes), 0)];
      }
      return [scalarOperation(operation, last.type, result.type, scalars, constantOf(last))];
    }
    case "short":
      return shortOperation(writer, instruction);
    case "move":
      return result.vector ? writer.parts(instruction.value) : [writer.scalar(instruction.value)];
    case "given":
      return [givenValue(writer, instruction.given, result.type)];
    case "lanes": {
      const lanes = writer.lanesOf(result.type);
      return count(writer.partsOf(result.type)).map((part) =>
        writer.constant(result.type, instruction.values.slice(part * lanes, (part + 1) * lanes)),
      );
    }
    case "summarise": {
      const parts = writer.parts(instruction.mask);
      return [
        instruction.of === "bits" ? laneBits(writer, parts) : (instruction.of === "any" ? anyLane : allLanes)(parts),
      ];
    }
    case "extract":
      return [extract(writer, instruction)];
    case "permute":
      return permute(writer, instruction);
    case "load":
      return [
        loadScalar(instruction.access.type, writer.scalar(instruction.access.address), instruction.access.offset ?? 0),
      ];
    case "atomic": {
      const { operation, narrow, address, operands } = instruction;
      const scalars = [address, ...operands].map((operand) => writer.scalar(operand));
      if (narrow) {
        const bits = narrow.slice(1);
        const name = operation === "load" ? `load${bits}_u` : `rmw${bits}.cmpxchg_u`;
        return [[op(`i32.atomic.${name}`, ...scalars), narrow === "u8" ? 0 : 1, 0]];
      }
      const code = atomicAccess(result.type, ATOMIC_NAMES[operation] ?? `rmw.${operation}`, ...scalars);
      return [operation === "store" ? [code, literal({ type: result.type, value: 0 })] : code];
    }
  }
}

function eachLane(writer: FunctionWriter, { mask, inputs, output, body }: Of<"eachLane">): void {
  const { lanes } = writer.layout;
  const gathered = output ? writer.work(writer.partsOf(output.vector.type) * PART_BYTES) : 0;
  function turn(lane: Code, inputAt: (n: number) => Code): void {
    for (const [n, { scalar }] of inputs.entries()) writer.assign(scalar, [inputAt(n)]);
    writeList(writer, body);
    if (!output) return;
    const { type } = output.scalar;
    writer.write(storeScalar(storedTypeOf(type), laneAddress(type, lane), writer.scalar(output.scalar), gathered));
  }
  function loop(): void {
    const offsets = inputs.map(({ vector }) => writer.spill(writer.parts(vector)));
    const bits = isVector(mask)
      ? laneBits(writer, writer.parts(mask))
      : literal({ type: "u64", value: 2n ** BigInt(lanes) - 1n });
    const left = writer.temporary("i64", bits);
    const remains = op("i32.eqz", op("i64.eqz", get(left)));
    writer.if(remains, () =>
      writer.repeat(() => {
        const lane = writer.hold(op("i32.wrap_i64", op("i64.ctz", get(left))), "i32");
        turn(lane, (n) => {
          const { type } = inputs[n].vector;
          return loadScalar(storedTypeOf(type), laneAddress(type, lane), offsets[n]);
        });
        writer.write(
          set(left, op("i64.and", get(left), op("i64.add", get(left), literal({ type: "i64", value: -1 })))),
        );
        return remains;
      }),
    );
  }

  const size = 1 + countInstructions(body);
  if (isVector(mask) || size * lanes > writer.schedule.mostUnrolledLaneInstructions) loop();
  else for (const lane of count(lanes)) turn(i32(lane), (n) => extractLane(writer, inputs[n].vector, lane));
  if (!output) return;
  const parts = count(writer.partsOf(output.vector.type));
  writer.assign(
    output.vector,
    parts.map((part) => access("v128.load", gathered + part * PART_BYTES, SCRATCH)),
  );
}

function report(writer: FunctionWriter, { index, isFault, values }: Of<"report">): void {
  writer.write(values.map((value, n) => storeScalar(storedTypeOf(value.type), SCRATCH, writer.scalar(value), 8 * n)));
  writer.write(op("call", i32(isFault ? ~index : index), i32(values.length)), REPORT_FUNCTION);
  if (isFault) writer.write(op("return"));
}

function writeInstruction(writer: FunctionWriter, instruction: Instruction): void {
  if (instruction.kind === "load" && instruction.result.vector) {
    const { result, access: place } = instruction;
    if (result.isShort) writer.assign(result, loadShorts(writer, result, place));
    else new VectorMemory(writer, place.type).load(result, place);
    return;
  }
  switch (instruction.kind) {
    case "store": {
      const { value, access: place } = instruction;
      if (isShort(value)) storeShorts(writer, place, value);
      else if (place.spread !== undefined) new VectorMemory(writer, place.type).store(value, place);
      else writer.write(storeScalar(place.type, writer.scalar(place.address), writer.scalar(value), place.offset ?? 0));
      break;
    }
    case "fence":
      writer.write(op("atomic.fence"), 0);
      break;
    case "prefetch":
      break;
    case "report":
      report(writer, instruction);
      break;
    case "if": {
      const { condition, whenTrue, whenFalse, expected } = instruction;
      const otherwise = whenFalse.length > 0 ? () => writeList(writer, whenFalse) : undefined;
      writer.if(writer.scalar(condition), () => writeList(writer, whenTrue), otherwise, expected);
      break;
    }
    case "block":
      writer.nest("block", instruction.target, () => writeList(writer, instruction.body));
      break;
    case "jump":
      writer.jump(instruction.target);
      break;
    case "loop":
      writer.repeat(() => {
        if (writer.polls) writer.if(FAULTED, () => writer.write(op("return")), undefined, false);
        return void writeList(writer, instruction.body);
      });
      break;
    case "eachWarp": {
      const { index, busy, body } = instruction;
      writer.assign(index, [i32(0)]);
      writer.repeat(() => {
        writeList(writer, body);
        writer.assign(index, [op("i32.add", writer.scalar(index), i32(1))]);
        return op("i32.lt_u", writer.scalar(index), busy ? writer.scalar(busy) : i32(instruction.count));
      });
      break;
    }
    case "eachLane":
      eachLane(writer, instruction);
      break;
    default:
      writer.assign(instruction.result, valuesOf(writer, instruction));
  }
}

export function writeList(writer: FunctionWriter, list: readonly Instruction[]): void {
  for (const instruction of list) writer.scoped(() => writeInstruction(writer, instruction));
}
