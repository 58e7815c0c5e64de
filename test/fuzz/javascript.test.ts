import fc from "fast-check";
import { expect, test } from "vitest";
import { openDevice } from "warpweft";
import { fuzz, snippetOf } from "./fuzz.ts";
import { Programs } from "./programs.ts";

test("generated kernels compile, pass the sanitizer, and compute what JavaScript does", async () => {
  const { counts, failures, discards } = await fuzz(1, 250, ["javascript"]);
  expect(failures).toEqual([]);
  expect(discards.filter((report) => /^seed \d+: (data-race|unwritten-read|integer-overflow)/.test(report))).toEqual(
    [],
  );
  expect(counts.discarded, discards[0]).toBeLessThan(5);
  expect(counts.faulted).toBeGreaterThan(0);
  expect(counts.faulted).toBeLessThan(25);
});

test("a device that computes something else is caught, and the kernel is shrunk", async () => {
  const device = await openDevice("debug");
  const createQueue = () => {
    const queue = device.createQueue();
    return { device, copy: (...args) => queue.copy(...args), read: (view) => queue.read(view), launch() {} };
  };
  const { failures } = await fuzz(4, 1, [{ backend: "idle", createQueue }]);
  expect(failures).toHaveLength(1);
  expect(failures[0]).toMatch(/^seed 4: idle has buffer\d+\[\d+\] = .* where debug has/);
  const [whole] = fc.sample(new Programs(), { seed: 4, numRuns: 1 });
  const linesOf = (snippet) => snippet.match(/ww\.kernel.*?=> \{\n(.*)\n\}, \{ math/s)[1].split("\n").length;
  expect(linesOf(failures[0]), failures[0]).toBeLessThan(linesOf(snippetOf(whole)) / 3);
});
