import { identityOf } from "../../ir/analysis/updates.ts";
import type { Combiner, Shuffle, WarpCombine, WarpVote } from "../../ir/nodes.ts";
import { bitsOf } from "../../ir/types.ts";
import { isTrue, TRUE, type VectorBuilder } from "../vector-ir/builder.ts";
import { type Input, isVector, type StoredType } from "../vector-ir/instructions.ts";
import type { Context } from "./context.ts";

/** In each lane, the active lanes' values up to its own, combined. */
export function scanLanes({ out, layout }: Context, combiner: Combiner, value: Input, mask: Input): Input {
  if (layout.width === 1) return value;
  let partial: Input = out.asVector(out.compute("select", mask, value, identityOf(combiner, value.type)));
  for (let step = 1; step < layout.width; step *= 2) {
    const before = out.permute(
      partial,
      out.sources((lane) => (lane >= step ? lane - step : lane)),
    );
    const hasBefore = out.compute(
      "le",
      step,
      out.perLane("i32", (lane) => lane),
    );
    partial = out.compute("select", hasBefore, out.compute(combiner, before, partial), partial);
  }
  return partial;
}

export function vote(out: VectorBuilder, of: "ballot" | "count" | "all" | "any", predicate: Input, mask: Input): Input {
  if (of === "all") return out.compute("not", vote(out, "any", out.compute("not", predicate), mask));
  const voters = out.compute("and", predicate, mask);
  if (of === "any") return out.any(voters);
  return of === "ballot" ? out.bits(voters) : out.compute("popcount", out.bits(voters));
}

/** Choosing among many registers takes work that grows with their square, so long vectors go through memory. */
function permuteBy(context: Context, vector: Input, sources: Input | readonly number[]): Input {
  const { out, frame, machine } = context;
  if (!("kind" in sources) || !isVector(sources)) return out.permute(vector, sources);
  if (bitsOf(vector.type) === 64) {
    const bits = out.cast("bitcast", "u64", vector);
    const [low, high] = [bits, out.compute("shr", bits, 32)].map((half) =>
      out.cast("convert", "u64", permuteBy(context, out.cast("convert", "u32", half), sources)),
    );
    return out.cast("bitcast", vector.type, out.compute("or", out.compute("shl", high, 32), low));
  }
  const bytes = out.lanes * 4;
  if (bytes <= 2 * machine.registerBytes) return out.permute(vector, sources);
  const access = { type: vector.type as StoredType, address: frame.scratchAt(frame.reserve(bytes)), mask: TRUE };
  out.store({ ...access, spread: 1 }, vector);
  const offsets = out.compute("shl", out.compute("and", sources, out.lanes - 1), 2);
  return out.load(vector.type, { ...access, spread: out.asVector(offsets) });
}

function emitShuffle(context: Context, { result, value, selector }: Shuffle, mask: Input): void {
  const { out, values } = context;
  const own = values.lanesOf(value);
  const source = values.of(selector);
  const known = source.known?.map((lane) => Number(lane) & (out.lanes - 1));
  if (!isVector(own)) values.bind(result, own);
  else if (known && isTrue(mask)) values.bindPermuted(result, own, known);
  else {
    const sources = known ?? source.lanes();
    const moved = permuteBy(context, own, sources);
    const isOn = (): Input => out.compute("ne", permuteBy(context, out.toInteger(mask), sources), 0);
    values.bind(result, isTrue(mask) ? moved : out.compute("select", isOn(), moved, own));
  }
}

/** A statement that reduces is given its `total`. */
export function emitWarpOperation(
  context: Context,
  statement: WarpVote | Shuffle | WarpCombine,
  mask: Input,
  total?: Input,
): void {
  const { out, values } = context;
  if (statement.kind === "warpVote") {
    values.bind(statement.result, vote(out, statement.of, values.lanesOf(statement.predicate), mask));
  } else if (statement.kind === "shuffle") {
    emitShuffle(context, statement, mask);
  } else {
    values.bind(
      statement.result,
      total ?? scanLanes(context, statement.combiner, values.lanesOf(statement.value), mask),
    );
  }
}
