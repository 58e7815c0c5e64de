import { expect, test } from "vitest";
import { printProgram } from "../../src/ir/print.ts";
import { sample } from "./sample.ts";

test("a program is printed with the user's names, made unique", () => {
  expect(printProgram(sample().program)).toBe(`kernel total (threads 1 x 1 x 1, warp size 4, math exact) {
  view x: f32[x.length]
  the_sum: f32 = block @sum {
    loop with (i: i32 = 0, sum: f32 = -0:f32) {
      %0: bool = le x.length, i
      if %0 {
        exit @sum sum
      }
      %1: f32 = load x[i]
      sum'1: f32 = add sum, %1
      i'1: i32 = add i, 1
      next i'1, sum'1
    }
  }
  store x[0], the_sum
}
`);
});
