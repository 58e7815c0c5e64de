import { expect, test } from "vitest";
import { openDevice } from "warpweft";
import { judge } from "./gradients/judge.ts";

test("the gradients of generated kernels agree with finite differences", async () => {
  const device = await openDevice("debug");
  const verdicts = [];
  for (let seed = 1; seed <= 24; seed++) verdicts.push(await judge(seed, device, device));
  // The generator now and then writes an atomicMax, which must be refused.
  const others = verdicts.filter(({ kind }) => kind !== "agreed");
  expect(others).toEqual([{ kind: "refused", detail: expect.stringMatching(/only atomicAdd and atomicSub/) }]);
});
