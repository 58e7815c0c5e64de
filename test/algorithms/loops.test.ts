import { expect, test } from "vitest";
import { joinedLoops } from "../../src/algorithms/loops.ts";
import { Memo } from "../../src/algorithms/memo.ts";

test("loops join where no operand has a gap, and follow the leading pitches", () => {
  const [dense, padded, turned] = [
    [48, 16, 4],
    [96, 32, 4],
    [4, 8, 24],
  ];
  expect(joinedLoops([2, 3, 4], [dense, dense])).toEqual({ extents: [24], axes: [2] });
  expect(joinedLoops([2, 3, 4], [dense, padded])).toEqual({ extents: [6, 4], axes: [1, 2] });
  expect(joinedLoops([2, 3, 4], [turned], turned)).toEqual({ extents: [24], axes: [0] });
  expect(joinedLoops([2, 3, 4], [turned, dense], turned)).toEqual({ extents: [4, 3, 2], axes: [2, 1, 0] });
  expect(joinedLoops([2 ** 16, 2 ** 15], [[2 ** 15, 1]]).extents).toEqual([2 ** 16, 2 ** 15]);
});

test("the memo keeps what is in use, and forgets the rest", () => {
  const memo = new Memo(8);
  const made = [];
  const ask = (key) => memo.get(key, () => made.push(key));
  for (let i = 0; i < 100; i++) for (const key of ["busy", `once ${i}`]) ask(key);
  ask("once 0");
  expect(made.filter((key) => key === "busy" || key === "once 0")).toEqual(["busy", "once 0", "once 0"]);
});
