/**
 * A kernel whose threads never meet, and that asks only for `globalIdx`, is an `elements` loop over all its threads.
 *
 *     f(blockIdx.x * 16 + threadIdx.x)   =>   for x of elements(width) f(x), where the new argument is gridDim.x * 16
 */
import { affine, distance, sum, wrappingFormsOf } from "../analysis/affine.ts";
import { definitionsOf } from "../analysis/use-def.ts";
import { Effect, hasEffect } from "../effects.ts";
import type { Axis, Operand, Position, Program, Statement } from "../nodes.ts";
import { rewrite } from "../rewrite.ts";
import { constant, variable } from "../types.ts";
import { countUses, someStatement } from "../walk.ts";
import { removeDeadCode } from "./dead-code.ts";

/** `axes` are those along which the grid has more than one thread, slowest first. Their extents follow the scalars. */
export function overGlobalIndices(program: Program, axes: readonly Axis[]): Program | undefined {
  const { body, blockDim } = program;
  const uses = countUses(body);
  // A thread that reads an atomic may be waiting for another.
  const meetsOthers = (one: Statement): boolean =>
    one.kind === "atomic"
      ? uses.has(one.result) || hasEffect(one, Effect.seesGrid)
      : one.kind === "distribute" ||
        hasEffect(one, Effect.synchronises | Effect.seesWarps | Effect.prints) ||
        (one.kind !== "position" && hasEffect(one, Effect.seesGrid));
  if (body.length === 0 || someStatement(body, meetsOthers)) return undefined;

  const definitions = definitionsOf(body);
  const formOf = wrappingFormsOf(definitions);
  const indices = axes.map((axis) => variable("i32", "xyz"[axis]));
  const zero = constant("i32", 0);

  /** Of a sum that is the thread's index along an axis, that index. */
  function indexFor(value: Operand): Operand | undefined {
    const atoms = [...formOf(value).terms.keys()];
    const positions = atoms
      .map((atom) => definitions.get(atom))
      .filter((one): one is Position => one?.kind === "position");
    const [block, thread] = (["blockIdx", "threadIdx"] as const).map((of) => positions.find((one) => one.of === of));
    if (!block || (thread ? thread.axis !== block.axis : blockDim[block.axis] > 1)) return undefined;
    const global = sum(affine(thread?.result ?? 0), affine(block.result), blockDim[block.axis]);
    return distance(formOf(value), global) === 0 ? (indices[axes.indexOf(block.axis)] ?? zero) : undefined;
  }

  const turn = removeDeadCode(
    rewrite(body, (one) => {
      const index =
        (one.kind === "compute" || one.kind === "position") && one.result.type === "i32" && indexFor(one.result);
      return index ? [index] : undefined;
    }),
  );
  if (someStatement(turn, ({ kind }) => kind === "position")) return undefined;
  const end = axes.map((axis) => variable("i32", `threads${"XYZ"[axis]}`));
  const box = { indices, begin: indices.map(() => zero), end };
  const loop: Statement = {
    kind: "distribute",
    site: body[0].site,
    over: "elements",
    ...box,
    carried: [],
    results: [],
    body: turn,
  };
  return { ...program, scalars: [...program.scalars, ...end], body: [loop] };
}
