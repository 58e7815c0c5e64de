import { expect, test } from "vitest";
import { openDevice } from "warpweft";
import { fuzz } from "./fuzz.ts";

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
  const { failures } = await fuzz(1, 1, [{ backend: "idle", createQueue }]);
  expect(failures).toHaveLength(1);
  expect(failures[0]).toMatch(/^seed 1: idle has buffer\d+\[\d+\] = .* where debug has/);
  const kernelBody = failures[0].match(/ww\.kernel.*?=> \{\n(.*)\n\}, \{ math/s)[1];
  expect(kernelBody.split("\n").length, kernelBody).toBeLessThan(6);
});
