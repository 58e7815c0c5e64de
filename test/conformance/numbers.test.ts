import { expect } from "vitest";
import { conformance } from "../support/conformance.ts";
import { bothWays } from "../support/language-cases.ts";
import { NUMBER_CASES } from "../support/number-cases.ts";

for (const [name, one] of Object.entries(NUMBER_CASES)) {
  conformance(name, async ({ device, queue, needs }) => {
    needs(device.features.has("f64") && device.features.has("ieee"), "f64 and ieee");
    const { actual, expected } = await bothWays(queue, one);
    expect(actual).toEqual(expected);
  });
}
