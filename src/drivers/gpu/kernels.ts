// From a launch to the code that suits it on `cuda`, `hip` or `opencl`.

import type { LaunchFacts } from "../../codegen/facts.ts";
import { isAligned, viewFacts } from "../../codegen/facts.ts";
import type { GpuKernel, GpuMachine } from "../../codegen/gpu-c/abi.ts";
import { compile } from "../../compiler/compile.ts";
import { gpuCTarget } from "../../compiler/targets/gpu-c.ts";
import { sizeOf } from "../../core/element-types.ts";
import type { Eventually } from "../../core/steps.ts";
import type { Program } from "../../ir/nodes.ts";
import { someStatement } from "../../ir/walk.ts";
import type { Launch, LaunchView, Memory } from "../../runtime/driver.ts";
import { blockingOn, inBackground, type Job } from "../native/background.ts";
import { Variants } from "../shared/variants.ts";
import { type ArgumentLayout, layOutArguments } from "./arguments.ts";
import { gridFacts } from "./grids.ts";

export interface GpuCode<Loaded> {
  /** The `kernelId` to pass. Its reports can be read for as long as this object is alive. */
  readonly id: number;
  readonly kernel: GpuKernel;
  readonly layout: ArgumentLayout;
  readonly loaded: Loaded;
}

export interface Loader<M extends Memory, Loaded> {
  readonly target: GpuMachine;
  /** The view's address, or any number that leaves the same remainder by `PACK_BYTES`. */
  addressOf(view: LaunchView<M>): number;
  /** Given where the code of atomics depends on it. */
  isOnHost?(view: LaunchView<M>): boolean;
  /** Compiles and loads. What it gives must not refer to the `GpuCode`. */
  load(kernel: GpuKernel, program: Program): Job<Loaded>;
  /** Called once for all that was loaded: when it has become garbage, or by `close`. */
  unload(loaded: Loaded): void;
}

const atomicUsers = new WeakMap<Program, boolean>();

function hasAtomics(program: Program): boolean {
  const has = atomicUsers.get(program) ?? someStatement(program.body, ({ kind }) => kind === "atomic");
  atomicUsers.set(program, has);
  return has;
}

export function factsOf<M extends Memory>(
  launch: Launch<M>,
  loader: Pick<Loader<M, unknown>, "addressOf" | "isOnHost">,
): LaunchFacts {
  const isOnHost = hasAtomics(launch.program) ? loader.isOnHost : undefined;
  const views = launch.views.map((view, index) => {
    const { pitches, wide } = viewFacts(sizeOf(launch.program.views[index].element), view.shape, view.pitches);
    return { pitches, wide, aligned: isAligned(loader.addressOf(view), view.pitches), onHost: isOnHost?.(view) };
  });
  return { views, aliased: launch.aliased, ...gridFacts(launch) };
}

export class Kernels<M extends Memory, Loaded> {
  readonly #loader: Loader<M, Loaded>;
  readonly #variants = new Variants<GpuCode<Loaded>>();

  constructor(loader: Loader<M, Loaded>) {
    this.#loader = loader;
  }

  compile(launch: Launch<M>, blocking: boolean): Eventually<GpuCode<Loaded>> {
    const { program } = launch;
    const facts = factsOf(launch, this.#loader);
    const known = this.#variants.find(program, facts, blocking);
    if (known) return known;
    const job = this.#load(compile(program, facts, gpuCTarget(this.#loader.target)), program);
    return this.#variants.add(program, facts, blocking ? blockingOn(job) : inBackground(job));
  }

  close(): void {
    this.#variants.close();
  }

  *#load(kernel: GpuKernel, program: Program): Job<GpuCode<Loaded>> {
    const loader = this.#loader;
    const loaded = yield* loader.load(kernel, program);
    const parts = { kernel, layout: layOutArguments(kernel), loaded };
    const registration = { name: program.name, reports: kernel.reports };
    return this.#variants.register(parts, registration, loader.unload.bind(loader, loaded));
  }
}
