import { expect } from "vitest";
import { conformance } from "../support/conformance.ts";
import { bothWays, featuresFor } from "../support/language-cases.ts";
import { NUMBER_CASES } from "../support/number-cases.ts";

for (const [name, one] of Object.entries(NUMBER_CASES)) {
  conformance(name, async ({ device, queue, needs }) => {
    for (const feature of featuresFor(one)) needs(device.features.has(feature), feature);
    const { actual, expected } = await bothWays(queue, one);
    expect(actual).toEqual(expected);
  });
}
