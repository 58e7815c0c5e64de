// Checks the rules that instructions.ts states. A failure is a fault in the compiler, never in a user's kernel.
import { OPERATIONS, resultType } from "../../ir/operations.ts";
import { loadedType } from "../../ir/types.ts";
import {
  type Access,
  type Input,
  type Instruction,
  isShort,
  isVector,
  type JumpLabel,
  listsOf,
  MOST_SPREAD,
  type Register,
  readsOf,
  type VectorProgram,
  writesOf,
} from "./instructions.ts";
import { printInstruction } from "./print.ts";

/** Each is what must hold, and what is wrong if it does not. */
type Rules = readonly (readonly [boolean, string])[];

const isScalar = (input: Input, type = input.type): boolean => !isVector(input) && input.type === type;

function accessRules({ type, address, spread, mask }: Access, value: Input, { machine }: VectorProgram): Rules {
  const isOffsets = typeof spread === "object";
  return [
    [isScalar(address, machine.addressType), `the address is no scalar ${machine.addressType}`],
    [value.type === loadedType(type), `the value is not ${loadedType(type)}`],
    [isOffsets ? spread.vector && spread.type === "i32" : Math.abs(spread ?? 0) <= MOST_SPREAD, "no such spread"],
    [spread !== undefined || !isVector(value), "a vector has no spread"],
    [mask.type === "bool" && (isOffsets || spread === 1 || mask.kind === "constant"), "it cannot have this mask"],
  ];
}

function rulesOf(one: Instruction, program: VectorProgram): Rules {
  const { lanes } = program.layout;
  switch (one.kind) {
    case "compute": {
      const { operation, operands, result } = one;
      const { arity, accepts, gives } = OPERATIONS[operation];
      const { type } = operands[operands.length - 1];
      const typeAt = (n: number): string => (operation === "select" && n === 0 ? "bool" : type);
      return [
        [operands.length === arity && accepts(type), `it takes ${arity} operands, and perhaps no ${type}`],
        [operands.every((operand, n) => operand.type === typeAt(n)), "the operands' types differ"],
        [gives === "conversion" || result.type === resultType(operation, type), "the result has the wrong type"],
        [result.vector || !operands.some(isVector), "a scalar is computed from a vector"],
      ];
    }
    case "short": {
      const { operation, operands, result } = one;
      const isSum = operation === "dot" || operation === "sad";
      const shorts = operation === "splat" ? [result] : isSum ? operands.slice(1) : [result, ...operands];
      return [[shorts.every((input) => isShort(input) || input.kind === "constant"), "a vector is not short"]];
    }
    case "move":
      return [[one.result.type === one.value.type && (one.result.vector || !isVector(one.value)), "the types differ"]];
    case "lanes":
      return [[one.result.vector && one.values.length === lanes, `it is no vector of ${lanes} lanes`]];
    case "summarise":
      return [[one.mask.vector && one.mask.type === "bool" && !one.result.vector, "it takes a mask to a scalar"]];
    case "extract":
      return [[one.vector.vector && isScalar(one.result, one.vector.type) && isScalar(one.lane), "the types differ"]];
    case "permute": {
      const { result, vector, second = vector, sources } = one;
      const isLane = (lane: number): boolean => lane >= 0 && lane < (one.second ? 2 * lanes : lanes);
      const isAsWide = (each: Register): boolean =>
        isShort(each) === isShort(result) && !each.isByte === !result.isByte;
      return [
        [[vector, second].every(isAsWide), "the lanes' widths differ"],
        [[result, vector, second].every((each) => each.vector && each.type === result.type), "the types differ"],
        ["kind" in sources ? sources.vector : sources.length === lanes && sources.every(isLane), "no such sources"],
      ];
    }
    case "load":
    case "store":
      return accessRules(one.access, one.kind === "load" ? one.result : one.value, program);
    case "given":
    case "atomic":
    case "prefetch":
      return [[![...readsOf(one), ...writesOf(one)].some(isVector), "it works on scalars only"]];
    case "report":
      return [[one.index in program.reports && !one.values.some(isVector), "it takes a report's index and scalars"]];
    case "if":
      return [[isScalar(one.condition, "bool"), "the condition is no scalar bool"]];
    case "eachLane": {
      const pairs = one.output ? [...one.inputs, one.output] : one.inputs;
      return [
        [pairs.every(({ vector, scalar }) => vector.vector && isScalar(scalar, vector.type)), "the types differ"],
      ];
    }
    case "fence":
    case "block":
    case "jump":
    case "loop":
    case "eachWarp":
      return [];
  }
}

/** Throws an `Error` that names the first broken rule. */
export function validateVectorProgram(program: VectorProgram): void {
  /** The registers that are set on every path to here, and the order in which they were. */
  const assigned = new Set<Register>();
  const trail: Register[] = [];
  /** For each enclosing block, where the trail stood at its start, and what each path to its end has added. */
  const enclosing = new Map<JumpLabel, { readonly start: number; readonly paths: Register[][] }>();

  function expect(holds: boolean, problem: string, at: Instruction): void {
    if (!holds) throw new Error(`Invalid vector IR in ${program.name}: ${problem}.\n  at ${printInstruction(at)}`);
  }

  function assign(registers: readonly Register[]): void {
    for (const register of registers) if (!assigned.has(register)) assigned.add(register) && trail.push(register);
  }

  /** What the list sets, as one path or as none if its end is not reached. It leaves `assigned` as it was. */
  function pathsThrough(list: readonly Instruction[]): Register[][] {
    const start = trail.length;
    const goesOn = list.every(visit);
    const added = trail.splice(start);
    for (const register of added) assigned.delete(register);
    return goesOn ? [added] : [];
  }

  /** Whether control may go on after it. */
  function visit(one: Instruction): boolean {
    for (const [holds, problem] of rulesOf(one, program)) expect(holds, problem, one);
    const takesShorts =
      one.kind === "short" || one.kind === "store" || (one.kind === "permute" && !("kind" in one.sources));
    expect(takesShorts || !readsOf(one).some(isShort), "it takes no short vector", one);
    const own = one.kind === "eachLane" ? one.output?.scalar : undefined;
    for (const read of readsOf(one)) expect(read === own || assigned.has(read), "a register may not be set yet", one);
    assign(writesOf(one));
    if (one.kind === "jump") {
      const block = enclosing.get(one.target);
      expect(block !== undefined, "no enclosing block has this label", one);
      block?.paths.push(trail.slice(block.start));
      return false;
    }
    if (listsOf(one).length === 0) return one.kind !== "report" || !one.isFault;
    const paths: Register[][] = one.kind === "eachLane" ? [[]] : [];
    if (one.kind === "block") enclosing.set(one.target, { start: trail.length, paths });
    const ends = listsOf(one).flatMap(pathsThrough);
    if (one.kind === "block") enclosing.delete(one.target);
    if (one.kind !== "loop") paths.push(...ends);
    const [first = [], ...others] = paths;
    const sets = others.map((path) => new Set(path));
    assign(first.filter((register) => sets.every((set) => set.has(register))));
    return paths.length > 0;
  }

  pathsThrough(program.body);
}
