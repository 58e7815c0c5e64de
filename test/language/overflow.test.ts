import { afterAll, expect, test } from "vitest";
import { constant, kernel, openDevice, view } from "warpweft";
import { fromText } from "./support.ts";

const device = await openDevice("debug");
afterAll(() => device.close());

async function valueOf(expression: string) {
  const made = kernel(
    [view("f64"), "i32", "u32", constant("i32")],
    fromText(`(acc, out, n, u, c) => { out[0] = ${expression}; }`),
  );
  const [queue, out] = [device.createQueue(), device.alloc("f64", 1)];
  queue.launch(made, { blocks: 1, threads: 1 }, out, 100000, 4, 100000);
  return (await queue.read(out))[0];
}

test.each(["(c * c) / 7", "n * n > u", "n * n === 1e10", "n * n < 3e9", "Math.floor((n * n) / u)"])(
  "nothing that is worked out early hides the overflow in %s",
  async (expression) => {
    await expect(valueOf(expression)).rejects.toMatchObject({ code: "integer-overflow" });
  },
);

test.each([
  ["(u + -1) / 2", 1.5],
  ["(c * c) | 0", (100000 * 100000) | 0],
  ["[5, 6, 7, 8][u - 1]", 8],
  ["Math.floor(-n / u)", -25000],
])("%s is no overflow", async (expression, expected) => {
  expect(await valueOf(expression)).toBe(expected);
});
