import { expect } from "vitest";
import { conformance } from "../support/conformance.ts";
import { bothWays, featuresFor } from "../support/language-cases.ts";
import { STATEMENT_CASES } from "../support/statement-cases.ts";

for (const [name, one] of Object.entries(STATEMENT_CASES)) {
  conformance(name, async ({ device, queue, needs }) => {
    for (const feature of featuresFor(one)) needs(device.features.has(feature), feature);
    const { actual, expected } = await bothWays(queue, one);
    expect(actual).toEqual(expected);
  });
}
