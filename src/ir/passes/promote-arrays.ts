/**
 * Scalar replacement: a small local array whose indices are constants, once short loops are written out, becomes values.
 *
 *     clear a; for (k = 0; k < 2; k++) a[k] = x[k]; y = a[0] * a[1]   =>   y = x[0] * x[1]
 */
import { elementCount } from "../../core/shapes.ts";
import { countTurns } from "../analysis/loops.ts";
import { type Definitions, definitionsOf } from "../analysis/use-def.ts";
import type { ArrayMemory, Constant, Label, Loop, Memory, Operand, Place, Statement, Variable } from "../nodes.ts";
import { mapStatement, rewrite } from "../rewrite.ts";
import { constant, loadedType, variable } from "../types.ts";
import { countStatements, fallsThrough, forEachStatement, memoriesOf } from "../walk.ts";
import { removeDeadCode } from "./dead-code.ts";
import { writeOut } from "./unroll.ts";

type Limits = Readonly<Record<"mostPromotedElements" | "mostPromotingStatements", number>>;

/** An inner loop's bounds may be known only once the outer one is written out. */
const MOST_ROUNDS = 3;

/** The loops that an index follows from, if it follows from nothing else. */
function loopsBehind(index: Operand, definitions: Definitions): Loop[] | undefined {
  const loops: Loop[] = [];
  // A set's iterator also visits what is added on the way.
  const sources = new Set([index]);
  for (const source of sources) {
    if (source.kind === "constant") continue;
    const made = definitions.get(source);
    if (made?.kind === "compute") for (const operand of made.operands) sources.add(operand);
    else if (made?.kind !== "loop") return undefined;
    else {
      const { initial, next } = made.carried.find((one) => one.variable === source)!;
      sources.add(initial).add(next);
      loops.push(made);
    }
  }
  return loops;
}

/** The arrays that might be promoted, each with the loops that stand in the way. */
function candidatesIn(body: readonly Statement[], { mostPromotedElements }: Limits): Map<Memory, Loop[]> {
  const isSmall = (memory: Memory): boolean =>
    memory.space === "local" &&
    loadedType(memory.element) === memory.element &&
    elementCount(memory.shape) <= mostPromotedElements;
  const candidates = new Map(memoriesOf(body).flatMap((memory) => (isSmall(memory) ? [[memory, [] as Loop[]]] : [])));
  if (candidates.size === 0) return candidates;
  const definitions = definitionsOf(body);
  forEachStatement(body, (access) => {
    if (!("place" in access)) return;
    const { memory, indices } = access.place;
    for (const index of candidates.has(memory) ? indices : []) {
      const loops = loopsBehind(index, definitions);
      if (loops) candidates.get(memory)?.push(...loops);
      else candidates.delete(memory);
    }
  });
  return candidates;
}

/** The one element of a new local array, which stands for another place until `toValues` makes it a variable. */
export const heldPlace = ({ memory: { name }, type }: Place): Place & { readonly memory: ArrayMemory } => ({
  memory: { space: "local", name, element: type, shape: [1] },
  indices: [constant("i32", 0)],
  type,
  offset: 0,
});

/** Puts the elements into single-assignment form: a statement that may change some gives their values as results. */
export function toValues(body: readonly Statement[], arrays: readonly Memory[]): Statement[] {
  const zeros: Operand[] = [];
  const cellsOf = new Map<Memory, number[]>();
  for (const array of arrays) {
    if (array.space !== "local") continue;
    const zero = constant(loadedType(array.element), 0);
    // The last cell takes the accesses that are out of bounds, which their checks never let happen.
    cellsOf.set(
      array,
      Array.from({ length: elementCount(array.shape) + 1 }, () => zeros.push(zero) - 1),
    );
  }
  function cellAt({ memory, indices }: Place): number | undefined {
    const cells = cellsOf.get(memory);
    if (!cells || memory.space !== "local") return undefined;
    const at = indices.reduce((sum, index, axis) => sum * memory.shape[axis] + Number((index as Constant).value), 0);
    return cells[at] ?? cells.at(-1);
  }
  function cellsChangedBy(statement: Statement): number[] {
    const changed = new Set<number | undefined>();
    forEachStatement([statement], (one) => {
      if (one.kind === "store") changed.add(cellAt(one.place));
      if (one.kind === "clear") for (const cell of cellsOf.get(one.memory) ?? []) changed.add(cell);
    });
    return [...changed].filter((cell) => cell !== undefined);
  }

  const loaded = new Map<Operand, Operand>();
  const use = (operand: Operand): Operand => loaded.get(operand) ?? operand;
  const handedTo = new Map<Label, readonly number[]>();

  /** `held` has each cell's value, and is brought up to the end of the list. */
  function translate(list: readonly Statement[], held: Operand[]): Statement[] {
    return list.flatMap((old): Statement | Statement[] => {
      const cell = "place" in old ? cellAt(old.place) : undefined;
      if (old.kind === "load" && cell !== undefined) loaded.set(old.result, held[cell]);
      else if (old.kind === "store" && cell !== undefined) held[cell] = use(old.value);
      else if (old.kind === "clear" && cellsOf.has(old.memory)) {
        for (const each of cellsOf.get(old.memory)!) held[each] = zeros[each];
      } else if (old.kind === "exit") {
        return { ...old, values: [...old.values.map(use), ...(handedTo.get(old.label) ?? []).map((n) => held[n])] };
      } else return compound(old, held);
      return [];
    });
  }

  function compound(old: Statement, held: Operand[]): Statement {
    const cells = cellsChangedBy(old);
    const translateInner = (list: readonly Statement[]): Statement[] => translate(list, [...held]);
    if (cells.length === 0 || (old.kind === "if" && !fallsThrough([old])))
      return mapStatement(old, use, translateInner);
    const fresh = (): Variable[] => cells.map((cell) => variable(zeros[cell].type));
    const hold = (values: readonly Operand[], into = held): void => {
      for (const [n, cell] of cells.entries()) into[cell] = values[n];
    };
    const results = fresh();
    if ("carried" in old) {
      const [variables, inside] = [fresh(), [...held]];
      hold(variables, inside);
      const loop = mapStatement(old, use, (list) => translate(list, inside)) as typeof old;
      if (!fallsThrough(loop.body)) hold(variables, inside);
      const added = cells.map((cell, n) => ({ variable: variables[n], initial: held[cell], next: inside[cell] }));
      const carried = [...loop.carried, ...added];
      hold(results);
      return loop.kind === "loop" ? { ...loop, carried } : { ...loop, carried, results: [...loop.results, ...results] };
    }
    const { site } = old;
    const label = old.kind === "block" ? old.label : { name: "merged" };
    handedTo.set(label, cells);
    const leave: Statement = { kind: "exit", site, label, values: [] };
    const inner = mapStatement(old, use, (list) => translateInner(fallsThrough(list) ? [...list, leave] : list));
    hold(results);
    if (inner.kind === "block") return { ...inner, results: [...inner.results, ...results] };
    return { kind: "block", site, label, results, body: [inner] };
  }
  return removeDeadCode(translate(body, [...zeros]));
}

export function promoteArrays(
  source: readonly Statement[],
  limits: Limits,
  simplify: (body: readonly Statement[]) => readonly Statement[],
): readonly Statement[] {
  let result = source;
  let body = candidatesIn(source, limits).size > 0 ? simplify(source) : [];
  let budget = limits.mostPromotingStatements;
  for (let round = 0; round <= MOST_ROUNDS; round++) {
    const candidates = candidatesIn(body, limits);
    const ready = [...candidates].flatMap(([array, loops]) => (loops.length === 0 ? array : []));
    if (ready.length > 0) result = body = toValues(body, ready);
    // Loops are known by their variables, as `rewrite` copies them.
    const wanted = new Set(
      [...candidates.values()].flat().flatMap(({ carried }) => carried.map((one) => one.variable)),
    );
    if (wanted.size === 0 || round === MOST_ROUNDS) break;
    const unrolled = rewrite(body, (loop, build) => {
      if (loop.kind !== "loop" || !loop.carried.some((one) => wanted.has(one.variable))) return undefined;
      const turns = fallsThrough(loop.body) && countTurns(loop, limits.mostPromotedElements + 1);
      const growth = turns ? (turns - 2) * countStatements(loop.body) : Number.POSITIVE_INFINITY;
      if (!turns || growth > budget) return undefined;
      budget -= Math.max(growth, 0);
      return writeOut(build, loop, turns);
    });
    body = simplify(unrolled);
  }
  return result;
}
