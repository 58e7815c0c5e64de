// From a launch to loaded machine code.

import { type CKernel, ENTRY_POINT, gccFlagsFor, REQUIRED_FLAGS } from "../../codegen/c/abi.ts";
import type { LaunchFacts } from "../../codegen/facts.ts";
import type { Compile } from "../../compiler/compile.ts";
import { cTarget } from "../../compiler/targets/c.ts";
import { type Eventually, perform, type Steps, settled } from "../../core/steps.ts";
import type { Program } from "../../ir/nodes.ts";
import type { Launch, Manner } from "../../runtime/driver.ts";
import type { LoadedKernel } from "../processor/commands.ts";
import { costOf } from "../processor/division.ts";
import { factsOf } from "../processor/facts.ts";
import type { Tuner } from "../processor/tuner.ts";
import { Variants } from "../shared/variants.ts";
import type { Builder } from "./builder.ts";
import type { Pool } from "./pool.ts";

export type CpuCode = LoadedKernel;

export class Kernels {
  readonly #builder: Builder;
  readonly #pool: (blocking: boolean) => Eventually<Pool>;
  readonly #compile: Compile;
  readonly #tuner: Tuner | undefined;
  readonly #variants = new Variants<CpuCode>();

  constructor(builder: Builder, pool: (blocking: boolean) => Eventually<Pool>, compile: Compile, tuner?: Tuner) {
    this.#builder = builder;
    this.#pool = pool;
    this.#compile = compile;
    this.#tuner = tuner;
  }

  compile(launch: Launch, threads: number, { blocking }: Manner): Eventually<CpuCode> {
    const { program } = launch;
    const facts = factsOf(launch, threads);
    const known = this.#variants.find(program, facts, blocking);
    return known ?? this.#variants.add(program, facts, perform(this.#build(program, facts, blocking)));
  }

  *#build(program: Program, facts: LaunchFacts, blocking: boolean): Steps<CpuCode> {
    const target = cTarget(this.#builder.toolchain.instructions);
    const artifact = this.#compile(program, facts, target);
    const code = yield* this.#load(program, artifact, blocking);
    const load = (rival: CKernel, signal: AbortSignal) => perform(this.#load(program, rival, false, signal));
    this.#tuner?.enter(code, { program, facts, target, artifact, load });
    return code;
  }

  #load(program: Program, artifact: CKernel, blocking: boolean, background?: AbortSignal): Steps<CpuCode> {
    const { isClang, targetFlags, instructions } = this.#builder.toolchain;
    const { source, flags, scratchBytes, reports } = artifact;
    const all = [...REQUIRED_FLAGS, ...(isClang ? [] : gccFlagsFor(source)), ...flags, ...targetFlags];
    const [getPool, variants] = [this.#pool, this.#variants];
    function* load(path: string): Steps<CpuCode> {
      const pool = yield* settled(getPool(blocking));
      const library = pool.load(path);
      const entry = library && pool.symbol(library, ENTRY_POINT);
      if (!entry) {
        const reason = pool.loadError();
        if (library) pool.unload(library);
        throw new Error(reason ?? `${ENTRY_POINT} is missing`);
      }
      const parts = { entry, scratchBytes, cost: costOf(program) };
      return variants.register(parts, { name: program.name, reports }, pool.unload.bind(pool, library));
    }
    // Without instructions for them, roundings and multiply-adds are calls.
    const library = { source, flags: all, standsAlone: instructions !== "portable", background };
    return this.#builder.build({ ...library, load: (path) => perform(load(path)) }, blocking);
  }
}
