import { expect, test, vi } from "vitest";
import { checkResults } from "../../bench/check.ts";
import { check } from "../../examples/support.ts";

test("an example ends on a wrong value", () => {
  const errors = vi.spyOn(console, "error").mockImplementation(() => {});
  for (const actual of [[1, 2.2], [1, NaN], [1]])
    expect(() => check(actual, [1, 2], 0.1, "it")).toThrow(/process\.exit/);
  expect(errors).toHaveBeenCalledTimes(3);
  errors.mockRestore();
});

test("the benchmark refuses a peer with a wrong result", async () => {
  const contest = (values, outliers = 0) => ({
    tolerance: 0.1,
    outliers,
    peers: [values, [1, 2, 300]].map((result, n) => ({ name: `peer ${n}`, result: () => result })),
  });
  await checkResults(contest([1.05, 2, 320]));
  await checkResults(contest([9, 2, 300], 0.4));
  await expect(checkResults(contest([1, NaN, 300]))).rejects.toThrow("Value 1 is NaN from peer 0");
  await expect(checkResults(contest([9, 9, 300], 0.4))).rejects.toThrow("Value 1 is 9");
  await expect(checkResults(contest([1, 2]))).rejects.toThrow("2 values");
});
