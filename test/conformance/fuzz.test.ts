import { expect } from "vitest";
import { fuzz } from "../fuzz/fuzz.ts";
import { conformance } from "../support/conformance.ts";

for (const seed of [1000, 1010, 1020, 1030]) {
  conformance(`generated kernels agree with the interpreter, from seed ${seed}`, async ({ device, needs }) => {
    needs(device.backend !== "debug", "a device other than the interpreter");
    const { counts, failures, discards } = await fuzz(seed, 10, [device]);
    expect(failures).toEqual([]);
    expect(counts.discarded, discards[0]).toBeLessThan(2);
  });
}
