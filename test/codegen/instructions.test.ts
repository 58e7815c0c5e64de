// The C printer against the interpreter, for each instruction set and compiler that WARPWEFT_SETUPS names.
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { interpret } from "../../src/interpreter/index.ts";
import { PROGRAMS } from "./instruction-programs.ts";
import { chosenSetups, openRunner } from "./standalone.ts";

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
