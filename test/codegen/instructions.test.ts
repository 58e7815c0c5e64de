// The C printer against the interpreter, for each instruction set and compiler that WARPWEFT_SETUPS names.
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { interpret } from "../../src/interpreter/index.ts";
import { accesses, arithmetic, collectives } from "./instruction-programs.ts";
import { chosenSetups, openRunner } from "./standalone.ts";

const PROGRAMS = {
  "32-bit arithmetic": () => arithmetic(["i32", "u32", "f32"], 32),
  "64-bit arithmetic": () => arithmetic(["i64", "u64", "f64"], 16),
  "arithmetic in short vectors": () => arithmetic(["i32", "f32", "f64"], 4),
  "arithmetic on scalars": () => arithmetic(["i32", "u32", "f32", "i64", "u64", "f64"], 1),
  "narrow accesses": () => accesses(["u8", "i8", "i16"], 16),
  "wide accesses": () => accesses(["f32", "f64"], 16),
  "accesses in short vectors": () => accesses(["u8", "u16", "i32", "u64"], 4),
  ...Object.fromEntries([2, 8, 16, 64].map((size) => [`warps of ${size}`, () => collectives(size)])),
};

describe.each(chosenSetups())("$name", ({ setup, lacking }) => {
  let runner: ReturnType<typeof openRunner>;
  beforeAll(() => {
    if (!lacking) runner = openRunner(setup);
  });
  afterAll(() => runner?.close());

  test.for(Object.keys(PROGRAMS))("%s", (name, { skip }) => {
    skip(Boolean(lacking), `needs ${lacking}`);
    const { program, views, read } = PROGRAMS[name]();
    const [expected, actual] = [views(), views()];
    const launch = { program, gridDim: [1, 1, 1] as const, scalars: [] };
    interpret(program, { ...launch, views: expected, print() {} });
    runner.launch({ ...launch, aliased: false, views: actual.map((view) => ({ ...view, memory: { host: view } })) });
    const wanted = read(expected);
    for (const [n, values] of read(actual).entries()) expect(values, `view ${n}`).toEqual(wanted[n]);
  });
});
