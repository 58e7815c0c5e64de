// The vectoriser: from the lowered IR of one thread to the vector IR of a worker's blocks.
//
//   i = add start, lane                    m: <bool> = lt 0, load f32[a + 4 * start step 1]
//   if 0 < load a[i] { store b[i], 1 }  => store 1 to f32[b + 4 * start step 1] where m
import { analyseDivergence } from "../../ir/analysis/divergence.ts";
import type { Memory, Program } from "../../ir/nodes.ts";
import { constant } from "../../ir/types.ts";
import { countUses } from "../../ir/walk.ts";
import type { LaunchFacts } from "../facts.ts";
import { register, VectorBuilder } from "../vector-ir/builder.ts";
import type { Input, JumpLabel, Register, SimdMachine, VectorProgram } from "../vector-ir/instructions.ts";
import { BlockWriter, threadsOfWarp } from "./barriers.ts";
import { CallFrame } from "./call-frame.ts";
import type { Context } from "./context.ts";
import { WarpWriter } from "./control.ts";
import type { Alignments } from "./passes/alignment.ts";
import type { Plan } from "./passes/turns.ts";
import { PrivateUpdates } from "./private-updates.ts";
import { readByColumns } from "./shared-layout.ts";
import { Values } from "./values.ts";

/** Writes the loop over this call's blocks. `body` may jump to its target to end the call. */
function forEachBlock({ out, frame, blockIdx }: Context, isRow: boolean, body: (abandon: JumpLabel) => void): void {
  const first = out.given("i64", { of: "firstBlock" });
  const left = out.mutable(out.compute("sub", out.given("i64", { of: "endBlock" }), first), false, "blocks_left");
  let rest: Input = first;
  const moving = blockIdx.slice(0, isRow ? 1 : 3);
  for (const [axis, index] of blockIdx.entries()) {
    const size = out.cast("convert", "i64", frame.gridDim[axis]);
    const isLast = axis >= moving.length - 1;
    out.move(index, out.cast("convert", "i32", isLast ? rest : out.compute("rem", rest, size)));
    rest = isLast ? constant("i64", 0) : out.compute("div", rest, size);
  }
  function step([index, ...outer]: readonly Register[], axis: number): void {
    out.move(index, out.compute("add", index, 1));
    if (outer.length === 0) return;
    out.if(out.compute("eq", index, frame.gridDim[axis]), () => {
      out.move(index, constant("i32", 0));
      step(outer, axis + 1);
    });
  }
  out.block("finished", (finished) =>
    out.loop(() => {
      out.jumpUnless(out.compute("lt", 0, left), finished);
      body(finished);
      out.move(left, out.compute("add", left, -1));
      step(moving, 0);
    }),
  );
}

function bindAlignments({ out, values, frame }: Context, alignments: Alignments): void {
  for (const [view, { address, pitches }] of alignments) {
    const placement = frame.placementOf(view);
    values.bind(address, out.cast("convert", "i32", placement.address));
    for (const [axis, pitch] of pitches.entries())
      values.bind(pitch, out.cast("convert", "i32", placement.pitches[axis]));
  }
}

export function translate(program: Program, facts: LaunchFacts, machine: SimdMachine, plan: Plan): VectorProgram {
  const { layout, schedule, alignments } = plan;
  const out = new VectorBuilder(layout.lanes);
  const divergence = analyseDivergence(program.body, layout.width);
  const values = new Values(out, divergence, schedule.mostGuardedOperations);
  const transposed = schedule.transposeShared ? readByColumns(program.body, divergence) : new Set<Memory>();
  let context!: Context;
  const body = out.into([], () => {
    const parts: Omit<Context, "privates"> = {
      ...{ out, values, layout, machine, schedule, divergence },
      ...{ math: program.math, uses: countUses(program.body), reports: [] },
      frame: new CallFrame(out, values, program, facts, layout, machine, transposed),
      blockIdx: ["x", "y", "z"].map((axis) => register("i32", false, `block_${axis}`)),
      warpIndex: layout.warps > 1 ? register("i32", false, "warp") : constant("i32", 0),
    };
    const privates = new PrivateUpdates(parts, program.body);
    context = { ...parts, privates };
    bindAlignments(context, alignments);
    // The driver cuts a sweep into one row of blocks.
    forEachBlock(context, facts.sweep === true, (abandon) => {
      if (layout.warps > 1) new BlockWriter(context, program.body, abandon).list(program.body);
      else new WarpWriter(context, abandon).list(program.body, threadsOfWarp(context));
    });
    privates.finish();
  });
  const { name, blockDim } = program;
  const { scratch, scratchBytes } = context.frame;
  return { name, machine, blockDim, layout, body, scratch, scratchBytes, reports: context.reports };
}
