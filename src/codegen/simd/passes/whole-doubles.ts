/**
 * A sum of loaded integers may pass 32 bits, and so is a double. Scalar code is quicker with 64-bit integers, as each
 * conversion holds up the branch or the load that waits for it.
 *
 *     end = convert.f64 first + convert.f64 count; convert.f64 k < end   =>   the same in i64
 */
import { SAFE_INTEGER } from "../../../ir/analysis/float-intervals.ts";
import { counterOf } from "../../../ir/analysis/loops.ts";
import { definitionsOf, mergesOf } from "../../../ir/analysis/use-def.ts";
import type { Builder } from "../../../ir/builder.ts";
import { memoised } from "../../../ir/maps.ts";
import type {
  ArrayMemory,
  Compute,
  IntegerType,
  Label,
  Memory,
  Operand,
  Statement,
  Variable,
} from "../../../ir/nodes.ts";
import { removeDeadCode } from "../../../ir/passes/dead-code.ts";
import { rewrite } from "../../../ir/rewrite.ts";
import { bitsOf, constant, INTEGER_RANGES, isInteger, variable } from "../../../ir/types.ts";
import { boundBy, forEachStatement, memoriesOf, resultsOf, someStatement } from "../../../ir/walk.ts";
import { fittingConversions, lowBitsOf } from "../../lower/float-to-integer.ts";

/** What a local array or a merge is taken to hold at most, until a value that goes there shows otherwise. */
const MOST_HELD = 2 ** 40;

/** A local array of doubles, a block's result or a value that a loop carries. */
type Holder = Memory | Operand;

/** The greatest size of a double. It is infinite unless the value is whole, and never -0. */
type SizeOf = (value: Operand) => number;

function sizeOfResult({ operation, operands: [a, b, c] }: Compute, sizeOf: SizeOf): number {
  if (operation === "convert") return isInteger(a.type) && bitsOf(a.type) === 32 ? 2 ** 32 : Infinity;
  if (operation === "add" || operation === "sub") return sizeOf(a) + sizeOf(b);
  if (operation === "mul" && b.kind === "constant" && Number(b.value) > 0) return sizeOf(a) * sizeOf(b);
  if (operation === "min" || operation === "max") return Math.max(sizeOf(a), sizeOf(b));
  return operation === "select" ? Math.max(sizeOf(b), sizeOf(c)) : Infinity;
}

/** All that bounds the size of what each holder gets. A loop's counter stops within a step of its limit. */
function boundsOfHolders(body: readonly Statement[]): Map<Holder, Operand[]> {
  const [merges, definitions] = [mergesOf(body), definitionsOf(body)];
  const bounds = new Map<Holder, Operand[]>();
  for (const [merge, values] of merges)
    if (merge.type === "f64" && definitions.get(merge)?.kind !== "distribute") bounds.set(merge, values);
  for (const memory of memoriesOf(body))
    if (memory.space === "local" && memory.element === "f64") bounds.set(memory, []);
  forEachStatement(body, (one) => {
    if (one.kind === "store") bounds.get(one.place.memory)?.push(one.value);
    const counter = one.kind === "loop" && counterOf(one, definitions);
    if (!counter || !bounds.has(counter.variable) || counter.step.kind !== "constant") return;
    const { variable: counted, initial, limit, step, rises } = counter;
    if (Number(step.value) > 0 === rises) bounds.set(counted, [initial, limit, step]);
  });
  return bounds;
}

/** Takes out of `holders` those that may get anything else. */
function findWholes(body: readonly Statement[], holders: Map<Holder, Operand[]>): (value: Operand) => boolean {
  const sizes = new Map<Operand, number>();
  const sizeOf: SizeOf = (value) =>
    value.kind === "constant" && Number.isInteger(value.value) && !Object.is(value.value, -0)
      ? Math.abs(value.value as number)
      : (sizes.get(value) ?? (holders.has(value) ? MOST_HELD : Infinity));
  forEachStatement(body, (one) => {
    if (one.kind === "compute" && one.result.type === "f64") sizes.set(one.result, sizeOfResult(one, sizeOf));
    if (one.kind === "load" && holders.has(one.place.memory)) sizes.set(one.result, MOST_HELD);
  });
  const count = holders.size;
  for (const [holder, bounds] of holders) if (!bounds.every((one) => sizeOf(one) <= MOST_HELD)) holders.delete(holder);
  if (holders.size < count) return findWholes(body, holders);
  // There is room to spare for a counter's last step, and for `lowBitsOf`.
  return (value) => value.type === "f64" && sizeOf(value) < SAFE_INTEGER / 8;
}

/** What stands for an operation that takes whole doubles to another type. */
function inIntegers(build: Builder, { operation, result }: Compute, operands: readonly Operand[]): Operand | undefined {
  if (result.type === "bool") return build.compute(operation, ...operands);
  if (operation === "wrap") return build.cast("convert", result.type, operands[0]);
  if (operation !== "saturate" || bitsOf(result.type) === 64) return undefined;
  const [least, most] = INTEGER_RANGES[result.type as IntegerType];
  return build.cast("convert", result.type, build.compute("min", build.compute("max", operands[0], least), most));
}

const isDouble = ({ type }: Operand): boolean => type === "f64";
const hasDoubles = (body: readonly Statement[]): boolean =>
  someStatement(body, (one) => resultsOf(one).some(isDouble) || boundBy(one).some(isDouble));

/** For vectors that are slow on 64-bit integers. The doubles stay, but need no care for NaN, -0 or a fraction. */
export function relaxWholeDoubles(body: readonly Statement[]): readonly Statement[] {
  if (!hasDoubles(body)) return body;
  const isWhole = findWholes(body, boundsOfHolders(body));
  const relaxed = new Set<Operand>();
  const isRelaxed = (value: Operand): boolean => isWhole(value) || relaxed.has(value);
  return rewrite(body, (one, build) => {
    if (one.kind !== "compute" || !one.operands.every(isRelaxed)) return undefined;
    const { operation, operands, result } = one;
    const [a, b] = operands;
    if (operation === "wrap" && bitsOf(result.type) === 32) return [lowBitsOf(build, result.type as IntegerType, a)];
    if (operation !== "min" && operation !== "max") return undefined;
    const picked = build.compute("select", build.compute("lt", ...(operation === "min" ? [a, b] : [b, a])), a, b);
    relaxed.add(picked);
    return [picked];
  });
}

export function wholeDoublesAsIntegers(body: readonly Statement[]): readonly Statement[] {
  if (!hasDoubles(body)) return body;
  const holders = boundsOfHolders(body);
  const isWhole = findWholes(body, holders);
  const fitting = fittingConversions(body);
  const retyped = memoised((memory: Memory): Memory => ({ ...(memory as ArrayMemory), element: "i64" }));
  /** The doubles stay, for whatever else needs them. */
  const twins = new Map<Operand, Operand>();
  const twinOf = (value: Operand): Operand =>
    value.type !== "f64" ? value : value.kind === "constant" ? constant("i64", value.value) : twins.get(value)!;
  for (const holder of holders.keys()) if ("kind" in holder) twins.set(holder, variable("i64"));
  const resultsAt = new Map<Label, readonly Variable[]>();
  forEachStatement(body, (one) => one.kind === "block" && resultsAt.set(one.label, one.results));

  /** The block, exit or loop, with the twins of its merges after the others. */
  function withTwins(one: Statement): Statement | undefined {
    if (one.kind === "exit") {
      const wholes = one.values.filter((_, n) => holders.has(resultsAt.get(one.label)![n]));
      return { ...one, values: [...one.values, ...wholes.map(twinOf)] };
    }
    if (one.kind === "block") {
      const wholes = one.results.filter((result) => holders.has(result));
      return { ...one, results: [...one.results, ...(wholes.map(twinOf) as Variable[])] };
    }
    if (one.kind !== "loop") return undefined;
    const added = one.carried
      .filter((carried) => holders.has(carried.variable))
      .map(({ variable: held, initial, next }) => ({
        variable: twinOf(held) as Variable,
        initial: twinOf(initial),
        next: twinOf(next),
      }));
    return { ...one, carried: [...one.carried, ...added] };
  }

  const rewritten = rewrite(body, (one, build) => {
    const merging = withTwins(one);
    if (merging) {
      build.add([merging]);
      return resultsOf(one);
    }
    if ((one.kind === "load" || one.kind === "store") && holders.has(one.place.memory)) {
      const place = { ...one.place, memory: retyped(one.place.memory), type: "i64" } as const;
      if (one.kind === "store") {
        build.add([{ ...one, place, value: twinOf(one.value) }]);
        return [];
      }
      const result = variable("i64");
      twins.set(one.result, result);
      build.add([{ ...one, place, result }]);
      build.add([{ kind: "compute", site: one.site, result: one.result, operation: "convert", operands: [result] }]);
      return [one.result];
    }
    if (one.kind === "require") {
      build.add([
        {
          ...one,
          message: one.message.map((part) => (typeof part !== "string" && isWhole(part) ? twinOf(part) : part)),
        },
      ]);
      return [];
    }
    if (one.kind !== "compute") return undefined;
    if (isWhole(one.result)) {
      const operands = one.operands.map(twinOf);
      const isWidened = one.operation === "convert";
      twins.set(
        one.result,
        isWidened ? build.cast("convert", "i64", operands[0]) : build.compute(one.operation, ...operands),
      );
      return undefined;
    }
    const wanted: Compute = fitting.has(one.result) ? { ...one, operation: "wrap" } : one;
    const made = one.operands.every(isWhole) && inIntegers(build, wanted, one.operands.map(twinOf));
    return made ? [made] : undefined;
  });
  return removeDeadCode(rewritten);
}
