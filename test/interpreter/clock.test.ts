import fc from "fast-check";
import { expect, test } from "vitest";
import { advance, join, timeOf } from "../../src/interpreter/sanitizer/clock.ts";

const key = fc.oneof(fc.nat(20), fc.maxSafeNat());
const entries = fc.array(fc.tuple(key, fc.nat(100)));
const clockOf = (list, start) => list.reduce((clock, [key, time]) => advance(clock, key, time), start);

test("a join has the latest time of every key, and changes neither clock", () => {
  const property = fc.property(entries, entries, entries, (common, left, right) => {
    const base = clockOf(common);
    const [a, b] = [clockOf(left, base), clockOf(right, base)];
    const both = join(a, b);
    const latest = (key, ...lists) => Math.max(0, ...lists.flat().map(([other, time]) => (other === key ? time : 0)));
    for (const [key] of [...common, ...left, ...right, [7]]) {
      expect(timeOf(both, key)).toBe(latest(key, common, left, right));
      expect(timeOf(a, key)).toBe(latest(key, common, left));
    }
    expect(join(both, base)).toBe(both);
  });
  fc.assert(property, { seed: 1 });
});
