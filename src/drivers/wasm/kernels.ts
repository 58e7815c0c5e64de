// From a launch to a module in the device's memory.
import type { LaunchFacts } from "../../codegen/facts.ts";
import type { WasmKernel } from "../../codegen/wasm/abi.ts";
import type { Compile, Target } from "../../compiler/compile.ts";
import type { Eventually } from "../../core/steps.ts";
import type { Program } from "../../ir/nodes.ts";
import type { Launch } from "../../runtime/driver.ts";
import type { LoadedKernel } from "../processor/commands.ts";
import { costOf } from "../processor/division.ts";
import { factsOf } from "../processor/facts.ts";
import type { Tuner } from "../processor/tuner.ts";
import { Variants } from "../shared/variants.ts";
import type { Machine } from "./machine.ts";
import { CODE, CODE_HEADER_BYTES } from "./protocol.ts";

export class Kernels {
  readonly #machine: Machine;
  readonly #target: Target<WasmKernel>;
  readonly #compile: Compile;
  readonly #tuner: Tuner | undefined;
  readonly #variants = new Variants<LoadedKernel>();

  constructor(machine: Machine, target: Target<WasmKernel>, compile: Compile, tuner?: Tuner) {
    this.#machine = machine;
    this.#target = target;
    this.#compile = compile;
    this.#tuner = tuner;
  }

  compile(launch: Launch, threads: number, cancellable: boolean): Eventually<LoadedKernel> {
    const { program } = launch;
    const facts = factsOf(launch, threads, cancellable);
    return this.#variants.find(program, facts) ?? this.#variants.add(program, facts, this.#build(program, facts));
  }

  close(): void {
    this.#variants.close();
  }

  #build(program: Program, facts: LaunchFacts): LoadedKernel {
    const target = this.#target;
    const artifact = this.#compile(program, facts, target);
    const code = this.#load(program, artifact);
    this.#tuner?.enter(code, { program, facts, target, artifact, load: (rival) => this.#load(program, rival) });
    return code;
  }

  #load(program: Program, { module, data, scratchBytes, reports }: WasmKernel): LoadedKernel {
    const image = new Uint8Array(CODE_HEADER_BYTES + data.length + module.length);
    const header = new Int32Array(image.buffer, 0, CODE_HEADER_BYTES / 4);
    header[CODE.dataBytes] = data.length;
    header[CODE.moduleBytes] = module.length;
    image.set(data, CODE_HEADER_BYTES);
    image.set(module, CODE_HEADER_BYTES + data.length);
    const { arena } = this.#machine;
    const block = arena.takeForDriver(image.length, `the code of kernel ${program.name}`);
    this.#machine.write(block.address, image, image.length);
    const parts = { entry: block.address, scratchBytes, cost: costOf(program) };
    return this.#variants.register(parts, { name: program.name, reports }, arena.giveBack.bind(arena, block));
  }
}
