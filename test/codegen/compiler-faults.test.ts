// Kernels that have met a fault in a C compiler, through each setup that WARPWEFT_SETUPS names.
import { expect, test } from "vitest";
import { kernel, readonlyView, view } from "warpweft";
import { chosenSetups, openStandalone } from "./standalone.ts";

// The second half of the row leaves most lanes off, which made clang 19 loop for ever on AVX-512.
const choose = kernel(
  ["i32", readonlyView("i32", 2), view("bool")],
  (acc, other, limits, out) => {
    const row = acc.shared("bool", [40]);
    for (const y of acc.tiles(2)) {
      for (const x of acc.tileElements(40)) {
        const chosen = x > limits[0][y + 70] ? ((x * x) % 10) | 0 : other & 255;
        const marks = acc.local("i8", [2, 3]);
        marks[0][(limits[y][(x + 4) % 81] >>> 0) % 3] = 1;
        row[x] = (chosen & 2) !== 0;
      }
      acc.syncBlock();
      for (const x of acc.tileElements(40)) if (y === 0) out[x] = row[39 - x];
      acc.syncBlock();
    }
  },
  { warpSize: 16 },
);

test.for(chosenSetups())("$name chooses among constants in a partial warp", async ({ setup, lacking }, { skip }) => {
  skip(Boolean(lacking), `needs ${lacking}`);
  const device = await openStandalone(setup);
  const queue = device.createQueue();
  const out = device.alloc("bool", 40);
  const limits = device.alloc("i32", [2, 81]);
  queue.fill(limits, 33);
  queue.launch(choose, { blocks: 2, threads: 32 }, 2, limits, out);
  const wanted = Array.from({ length: 40 }, (_, x) => x <= 33 || (((x * x) % 10) & 2) !== 0).reverse();
  expect(Array.from(await queue.read(out), Boolean)).toEqual(wanted);
  await device.close();
});
