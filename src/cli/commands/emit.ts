import { type EmitTarget, emit as generate } from "../../index.ts";
import { badCommand, type Command, STATUS } from "../command.ts";
import { kernelsIn, namesOf } from "../kernel-file.ts";
import { constantsFor, FILE_DETAILS, KERNEL_FLAGS, threadsIn } from "../kernel-flags.ts";
import { print, showProgress } from "../terminal.ts";

const TARGETS: readonly EmitTarget[] = ["ir", "c", "cuda", "hip", "opencl", "wgsl"];

export const emit: Command = {
  operand: "FILE",
  summary: "Print the code that a kernel compiles to. It needs no device.",
  details: FILE_DETAILS,
  flags: { target: { value: "TARGET", help: `One of ${TARGETS.join(", ")}. It is required.` }, ...KERNEL_FLAGS },
  async run({ operand, values }) {
    const target = TARGETS.find((name) => name === values.target);
    if (!target) throw badCommand(`emit needs --target with one of ${TARGETS.join(", ")}.`);
    const threads = threadsIn(values);
    const kernels = await kernelsIn(operand, values.kernel);
    // Two kernels' code in one file would not compile.
    if (kernels.length > 1) throw badCommand(`${operand} exports ${namesOf(kernels)}. Choose one with --kernel.`);
    const [only] = kernels;
    showProgress(`Compiling ${only.name}`);
    print((await generate(only.kernel, target, { threads, constants: constantsFor(only, values) })).trimEnd());
    return STATUS.success;
  },
};
