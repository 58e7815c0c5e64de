import { expect } from "vitest";
import { conformance } from "../support/conformance.ts";
import { bothWays } from "../support/language-cases.ts";
import { STATEMENT_CASES } from "../support/statement-cases.ts";

for (const [name, one] of Object.entries(STATEMENT_CASES)) {
  conformance(name, async ({ device, queue, needs }) => {
    needs(device.features.has("f64") && device.features.has("ieee"), "f64 and ieee");
    const { actual, expected } = await bothWays(queue, one);
    expect(actual).toEqual(expected);
  });
}
